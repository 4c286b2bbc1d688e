"""The address at which the API reference has the check of a uniform cylinder."""

from petvol.scanner_qc.uniformity import uniformity

__all__ = ["uniformity"]
