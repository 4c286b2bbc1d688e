"""The scans that methods are graded on: simulated, or listed by the user."""
