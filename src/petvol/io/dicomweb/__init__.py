"""The DICOMweb client: searching an archive and retrieving series. `dicom.upload` stores files."""
