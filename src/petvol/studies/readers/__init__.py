"""The statistics of agreement between readers, and between test and retest."""
