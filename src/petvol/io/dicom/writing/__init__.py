"""What the DICOM writers share."""
