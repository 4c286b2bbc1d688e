"""The JSON that describes the scan and its lesions to the page. The rows are those of an export."""

import numpy as np

from petvol import methods, pipeline
from petvol.core import Mask
from petvol.core.errors import as_flags
from petvol.io.formats import volume_format
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.protocol import WholeBody
from petvol.lesions.record import FROM_FILE, LesionRecord
from petvol.pipeline import Result
from petvol.report.palette import LINES
from petvol.report.upright import LETTERS, PLANES
from petvol.viewer.session import Session
from petvol.viewer.views import Json, Views


def describe_scan(session: Session, views: Views) -> Json:
    image, source, request = session.image, session.image.source, session.request
    drawing = [name for name in pipeline.method_names(request) if name != FROM_FILE]
    chosen = drawing or [methods.DEFAULT_METHOD]
    return views.geometry() | {
        "planes": [{"name": plane, "letters": LETTERS[plane]} for plane in PLANES],
        "label": request.label,
        "unit": image.unit,
        "scanner": source.scanner,
        "facts": [
            *source.derivation,
            *(("Assumed", assumption) for assumption in source.assumptions),
            ("Reconstruction", source.reconstruction),
            ("Grid", str(image.grid)),
            ("Work saved in", str(session.file)),
        ],
        "no_suv_reason": as_flags(source.no_suv_reason),
        "dicom": not volume_format(request.scan),
        "harmonised": source.harmonisation and str(source.harmonisation),
        "filtered": bool(source.profile and source.profile.fwhm_mm),
        "ct": session.ct is not None,
        "method": chosen[0],
        "protocol_method": (session.lesions.protocol or WholeBody()).method,
        "methods": list(dict.fromkeys([*methods.METHOD_NAMES, *chosen])),
        "overlay_styles": [{"colour": c, "line": line} for c, line in LINES.items()][1:],
    }


def describe_work(session: Session, views: Views, since: LesionSet | None = None) -> Json:
    """Describe the lesions and totals. With `since`, only the rows that changed are included."""
    lesions, result, grid = session.lesions, session.result, views.upright.grid
    unchanged: set[LesionRecord] = set()
    if since and (since.reviewed, since.protocol) == (lesions.reviewed, lesions.protocol):
        unchanged = set(since.records)
    percist = result.percist
    return {
        "revision": session.revision,
        "numbers": [record.number for record in lesions.records],
        "lesions": [_row(result, lesions, r, views) for r in lesions.records if r not in unchanged],
        "redrawn": since is None or _drawing(since) != _drawing(lesions),
        "total": pipeline.total_rows(result)[0],
        "sites": pipeline.site_rows(result),
        "whole_body": lesions.protocol is not None,
        "preselected": bool(lesions.protocol and lesions.protocol.thresholds),
        "reviewed": lesions.reviewed,
        "percist": lesions.lean_mass is not None,
        "liver": lesions.liver and grid.to_index(lesions.liver).tolist(),
        "aorta": lesions.aorta and grid.to_index(lesions.aorta).tolist(),
        "no_percist_reason": percist.not_applicable,
        "no_sul_reason": as_flags(percist.no_sul_reason),
        "no_liver_reason": as_flags(percist.no_liver_reason),
        "earlier_work": (earlier := session.earlier_work)
        and {
            "lesions": len(earlier.lesions.kept),
            "saved_at": earlier.saved_at.isoformat(),
            "certain": earlier.certain,
        },
        "can_undo": bool(session.undo_stack),
        "can_redo": bool(session.redo_stack),
    }


def changed_voxel(before: LesionSet, after: LesionSet, views: Views) -> list[int] | None:
    """A voxel in the middle of the largest change between two sets, for the cursor to move to."""
    old, new = ({each.number: each.mask for each in side.kept} for side in (before, after))
    none = Mask.empty(after.image.grid)
    pairs = ((old.get(number, none), new.get(number, none)) for number in old | new)
    changes = [(a - b) | (b - a) if a and b else a or b for a, b in pairs if a is not b]
    largest = max(changes, key=lambda change: change.voxels, default=none)
    return middle_voxel(views.upright.mask(largest)) if largest else None


def _drawing(lesions: LesionSet) -> list[object]:
    return [(r.number, r.mask, r.box, r.overlays, r.removed) for r in lesions.records]


def _row(result: Result, lesions: LesionSet, record: LesionRecord, views: Views) -> Json:
    points = {
        name: [views.upright.grid.to_index(at).tolist() for at in getattr(record.corrections, name)]
        for name in ("include", "exclude")
    }
    return pipeline.lesion_row(result, record) | {
        "name": lesions.name_of(record),
        "voxel": middle_voxel(views.upright.mask(record.mask)),
        "points": points,
        "by_hand": record.by_hand,
        "boxed": record.box is not None,
        "overlays": [pipeline.lesion_row(result, overlay) for overlay in record.overlays],
    }


def middle_voxel(mask: Mask) -> list[int]:
    """A voxel of the mask, on its fullest slice, row and column in turn."""
    block, voxel = mask.block, []
    for span in mask.window:
        counts = block.reshape(len(block), -1).sum(axis=1)
        fullest = np.flatnonzero(counts == counts.max())
        index = int(fullest[len(fullest) // 2])
        block = block[index]
        voxel.append(int(span.start) + index)
    return voxel
