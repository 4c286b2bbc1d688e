"""Trains the network behind `fraction`, on simulated scans alone: `python -m training`."""
