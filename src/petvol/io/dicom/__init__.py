"""Reading and writing DICOM: image series, RTSTRUCT, SEG and measurement reports."""
