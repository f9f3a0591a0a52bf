"""Bowstring: fast deep reinforcement learning on any Gymnasium environment."""
