"""Grading methods against a known truth, for the studies and for scanner checks."""
