"""Whether two scans' uptake can be compared, by their conditions and their reference regions."""

from collections.abc import Sequence

from petvol.core.errors import Message
from petvol.lesions.reference_regions import ReferenceRegion
from petvol.response import conditions
from petvol.response.totals import Totals

_WHEN = ("at baseline", "at follow-up")


class Comparability:
    def __init__(self, before: Totals, after: Totals) -> None:
        scans = before.scan.lesions, after.scan.lesions
        self._suls = before.sul, after.sul
        self._identities = [scan.image.source.identity for scan in scans]
        self._acquired = [conditions.conditions_of(scan.image) for scan in scans]
        self._differences, self._unknown = conditions.differences(*self._acquired)
        self.is_psma = any(scan.is_psma for scan in scans)
        self.same_suv = conditions.same_suv(*self._acquired)

    @property
    def references(self) -> Sequence[ReferenceRegion]:
        """PERCIST's reference on both scans: the liver, or else the aorta, or else nothing."""
        old, new = self._suls
        if self.is_psma:
            return ()
        if old.liver and new.liver:
            return old.liver, new.liver
        return (old.aorta, new.aorta) if old.aorta and new.aorta else ()

    @property
    def percist_obstacles(self) -> list[str]:
        """Why the two scans' SULs cannot be compared."""
        suls = dict(zip(_WHEN, self._suls, strict=True))
        for when, sul in suls.items():
            if not sul.factor:
                return [Message(f"No SUL {when}.", sul.no_sul_reason)]
        found = list(self._differences)
        if len({sul.formula for sul in self._suls}) > 1:
            found.append("the formulas for lean mass differ")
        if not (self.references or self.is_psma):
            when, sul = next((when, sul) for when, sul in suls.items() if not sul.liver)
            found.append(f"no liver reference {when}: {sul.no_liver_reason}")
        return [*found, *self._reference_difference]

    @property
    def flags(self) -> list[str]:
        """The scans' differences, and their departures from PERCIST's protocol."""
        deviations = [] if self.is_psma else conditions.deviations(*self._acquired)
        return [*self._differences, *self._reference_difference, *deviations]

    @property
    def unchecked(self) -> list[str]:
        """What must be alike, but cannot be told from the files."""
        first, later = self._identities
        if recoded := " and ".join(first.differences(later)):
            return [*self._unknown, f"{recoded} (the user states that the patient is the same)"]
        return self._unknown

    @property
    def _reference_difference(self) -> list[str]:
        if not self.references:
            return []
        old, new = self.references
        return list(filter(None, [conditions.reference_difference(old.organ, old.mean, new.mean)]))
