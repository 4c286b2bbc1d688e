"""Many scans from one manifest: run in parallel, resumed, read and signed, and put in tables."""

from petvol.cohort.manifest.reader import read_manifest
from petvol.cohort.run import Summary, batch
from petvol.cohort.signed import signed_reads

__all__ = ["Summary", "batch", "read_manifest", "signed_reads"]
