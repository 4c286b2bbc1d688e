"""What the page lists: the scan, and the rows that an export would hold."""

import numpy as np

from petvol import methods, pipeline
from petvol.core import Mask
from petvol.core.errors import as_flags
from petvol.io.formats import volume_format
from petvol.pipeline import Result
from petvol.pipeline.whole_body import protocol_method
from petvol.report.upright import LETTERS, PLANES
from petvol.viewer.session import Session
from petvol.viewer.views import Json, Views


def describe_scan(session: Session, views: Views) -> Json:
    image, source, request = session.image, session.image.source, session.request
    chosen = pipeline.method_names(request)
    return views.geometry() | {
        "planes": [{"name": plane, "letters": LETTERS[plane]} for plane in PLANES],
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
        "ct": session.ct is not None,
        "method": chosen[0],
        "protocol_method": protocol_method(pipeline.WholeBody()),
        "methods": list(dict.fromkeys([*methods.METHOD_NAMES, *chosen])),
    }


def describe_work(session: Session, views: Views, result: Result) -> Json:
    work, grid = session.work, views.upright.grid
    findings = {finding.number: finding for finding in (*result.findings, *result.removed)}
    lesions = [
        pipeline.lesion_row(result, findings[entry.number])
        | {
            "voxel": _middle(views.upright.mask(entry.mask)),
            "points": {
                name: [
                    grid.to_index(at).tolist() for at in getattr(entry.finding.corrections, name)
                ]
                for name in ("include", "exclude")
            },
            "boxed": entry.box is not None,
            "overlays": [pipeline.lesion_row(result, overlay) for overlay in entry.overlays],
        }
        for entry in work.entries
    ]
    protocol = work.protocol and {
        "reviewed": work.protocol.reviewed,
        "liver": work.protocol.liver and grid.to_index(work.protocol.liver).tolist(),
        "no_sul_reason": as_flags(result.percist.no_sul_reason),
    }
    return {
        "lesions": lesions,
        "total": pipeline.total_rows(result)[0],
        "whole_body": protocol,
        "touched": work.touched,
        "can_undo": bool(session.past),
        "can_redo": bool(session.future),
    }


def _middle(mask: Mask) -> list[int]:
    """A voxel of the mask, on its fullest slice, row and column in turn."""
    block, voxel = mask.block, []
    for span in mask.window:
        counts = block.reshape(len(block), -1).sum(axis=1)
        fullest = np.flatnonzero(counts == counts.max())
        index = int(fullest[len(fullest) // 2])
        block = block[index]
        voxel.append(int(span.start) + index)
    return voxel
