"""Stored experience: the ring, n-step windows and priorities."""
