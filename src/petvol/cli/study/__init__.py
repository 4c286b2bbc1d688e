"""The `petvol study` commands, which test methods for robustness and repeatability."""
