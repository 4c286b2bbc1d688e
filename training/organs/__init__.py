"""Trains the organ network, on synthetic patients alone: `python -m training.organs`."""
