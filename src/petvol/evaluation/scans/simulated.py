"""The simulated scans of the studies."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

from petvol import io
from petvol.core import PetvolError
from petvol.core.grid import as_point
from petvol.evaluation.scans.study_scan import (
    Condition,
    ScanSource,
    StudyLesion,
    StudyScan,
    random_for,
)
from petvol.io.tables import write_csv
from petvol.parallel import Failure, Runner
from petvol.simulation.phantoms.iec import nema, tumours
from petvol.simulation.phantoms.scene import Phantom
from petvol.simulation.phantoms.tumour import TUMOUR_KINDS
from petvol.simulation.scan import simulate
from petvol.simulation.scanner.models import SCANNERS, STUDY_SCANNERS
from petvol.storage.files import StrPath, require_new
from petvol.storage.run_folder import SIMULATION, run_folder

CONTRASTS = (4.0, 8.0)
MINUTES = (1.0, 2.0, 5.0)
VOXELS = ("small", "large")

_SHIFT_MM = 3.0
_TUMOUR_CONTRASTS = (4, 12)
_TUMOUR_MINUTES = 2.0
_MAX_TUMOURS = 1000


@dataclass(frozen=True)
class _Acquisition:
    """One simulated acquisition, reconstructed for several durations at one voxel size."""

    phantom: Phantom
    conditions: tuple[Condition, ...]
    seed: int
    paths: tuple[Path, ...] = ()

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(condition.scan for condition in self.conditions)

    def load(self, need_truth: bool = True) -> list[StudyScan]:
        first = self.conditions[0]
        minutes = [condition.minutes or 0 for condition in self.conditions]
        scans = simulate(
            self.phantom, first.scanner, minutes=minutes, voxels=[first.voxels], seed=self.seed
        )
        return [
            StudyScan(condition, scan.image, tuple(map(StudyLesion.of, scan.truths)))
            for condition, scan in zip(self.conditions, scans, strict=True)
        ]


def simulated_spheres(
    seed: int = 0,
    *,
    scanners: Sequence[str] = (),
    contrasts: Sequence[float] = (),
    minutes: Sequence[float] = (),
    voxels: Sequence[str] = (),
) -> list[ScanSource]:
    """The NEMA phantom in every combination of conditions: by default, the 48 of the 2011 study.

    Each scanner and contrast is one acquisition, with the phantom turned and shifted at random.

    Parameters
    ----------
    seed
        Seeds the phantom's position and the noise.
    scanners
        By default gemini, gemini-tf, biograph and discovery-ls.
    contrasts
        Spheres over background; by default 4 and 8.
    minutes
        By default 1, 2 and 5.
    voxels
        "small" or "large"; by default both.

    Returns
    -------
    list
        A study's scans. Nothing is simulated until the study runs.

    Raises
    ------
    PetvolError
        If a scanner or a voxel size is unknown, or a number is out of range.

    Examples
    --------
    >>> from petvol import studies
    >>> scans = studies.simulated_spheres(scanners=["gemini"], contrasts=[4], minutes=[2])
    >>> [scan.ids for scan in scans]
    [('gemini_4to1_2min_small',), ('gemini_4to1_2min_large',)]
    """
    scanners = _known("scanner", scanners or STUDY_SCANNERS, list(SCANNERS))
    sizes = _known("voxel size", voxels or VOXELS, VOXELS)
    if not all(contrast > 1 for contrast in contrasts):
        raise PetvolError(f"The contrasts are {list(contrasts)}. Give each above 1, such as 4.")
    if not all(duration > 0 for duration in minutes):
        raise PetvolError(f"The minutes are {list(minutes)}. Give each above 0, such as 2.")
    sources: list[ScanSource] = []
    for scanner, contrast in product(scanners, sorted(set(contrasts or CONTRASTS))):
        rng = random_for(seed, scanner, float(contrast))
        shift = as_point(rng.uniform(-_SHIFT_MM, _SHIFT_MM, 3))
        phantom = nema(contrast, rotation_deg=rng.uniform(0, 360), shift_mm=shift)
        counts_seed = int(rng.integers(2**31))
        for size in sizes:
            conditions = tuple(
                Condition(f"{scanner}_{contrast:g}to1_{m:g}min_{size}", scanner, contrast, m, size)
                for m in sorted(set(minutes or MINUTES))
            )
            sources.append(_Acquisition(phantom, conditions, counts_seed))
    return sources


def simulated_tumours(count: int = 10, seed: int = 0) -> list[ScanSource]:
    """One tumour a scan, taking each kind, scanner and voxel size in turn.

    Parameters
    ----------
    count
        From 1 to 1,000.
    seed
        Seeds the tumours' shapes and contrasts, and the noise.

    Returns
    -------
    list
        A study's scans. Nothing is simulated until the study runs.

    Raises
    ------
    PetvolError
        If the count is out of range.

    Examples
    --------
    >>> from petvol import studies
    >>> [scan.ids for scan in studies.simulated_tumours(2)]
    [('tumour01',), ('tumour02',)]
    """
    if not 1 <= count <= _MAX_TUMOURS:
        raise PetvolError(f"{count} tumours were asked for. Give 1 to {_MAX_TUMOURS}.")
    sources: list[ScanSource] = []
    for number in range(count):
        rng = random_for(seed, "tumour", number)
        shape_seed, counts_seed = rng.integers(2**31, size=2).tolist()
        contrast = round(rng.uniform(*_TUMOUR_CONTRASTS), 1)
        kind = TUMOUR_KINDS[number % len(TUMOUR_KINDS)]
        turn, place = divmod(number, len(STUDY_SCANNERS))
        size = VOXELS[(turn + place) % len(VOXELS)]
        condition = Condition(
            f"tumour{number + 1:02}", STUDY_SCANNERS[place], contrast, _TUMOUR_MINUTES, size
        )
        phantom = tumours(shape_seed, kinds=[kind], contrast=contrast)
        sources.append(_Acquisition(phantom, (condition,), counts_seed))
    return sources


def save_scans(
    scans: Sequence[ScanSource],
    out: StrPath,
    *,
    runner: Runner | None = None,
    overwrite: bool = False,
) -> None:
    """Write the scans, their truths and `scans.csv`, for a method that runs outside Python.

    The table has a row for each lesion, with its click, and any study can take it.

    Parameters
    ----------
    scans
        From `simulated_spheres` or `simulated_tumours`.
    out
        The folder.
    runner
        By default, a process for each core.
    overwrite
        Whether an earlier run's files may be replaced.

    Raises
    ------
    PetvolError
        If the files exist, or a scan cannot be made.

    Examples
    --------
    >>> import petvol
    >>> from petvol import studies
    >>> scans = studies.simulated_spheres(
    ...     scanners=["discovery-ls"], contrasts=[8], minutes=[2], voxels=["large"]
    ... )
    >>> studies.save_scans(scans, "simulated", runner=petvol.Runner(jobs=0))
    >>> len(studies.read_scans("simulated/scans.csv")[0].clicks)
    6
    """
    require_new(Path(out, "scans.csv"), overwrite=overwrite)
    rows: dict[int, list[dict[str, object]]] = {}
    with run_folder(out, SIMULATION, overwrite=overwrite) as (draft, _):
        for index, loaded in (runner or Runner()).stream(_load, scans, "Simulating"):
            if isinstance(loaded, Failure):
                raise PetvolError(loaded.reason)
            rows[index] = [row for scan in loaded for row in _save(scan, draft)]
        table = [row for index in sorted(rows) for row in rows[index]]
        write_csv(draft / "scans.csv", list(table[0]), table)


def _load(source: ScanSource) -> list[StudyScan]:
    return source.load(need_truth=True)


def _save(scan: StudyScan, folder: Path) -> list[dict[str, object]]:
    """Write a scan and its truth, and return their rows of scans.csv.

    - `id`: The scan's ID.
    - `scan`, `truth`: The files of the image and of its true contours.
    - `scanner`, `contrast`, `minutes`, `voxels`: The simulated scanner, ratio of sphere to
      background uptake, duration and voxel size.
    - `lesion`, `x`, `y`, `z`: The lesion's name, and a point on it in LPS mm.
    """
    labels = asdict(scan.condition)
    name = labels.pop("scan")
    files = {"scan": f"scans/{name}.nii.gz", "truth": f"truth/{name}.nii.gz"}
    io.write_image(scan.image, folder / files["scan"])
    masks = [subject.truth.mask for subject in scan.subjects if subject.truth]
    io.write_labels(masks, scan.image.grid, folder / files["truth"])
    return [
        {"id": name, **files, **labels, "lesion": subject.name}
        | dict(zip("xyz", subject.click, strict=True))
        for subject in scan.subjects
    ]


def _known(what: str, names: Sequence[str], known: Sequence[str]) -> list[str]:
    chosen = list(dict.fromkeys(name.strip().lower() for name in names))
    if unknown := [name for name in chosen if name not in known]:
        raise PetvolError(f"There is no {what} {unknown[0]!r}. Choose from {', '.join(known)}.")
    return chosen
