"""Pure functions: returns, losses, distributions and risk measures."""
