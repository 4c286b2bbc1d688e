"""What every study writes: tables, a record of how it was run, and a report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from petvol import report
from petvol.core import Image, PetvolError
from petvol.core.profile import ScannerProfile
from petvol.core.settings import Settings
from petvol.core.version import VERSION
from petvol.evaluation.scans.listed import ScanFile
from petvol.evaluation.scans.study_scan import Lost, ScanSource
from petvol.io.profiles import with_profile_read
from petvol.io.tables import write_csv
from petvol.methods import check_settings
from petvol.methods.settings import tsbr_parameters
from petvol.storage.files import StrPath, require_new, write_text
from petvol.storage.hashes import image_hash
from petvol.storage.run_folder import Layout, run_folder

Rows = list[dict[str, Any]]
COMMON_FILES = ("report.html", "result.json", "summary.csv", "failures.csv")


@dataclass(frozen=True)
class Record:
    """How a study was run. It names no file, since a path may name a patient."""

    study: str
    seed: int
    scans: tuple[str, ...]
    simulated: bool
    settings: Mapping[str, object]
    profiles: tuple[ScannerProfile, ...] = ()
    """The scanner profiles that scans were read with."""
    left_out: tuple[str, ...] = ()
    """A sentence for each ROI of a truth that encloses no volume."""


def record_of(study: str, seed: int, sources: Sequence[ScanSource], settings: Settings) -> Record:
    scans = tuple(scan for source in sources for scan in source.ids)
    given = (
        with_profile_read(s.reading).get("scanner") for s in sources if isinstance(s, ScanFile)
    )
    profiles = tuple(dict.fromkeys(each for each in given if isinstance(each, ScannerProfile)))
    simulated = not any(each.paths for each in sources)
    return Record(study, seed, scans, simulated, stored(settings), profiles)


def scan_record(image: Image, filling: Sequence[tuple[str, str]]) -> dict[str, object]:
    """What result.json says of one scan of a phantom."""
    source = image.source
    return {
        "petvol_version": VERSION,
        "sha256": image_hash(image),
        "unit": image.unit,
        "derivation": source.derivation,
        "harmonisation": source.harmonisation and asdict(source.harmonisation),
        "filling": filling,
    }


def stored(settings: Settings) -> dict[str, object]:
    """The settings as JSON, once they have been checked."""
    check_settings(settings)
    kept: dict[str, object] = {
        key: value if isinstance(value, int | float) else str(value)
        for key, value in settings.items()
        if value is not None
    }
    return kept | ({"tsbr": list(tsbr_parameters(settings))} if "tsbr" in kept else {})


def require_free(out: StrPath, patterns: Sequence[str], overwrite: bool = False) -> None:
    """Refuse, before the work, a folder that a study's `FILES` could not be written to."""
    if (folder := Path(out)).exists() and not folder.is_dir():
        raise PetvolError(f"{folder} is a file. Give a folder to write to.")
    require_new(*(file for name in patterns for file in folder.glob(name)), overwrite=overwrite)


@contextmanager
def study_folder(
    out: StrPath, patterns: tuple[str, ...], record: Record, lost: Sequence[Lost], overwrite: bool
) -> Iterator[Path]:
    """A draft of `out`, for a study with these `FILES`. It gets result.json and failures.csv."""
    layout = Layout("result.json", "study", 1, patterns)
    with run_folder(out, layout, overwrite=overwrite) as (draft, content):
        content |= {"petvol_version": VERSION, **asdict(record)}
        write_csv(draft / "failures.csv", ("scan", "reason"), map(asdict, lost))
        yield draft


def write_rows(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    write_csv(path, list(dict.fromkeys(key for row in rows for key in row)), rows)


def write_report(folder: Path, template: str, **context: object) -> None:
    page = report.render(template, **context)
    write_text(folder / "report.html", page)


def failure_table(attempts: Sequence[Any], start: str) -> Rows:
    """How often each method failed, by the attribute named `start`, and its first reason."""
    failed = [each for each in attempts if each.failure]
    keys = [(each.method, getattr(each, start)) for each in failed]
    first = dict(zip(keys[::-1], failed[::-1], strict=True))
    return [
        {
            "Method": key[0],
            start.capitalize(): key[1],
            "Failures": count,
            "The first": f"{first[key].scan}, {first[key].lesion}: {first[key].failure}",
        }
        for key, count in Counter(keys).items()
    ]
