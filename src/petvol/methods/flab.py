"""Fuzzy locally adaptive Bayesian segmentation."""

from petvol.methods.fcm import fcm as flab

__all__ = ["flab"]
