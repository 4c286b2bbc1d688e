"""Scans with their truth. Each source has a function `shard`, from a seed to examples."""
