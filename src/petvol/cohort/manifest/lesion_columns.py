"""What the manifest's rows for one scan ask for: clicks, a mask, or the whole-body protocol."""

import re
from collections.abc import Sequence

from petvol.core import Point
from petvol.core.errors import Message, as_flags
from petvol.core.location import Location
from petvol.io.tables import Row, common_value, in_column_terms
from petvol.io.tables.scans import positive_number
from petvol.lesions.corrections import Corrections
from petvol.lesions.keys import is_key
from petvol.lesions.protocol import CandidateSource, WholeBody
from petvol.pipeline import Clicks, Contours

_CLICK_COLUMNS = ("x", "y", "z", "lesion", "action", "about_ml")
_MASK_COLUMNS = ("mask", "contour", "resample")
_WHOLE_BODY_COLUMNS = (
    *("protocol", "action", "region", "reviewed", "preselection"),
    *("x", "y", "z", "mask", "contour"),
)
LESION_COLUMNS = tuple(dict.fromkeys((*_CLICK_COLUMNS, *_MASK_COLUMNS, *_WHOLE_BODY_COLUMNS)))
_ACTIONS: dict[str, tuple[Sequence[str], str]] = {
    "remove": (("point", "mask", "region"), "either a point, a mask or a region"),
    **dict.fromkeys(("add", "liver", "aorta"), (("point",), "a point only")),
    **dict.fromkeys(("label", "proposals"), (("mask",), "a mask only")),
    **dict.fromkeys(("remove organs", "no liver"), ((), "no point, mask or region")),
}
"""For each action of the whole-body protocol: the cells that it accepts, and the same in words."""
_SOURCES: dict[str, CandidateSource] = {
    "wholebody": "threshold",
    "tmtv": "threshold",
    "find": "proposals",
}
_OPTIONS_AS_COLUMNS = {
    "preselection": "the column preselection",
    "about_ml": "the column about_ml",
    "organs": "the column contour",
    "resample": "yes in the column resample",
    "ct_series": "the column ct_series",
    "ct_phase": "the column ct_phase",
    "ct_aligned": "yes in the column ct_aligned",
}


def with_column_names(message: str) -> Message:
    """The message, with each option that the manifest has a column for named as that column."""
    return in_column_terms(message, **_OPTIONS_AS_COLUMNS)


def in_manifest_terms(message: str) -> str:
    """The message, with options named as columns or, if they have none, as command-line flags."""
    return as_flags(with_column_names(message))


def requested_lesions(rows: Sequence[Row]) -> Clicks | Contours | WholeBody:
    if source := common_value(rows, _source, "protocol"):
        _allow_only(rows, _WHOLE_BODY_COLUMNS, "the whole-body protocol")
        return _whole_body(rows, source)
    if mask := common_value(rows, Row.path, "mask"):
        _allow_only(rows, _MASK_COLUMNS, "a mask")
        return Contours(mask, _contour_names(rows), bool(common_value(rows, Row.flag, "resample")))
    _allow_only(rows, _CLICK_COLUMNS, "clicks")
    return _clicks(rows)


def _allow_only(rows: Sequence[Row], allowed: Sequence[str], kind: str) -> None:
    """Refuse a cell that would have no effect."""
    for row in rows:
        for column in LESION_COLUMNS:
            unused = column in row.cells and column not in allowed
            if unused and (column not in ("resample", "reviewed") or row.flag(column)):
                raise row.error(
                    f"{column} cannot be used with {kind}. Clear it, or move it to a row with "
                    "another id: each id has either clicks, a mask or a protocol."
                )


def _contour_names(rows: Sequence[Row]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for row in rows if (name := row.text("contour"))))


def _source(row: Row, column: str) -> CandidateSource | None:
    if not (protocol := row.text(column)):
        return None
    if not (source := _SOURCES.get(re.sub(r"[\W_]", "", protocol.lower()))):
        raise row.error(f"protocol is {protocol!r}. Give whole-body or find, or leave it empty.")
    return source


