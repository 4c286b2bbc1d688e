"""The options of `batch`, which a cohort's folder keeps for its readers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

from petvol import io
from petvol.core.profile import ScannerProfile
from petvol.core.read_options import ReadOptions
from petvol.core.settings import Settings
from petvol.io.profiles import profile_from, profile_record
from petvol.lesions.protocol import LeanMass
from petvol.methods.settings import tsbr_parameters
from petvol.pipeline.request import Format


@dataclass(frozen=True)
class Defaults:
    """The options for every scan whose rows do not give their own."""

    methods: Sequence[str] = ()
    formats: Sequence[Format] = ()
    reading: ReadOptions | None = None
    settings: Settings | None = None
    lean_mass: LeanMass | None = None

    def stored(self) -> dict[str, object]:
        """The options as JSON, with files' contents for their paths, and no background region."""
        reading: dict[str, object] = {**io.with_profile_read(self.reading or {})}
        if isinstance(profile := reading.get("scanner"), ScannerProfile):
            reading["scanner"] = profile_record(profile)
        chosen = self.settings or {}
        settings = {n: v for n, v in chosen.items() if isinstance(v, str | int | float | tuple)}
        if chosen.get("tsbr"):
            settings["tsbr"] = tsbr_parameters(chosen)
        return {
            **vars(self),
            "reading": {
                n: v if isinstance(v, dict | bool | None) else str(v) for n, v in reading.items()
            },
            "settings": settings,
        }

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        reading = dict(stored["reading"])
        if reading.get("scanner"):
            reading["scanner"] = profile_from(reading["scanner"])
        settings = {
            n: tuple(v) if isinstance(v, list) else v for n, v in stored["settings"].items()
        }
        options = cast(ReadOptions, reading), cast(Settings, settings)
        return cls(stored["methods"], stored["formats"], *options, stored["lean_mass"])
