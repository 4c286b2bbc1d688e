"""Reading a manifest: the cohort's scans, what is wanted of each, and their order."""
