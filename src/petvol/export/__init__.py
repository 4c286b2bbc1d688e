"""Writes a result's files: the tables, result.json, the report, label maps and DICOM."""

from petvol.export.folder import export, produce

__all__ = ["export", "produce"]
