"""The output folder of a study or a scanner check: tables, result.json and report.html."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

from petvol.core import Image, PetvolError
from petvol.core.profile import ScannerProfile
from petvol.core.settings import Settings
from petvol.core.version import VERSION
from petvol.evaluation.scans.contoured import ContouredScan
from petvol.evaluation.scans.listed import ScanFile
from petvol.evaluation.scans.study_scan import FailedScan, ScanSource
from petvol.evaluation.statistics import grouped
from petvol.io.profiles import with_profile_read
from petvol.io.tables import write_csv
from petvol.methods import check_settings
from petvol.methods.localiser.network import load_network
from petvol.methods.settings import tsbr_parameters
from petvol.storage.files import StrPath, require_new, write_text
from petvol.storage.hashes import image_hash
from petvol.storage.run_folder import Layout, run_folder

Rows = list[dict[str, Any]]
Files = dict[str, Rows | bytes | Callable[[Path], object]]
"""By file name: the rows of a table, the file's bytes, or a function that writes the file."""
COMMON_FILES = ("report.html", "result.json", "summary.csv", "failures.csv")


@dataclass(frozen=True)
class StudyRecord:
    """How a study was run. It names no file, since a path may name a patient."""

    study: str
    seed: int
    scans: tuple[str, ...]
    simulated: bool
    settings: Mapping[str, object]
    profiles: tuple[ScannerProfile, ...] = ()
    """The scanner profiles that scans were read with."""
    left_out: tuple[str, ...] = ()
    """A sentence for each part of a truth that is no lesion, such as an ROI of points."""
    weights: tuple[str, ...] = ()
    """The SHA-256 of the localiser's model, if it had a part in any contour."""

    def completed(self, left_out: Iterable[str], attempts: Iterable[Any]) -> Self:
        """The record once the study has made these trials or runs."""
        return replace(self, left_out=tuple(left_out), weights=weights_of(attempts))


def weights_of(attempts: Iterable[Any]) -> tuple[str, ...]:
    """The hashes of the models that drew some trials or runs."""
    return tuple(sorted({each.weights for each in attempts if each.weights}))


def record_of(
    study: str, seed: int, sources: Sequence[ScanSource], settings: Settings
) -> StudyRecord:
    scans = tuple(scan for source in sources for scan in source.ids)
    readings = (s.reading for s in sources if isinstance(s, ScanFile | ContouredScan))
    scanners = (with_profile_read(reading).get("scanner") for reading in readings)
    profiles = tuple(dict.fromkeys(each for each in scanners if isinstance(each, ScannerProfile)))
    simulated = not any(each.paths for each in sources)
    return StudyRecord(study, seed, scans, simulated, settings_json(settings), profiles)


def scan_record(image: Image, filling: Sequence[tuple[str, str]]) -> dict[str, object]:
    """The entries of result.json that describe a phantom scan."""
    source = image.source
    return {
        "sha256": image_hash(image),
        "unit": image.unit,
        "derivation": source.derivation,
        "harmonisation": source.harmonisation and asdict(source.harmonisation),
        "filling": filling,
    }


def settings_json(settings: Settings) -> dict[str, object]:
    """Check the settings, and convert them to JSON values. A model is named by its hash."""
    check_settings(settings)
    kept: dict[str, object] = {
        key: value if isinstance(value, int | float) else str(value)
        for key, value in settings.items()
        if value is not None
    }
    if model := settings.get("model"):
        kept["model"] = load_network(model).sha256
    return kept | ({"tsbr": list(tsbr_parameters(settings))} if "tsbr" in kept else {})


def require_free(out: StrPath, patterns: Sequence[str], overwrite: bool = False) -> None:
    """Check before a study starts that files matching `patterns` can be written to `out`."""
    if (folder := Path(out)).exists() and not folder.is_dir():
        raise PetvolError(f"{folder} is a file. Give a folder to write to.")
    require_new(*(file for name in patterns for file in folder.glob(name)), overwrite=overwrite)


def write_results(
    out: StrPath,
    kind: str,
    patterns: tuple[str, ...],
    record: Mapping[str, object],
    files: Files,
    page: str,
    overwrite: bool,
) -> None:
    """Write `record` as result.json, `page` as report.html and the `files`: all or none.

    `kind` is the name of the record's format, and `patterns` are the result's `FILES`.
    """
    layout = Layout("result.json", kind, 1, patterns)
    with run_folder(out, layout, overwrite=overwrite) as (draft, content):
        content |= {"petvol_version": VERSION, **record}
        write_text(draft / "report.html", page)
        for name, data in files.items():
            if callable(data):
                data(draft / name)
            elif isinstance(data, bytes):
                (draft / name).write_bytes(data)
            else:
                write_csv(draft / name, list({key: None for row in data for key in row}), data)


def failures_csv(lost: Sequence[FailedScan]) -> Files:
    """The table of scans that could not be studied. It has a header even when it is empty."""
    return {"failures.csv": lambda path: write_csv(path, ("scan", "reason"), map(asdict, lost))}


def failure_table(attempts: Sequence[Any], factor: str) -> Rows:
    """The number of failures and the first reason, by method and by the attribute `factor`."""
    failed = grouped((each for each in attempts if each.failure), attrgetter("method", factor))
    return [
        {"Method": method, factor.capitalize(): level, "Failures": 1 + len(others)}
        | {"First reason": f"{first.scan}, {first.lesion}: {first.failure}"}
        for (method, level), (first, *others) in failed.items()
    ]
