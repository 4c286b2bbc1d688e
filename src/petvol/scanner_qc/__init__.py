"""Checking a scanner as EARL does, and finding its harmonising filter."""
