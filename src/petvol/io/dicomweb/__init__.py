"""DICOMweb archives: their addresses, and searching, retrieving and storing."""
