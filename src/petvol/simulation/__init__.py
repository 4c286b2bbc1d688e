"""Simulated scans with known truth: phantoms, synthetic patients and the scanner model."""
