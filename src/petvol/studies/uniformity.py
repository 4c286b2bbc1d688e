"""Keeps `petvol.studies.uniformity.uniformity`, a published import path, working."""

from petvol.scanner_qc.uniformity import uniformity

__all__ = ["uniformity"]
