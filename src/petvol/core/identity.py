"""Checking that two files are of the same patient."""

from dataclasses import astuple, dataclass

from petvol.core.errors import Message, PetvolError, advice

SAME_PATIENT_NOTE = (
    "The user states that the files used with this scan are from the same patient, even if their "
    "patient IDs or birth dates differ."
)


@dataclass(frozen=True, repr=False)
class Identity:
    """A file's patient ID, birth date and sex, each empty if absent. It is never written out."""

    patient_id: str = ""
    birth_date: str = ""
    sex: str = ""
    same_patient: bool = False
    """Whether the user states that files with another ID or birth date are this patient's."""

    def completed_by(self, other: "Identity") -> "Identity":
        """This identity, with its empty attributes taken from `other`."""
        return Identity(*(a or b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def differences(self, other: "Identity") -> list[str]:
        """The names of the attributes that both give and that differ. A sex of O is ignored."""
        pairs = {
            "patient ID": (self.patient_id.casefold(), other.patient_id.casefold()),
            "birth date": (self.birth_date, other.birth_date),
            "sex": tuple(sex * (sex in ("M", "F")) for sex in (self.sex, other.sex)),
        }
        return [name for name, (a, b) in pairs.items() if a and b and a != b]

    def mismatch(self, other: "Identity", files: str) -> Message | None:
        """Why two `files` seem to be of different patients, or `None`. It quotes no identifier."""
        differing = self.differences(other)
        stated = self.same_patient or other.same_patient
        if not differing or (stated and "sex" not in differing):
            return None
        remedies = ["Check that the right files were chosen."]
        if differing != ["sex"] and not stated:
            remedies += [advice("If one patient was given new identifiers, give $same_patient.")]
        if "sex" in differing:
            remedies += [advice("If a header's sex is wrong, give the right one with $sex.")]
        return Message(
            f"{files} seem to be from different patients: they differ in "
            f"{' and '.join(differing)}.",
            *remedies,
        )

    def require_same(self, other: "Identity", files: str) -> None:
        if reason := self.mismatch(other, files):
            raise PetvolError(reason)
