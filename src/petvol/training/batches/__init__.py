"""Turns examples into batches of patches, with random clicks, boxes and corrections."""
