"""`fraction`: a network, trained on simulated scans, estimates how much of each voxel is tumour."""

from petvol.methods.fraction.method import fraction

__all__ = ["fraction"]
