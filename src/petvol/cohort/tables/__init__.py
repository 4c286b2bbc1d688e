"""A cohort's tables and pages, made from its scans' results and signed reads."""
