"""A result's files: tables, the record, the report, label maps and DICOM."""

from petvol.export.folder import export, produce

__all__ = ["export", "produce"]
