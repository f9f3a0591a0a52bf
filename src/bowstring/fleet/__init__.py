"""Bridge inventories, deterioration, exact solvers, planners and risk."""
