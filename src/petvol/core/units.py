"""What an image's values mean."""

from enum import StrEnum

AIR_HU = -1000.0


class Unit(StrEnum):
    """What an image's values mean. Each member equals its text.

    SUV is normalised by body weight (`SUV_BW`), lean body mass (`SUV_LBM`, also called SUL), ideal
    body weight (`SUV_IBW`) or body surface area (`SUV_BSA`).

    Examples
    --------
    >>> import petvol
    >>> petvol.Unit.SUV_BW == "SUVbw"
    True
    >>> petvol.Unit("Bq/mL").is_suv
    False
    """

    SUV_BW = "SUVbw"
    SUV_LBM = "SUVlbm"
    SUV_IBW = "SUVibw"
    SUV_BSA = "SUVbsa"
    BQ_ML = "Bq/mL"
    COUNTS = "counts"
    HU = "HU"
    UNKNOWN = "unknown"

    @property
    def is_suv(self) -> bool:
        """Whether it is any kind of SUV."""
        return self.startswith("SUV")
