"""NIfTI, NRRD and MHA files: images, label maps and BIDS sidecars."""
