"""A scan's CT for its report. A CT that cannot be read costs only the fused pictures."""

from dataclasses import dataclass, replace
from typing import Self

from petvol.cohort.manifest.lesion_columns import with_column_names
from petvol.cohort.manifest.listed_ct import ListedCt
from petvol.core import Image
from petvol.core.errors import Message, as_flags
from petvol.parallel import Failure
from petvol.pipeline import Result
from petvol.storage.hashes import image_hash

NO_CT = "The CT cannot be shown."


@dataclass(frozen=True)
class ReportCt:
    """What came of reading a scan's CT. It is empty for a scan that has none."""

    listed: ListedCt | None = None
    image: Image | None = None
    problem: str | None = None
    """For the terminal: it may quote paths and series descriptions."""
    redacted_problem: str | None = None

    @classmethod
    def read(cls, listed: ListedCt | None, pet: Image) -> Self:
        try:
            return cls(listed, listed.read(pet) if listed else None)
        except Exception as error:
            assert listed
            problem = with_column_names(Message(NO_CT, Failure.of(error).reason))
            return cls(listed, None, problem, as_flags(listed.redacted(problem)))

    @property
    def key(self) -> str | None:
        """What the report says and shows of the CT. Moving its files does not change it."""
        if self.listed and self.image:
            return f"{image_hash(self.image)} {self.listed.options}"
        return self.redacted_problem

    def added_to(self, result: Result) -> Result:
        """The result with the CT in its pictures. Its contours stay on the PET's grid."""
        if not (listed := self.listed):
            return result
        request = replace(
            result.request, ct=listed.path, ct_series=listed.series, planning=listed.options
        )
        return replace(
            result, request=request, ct=self.image, on_ct=False, no_ct_reason=self.redacted_problem
        )
