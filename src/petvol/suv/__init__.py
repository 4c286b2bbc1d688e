"""From stored values to SUV, whatever the file format."""
