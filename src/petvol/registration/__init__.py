"""Rigid registration of two scans of one patient."""
