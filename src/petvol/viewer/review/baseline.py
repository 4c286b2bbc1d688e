"""The baseline that is shown beside a follow-up, aligned to the follow-up's grid."""

from dataclasses import replace

from petvol.cohort.reads import FollowUp
from petvol.core import Lesion
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import LesionRecord
from petvol.response import CRITERIA, NOT_EVALUABLE, ScanPair
from petvol.viewer.views import Json, Views


class Baseline:
    def __init__(self, pair: ScanPair) -> None:
        self.pair, self.views = pair, Views(pair.aligned_baseline())
        self.records: list[LesionRecord] = []
        self.names: dict[int, str] = {}

    def show(self, lesions: LesionSet) -> None:
        carried = ((record, self.pair.carry(record.mask)) for record in lesions.records)
        self.records = [
            replace(record, lesion=Lesion(mask), box=None, overlays=())
            for record, mask in carried
            if mask
        ]
        self.names = {each.number: lesions.name_of(each) for each in lesions.kept}


def describe_follow_up(
    follow_up: FollowUp, time_point: str | None, baseline: Baseline | None, views: Views
) -> Json:
    """A comparison, for the page. Without a `baseline`, the scans could not be compared."""
    grid, criteria = views.upright.grid, CRITERIA[follow_up["response"]["criteria"]]
    return {
        "time_point": time_point,
        "aligned": baseline is not None,
        "lesions": baseline.names if baseline else {},
        "criteria": criteria.title,
        "categories": [*criteria.categories, NOT_EVALUABLE],
        "response": follow_up["response"],
        "tracks": [
            row
            | {"voxel": grid.voxel_at(at) if not row["after"] and at and grid.covers(at) else None}
            for row, at in ((each, each["at"]) for each in follow_up["tracks"])
        ],
    }
