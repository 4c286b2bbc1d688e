"""Writing safely: atomic files, versioned JSON, and folders that hold one run."""
