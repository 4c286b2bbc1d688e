"""The unit of reading, which is one reader's timeline of one patient, and its assessment."""
