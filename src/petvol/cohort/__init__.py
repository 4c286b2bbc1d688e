"""Many scans from one manifest: checked first, run in parallel, resumed, and gathered in tables."""

from petvol.cohort.manifest import read_manifest
from petvol.cohort.run import Summary, batch

__all__ = ["Summary", "batch", "read_manifest"]
