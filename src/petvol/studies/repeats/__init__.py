"""The repeated runs of a repeatability study."""
