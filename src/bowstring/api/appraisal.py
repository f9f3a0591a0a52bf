"""Exact values of a policy, in the environments whose model is known."""

from bowstring.studies.appraisal import exact_value

__all__ = ["exact_value"]
