"""DICOM: series in; SEG, RTSTRUCT and measurement reports in and out."""
