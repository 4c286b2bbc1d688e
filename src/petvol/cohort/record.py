"""A cohort's record, batch.json, from which a finished cohort is opened again."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from petvol.cohort.cohort import Cohort
from petvol.cohort.layout import COHORT_LAYOUT
from petvol.cohort.manifest.defaults import Defaults
from petvol.cohort.manifest.reader import read_manifest
from petvol.cohort.manifest.visits import stored_timeline, unordered_in
from petvol.cohort.scans.update import ScanStatus
from petvol.core import PetvolError
from petvol.core.errors import advice
from petvol.methods.settings import require_model
from petvol.storage.files import StrPath
from petvol.storage.hashes import file_hash
from petvol.storage.run_folder import RunFolder


def open_cohort(
    folder: StrPath, manifest: StrPath | None = None, model: Path | None = None
) -> Cohort:
    """Open a finished cohort. Only its manifest holds the scans' paths, so it must be unchanged.

    A `model` replaces each scan's own for any further contour.
    """
    out = Path(folder).absolute()
    if not (stored := RunFolder(out, COHORT_LAYOUT).record.get("cohort")):
        raise PetvolError(
            f"{folder} holds no finished batch from this release of petvol. Run petvol batch with "
            "it as the output folder."
        )
    provenance = stored["origin"]
    path = Path(manifest or out.resolve() / provenance["manifest"])
    if not path.is_file():
        raise PetvolError(f"The cohort's manifest is not at {path}.", advice("Give $manifest."))
    if file_hash(path) != provenance["sha256"]:
        raise PetvolError(f"{path} has changed since the last batch. Run petvol batch again first.")
    defaults = Defaults.restored(provenance)
    if defaults.settings and (default_model := defaults.settings.get("model")):
        defaults.settings["model"] = out.resolve() / default_model
    listed = read_manifest(path, need_models=False, **vars(defaults))
    scans = {scan.folder: scan for scan in listed.scans}
    if model:
        require_model({"model": model})
        for scan in scans.values():
            scan.request.settings["model"] = model
    statuses = dict.fromkeys(scans, ScanStatus())
    for name, (failure, edited) in stored["outcomes"].items():
        statuses[name] = ScanStatus(edited=tuple(edited), failure=failure, redacted_failure=failure)
    unordered = unordered_in(stored)
    timelines = [
        stored_timeline([scans[name] for name in names], problem, unordered)
        for names, problem in stored["courses"]
    ]
    return Cohort(out, list(scans.values()), statuses, timelines, provenance)


def require_unchanged(cohort: Cohort, manifest: StrPath | None) -> None:
    """Refuse if the manifest has changed since the cohort was opened, or `batch` ran otherwise."""
    path = Path(manifest or cohort.out.resolve() / cohort.provenance["manifest"])
    stored = RunFolder(cohort.out, COHORT_LAYOUT).record.get("cohort")  # absent while replaced
    if file_hash(path) != cohort.provenance["sha256"] or (
        stored and stored["origin"] != cohort.provenance
    ):
        raise PetvolError(
            "The cohort's manifest or options have changed since this review began. Your work is "
            "saved. Run petvol batch, and then restart the review."
        )


def cohort_record(cohort: Cohort) -> dict[str, object]:
    """What `open_cohort` needs, as JSON."""
    statuses = {name: (o.redacted_failure, o.edited) for name, o in sorted(cohort.statuses.items())}
    return {
        "origin": cohort.provenance,
        "outcomes": {name: each for name, each in statuses.items() if any(each)},
        "courses": [([v.folder for v in each.visits], each.problem) for each in cohort.timelines],
        "unordered": sorted(pair for each in cohort.timelines for pair in each.unordered),
    }


def provenance_of(manifest: Path, out: Path, defaults: Defaults) -> dict[str, Any]:
    if defaults.settings and (model := defaults.settings.get("model")):
        located = _seen_from(out, Path(model).expanduser())
        defaults = replace(defaults, settings=defaults.settings | {"model": located})
    location = _seen_from(out, manifest)
    return {"manifest": location, "sha256": file_hash(manifest), **defaults.stored()}


def _seen_from(out: Path, file: Path) -> str:
    """A file's path from the cohort's folder, so that the two can be moved together."""
    with suppress(ValueError):  # on another drive
        return Path(os.path.relpath(file.absolute(), out.resolve())).as_posix()
    return str(file.absolute())
