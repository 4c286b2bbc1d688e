"""From a site's folder or an archive to a manifest, with a check of every scan's headers."""

from petvol.intake.checked import CheckedSeries, CheckedVisit
from petvol.intake.rows import Choices
from petvol.intake.run import Intake, list_archive, write_manifest

__all__ = ["CheckedSeries", "CheckedVisit", "Choices", "Intake", "list_archive", "write_manifest"]
