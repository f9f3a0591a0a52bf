"""Many runs at once: comparison, tuning and statistics."""
