"""Simulated scans with known truth: phantoms, and the scanner that images them."""