def _clicks(rows: Sequence[Row]) -> Clicks:
    """A row with no action is a click, and the others correct one."""
    first_with: dict[Point, Row] = {}
    corrections = []
    for row in rows:
        if (point := row.point()) is None:
            raise row.error(
                "it does not say which lesions to measure. Give x, y and z, a mask, or the "
                "protocol whole-body or find."
            )
        if action := row.text("action"):
            corrections.append((row, action.lower(), point))
        elif first_with.setdefault(point, row) is not row:
            raise row.error(f"it repeats the click of row {first_with[point].line}. Delete one.")
    clicks = list(first_with.values())
    names = tuple(row.text("lesion") or "" for row in clicks)
    points: list[dict[str, list[Point]]] = [{"include": [], "exclude": []} for _ in clicks]
    for row, action, point in corrections:
        if action not in ("include", "exclude"):
            raise row.error(
                f"action is {action!r}. With clicks, give include or exclude; remove, add and "
                "liver go with the protocol whole-body."
            )
        if "about_ml" in row.cells:
            raise row.error("about_ml cannot be used with an action. Move it to the click's row.")
        points[_corrected(row, names)][action].append(point)
    per_click = tuple(
        Corrections(
            tuple(sorted(each["include"])),
            tuple(sorted(each["exclude"])),
            positive_number(row, "about_ml"),
        )
        for row, each in zip(clicks, points, strict=True)
    )
    return Clicks(tuple(first_with), names=names, corrections=per_click if any(per_click) else ())


def _corrected(row: Row, names: Sequence[str]) -> int:
    """The index of the click that a row corrects, found by its lesion name."""
    name = (row.text("lesion") or "").casefold()
    meant = [i for i, each in enumerate(names) if not name or each.casefold() == name]
    if len(meant) != 1:
        raise row.error(
            f"it must correct one click, but matches {len(meant) or 'none'} of this scan's "
            "clicks. In the column lesion, give this row and its click's row the same name."
        )
    return meant[0]


def _whole_body(rows: Sequence[Row], source: CandidateSource) -> WholeBody:
    actions: dict[str, list[Row]] = {name: [] for name in _ACTIONS}
    for row in rows:
        action = " ".join((row.text("action") or "").lower().replace("_", " ").split())
        targets = {"point": row.point(), "mask": row.path("mask"), "region": row.integers("region")}
        given = [name for name, target in targets.items() if target is not None]
        if not (action or given):
            continue
        if action not in actions:
            raise row.error(f"action is {action!r}. Choose from: {', '.join(actions)}.")
        allowed, wanted = _ACTIONS[action]
        if len(given) != bool(allowed) or not {*given} <= {*allowed}:
            raise row.error(f"the action {action} takes {wanted}. A point is x, y and z.")
        actions[action].append(row)
    removed = actions["remove"]
    return WholeBody(
        remove=tuple(sorted({n for row in removed for n in row.integers("region") or ()})),
        remove_at=tuple(point for row in removed if (point := row.point())),
        remove_masks=_masks(removed),
        organs=_contour_names(rows),
        add_at=tuple(point for row in actions["add"] if (point := row.point())),
        liver=common_value(actions["liver"], lambda row, _: row.point(), "the liver point"),
        aorta=common_value(actions["aorta"], lambda row, _: row.point(), "the aorta point"),
        no_liver=bool(actions["no liver"]),
        organ_masks=_masks(actions["label"]),
        remove_organs=bool(actions["remove organs"]),
        reviewed=bool(common_value(rows, Row.flag, "reviewed")),
        preselection=common_value(rows, _key, "preselection"),
        sources=(source,),
        proposal_mask=common_value(actions["proposals"], Row.path, "mask"),
    )


def _masks(rows: Sequence[Row]) -> tuple[Location, ...]:
    return tuple(dict.fromkeys(mask for row in rows if (mask := row.path("mask"))))


def _key(row: Row, column: str) -> str | None:
    if (text := row.text(column)) and not is_key(text):
        raise row.error(
            f"{column} is {text!r}. Copy this scan's eight-letter code from the column "
            "preselection of totals.csv."
        )
    return text and text.lower()
