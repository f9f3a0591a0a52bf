"""The training loop, its collectors, evaluation and the run folder."""
