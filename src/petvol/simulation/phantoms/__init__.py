"""Phantoms and tumours, as solids with an uptake and a density."""
