"""Action noise and reward bonuses."""
