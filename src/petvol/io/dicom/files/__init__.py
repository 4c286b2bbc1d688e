"""DICOM files: finding them, and reading their headers and pixels."""
