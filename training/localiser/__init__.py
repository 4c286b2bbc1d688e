"""Trains the network of the localiser and `fraction`: `python -m training.localiser`."""
