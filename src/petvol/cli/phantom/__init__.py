"""The `petvol phantom` commands, which simulate phantoms and check scanners."""
