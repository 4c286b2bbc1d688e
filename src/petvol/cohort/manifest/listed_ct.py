"""The CT that a manifest gives for a scan. It is only shown: no contour or figure depends on it."""

from collections.abc import Sequence
from dataclasses import dataclass

from petvol.core import Image
from petvol.core.errors import Message
from petvol.core.location import Location
from petvol.core.planning import Planning
from petvol.io.inputs import redacted
from petvol.io.tables import Row, common_value
from petvol.radiotherapy.ct import read_own_ct

CT_COLUMNS = ("ct", "ct_series", "ct_phase", "ct_aligned")


@dataclass(frozen=True, slots=True)
class ListedCt:
    path: Location
    series: str | None
    options: Planning

    def read(self, pet: Image) -> Image:
        return read_own_ct(self.path, pet, self.series, self.options)

    def redacted(self, message: str) -> Message:
        """The message without the paths, descriptions and UIDs that could identify the patient."""
        public = redacted(message, self.path, series=self.series)
        return public.calling({"<scan>": "<ct>", "of the scan>": "of the CT>"})


def listed_ct(rows: Sequence[Row]) -> ListedCt | None:
    path, series = common_value(rows, Row.path, "ct"), common_value(rows, Row.text, "ct_series")
    options: Planning = {}
    if common_value(rows, Row.flag, "ct_aligned") and path:  # it may be filled down the column
        options["ct_aligned"] = True
    if (phase := common_value(rows, Row.integer, "ct_phase")) is not None:
        options["ct_phase"] = phase
        if phase < 1:
            raise rows[0].error(f"ct_phase is {phase}. Count the phases from 1.")
    if not path and (series or options):
        raise rows[0].error(
            f"{'ct_series' if series else 'ct_phase'} is given, but no ct. Give the CT's folder "
            "or zip, even if the PET is in the same one."
        )
    return ListedCt(path, series, options) if path else None
