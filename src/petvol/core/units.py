"""What an image's values mean."""

from enum import StrEnum


class Unit(StrEnum):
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
        return self.startswith("SUV")
