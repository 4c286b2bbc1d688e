"""The index page: a tile for each scan, with those that need a look first."""

from collections.abc import Sequence
from dataclasses import dataclass

from petvol import report
from petvol.cohort.case import Case
from petvol.cohort.digest import Digest
from petvol.cohort.doubts import Concern, Doubt
from petvol.cohort.work import THUMBNAIL


@dataclass(frozen=True, slots=True)
class Tile:
    case: Case
    doubts: list[Doubt]
    totals: list[tuple[str, float, float | None]]
    """Each method, with its volume and peak."""
    caption: str = ""
    unit: str = ""


def tile(case: Case, digest: Digest | None, doubts: Sequence[Doubt]) -> Tile:
    ordered = sorted(doubts, key=lambda doubt: doubt[0])
    if digest is None:
        return Tile(case, ordered, [])
    totals = [total for total in digest["totals"] if total["lesions"] or not total["refused"]]
    count = len({row["lesion"] for row in digest["lesions"] if row["voxels"]})
    name = digest["totals"][0]["name"]
    noun = "region" if name == "candidate volume" else "lesion"
    caption = f"{count} {noun}{'s' * (count != 1)}" + f", {name}" * (name != "total volume")
    figures = [(total["method"], total["volume_ml"], total["peak"]) for total in totals]
    return Tile(case, ordered, figures, caption, digest["unit"])


def index_page(tiles: Sequence[Tile], files: Sequence[str]) -> str:
    def urgency(one: Tile) -> list[int]:
        """By the most pressing concern, then the next; among equals the manifest's order stays."""
        return [*(concern for concern, _ in one.doubts), len(Concern)]

    groups: dict[str, list[Tile]] = {"failed": [], "doubtful": [], "clear": []}
    for one in sorted(tiles, key=urgency):
        worst = urgency(one)[0]
        group = (
            "failed"
            if worst == Concern.FAILED
            else "doubtful"
            if worst < Concern.NOTED
            else "clear"
        )
        groups[group].append(one)
    return report.render(
        "cohort/templates/index.html",
        **groups,
        scans=len(tiles),
        patients=len({one.case.patient for one in tiles}),
        files=files,
        thumbnail=THUMBNAIL,
        Concern=Concern,
    )
