"""The baseline that is shown beside a follow-up, aligned and resampled to the follow-up's grid."""

from dataclasses import replace

from petvol.cohort.manifest.lesion_columns import in_manifest_terms
from petvol.core import Image, Lesion, Point, RefusedError
from petvol.core.motion import moved
from petvol.core.resampling import resample_image
from petvol.lesions import steps
from petvol.lesions.delineator import hottest_point
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import LesionRecord
from petvol.registration.rigid import align
from petvol.response import Comparison
from petvol.response.matching import Matcher
from petvol.viewer.listing import middle_voxel
from petvol.viewer.review.read_session import ReadSession
from petvol.viewer.views import Json, Views


class Baseline:
    def __init__(self, session: ReadSession, follow_up: Image) -> None:
        self._session, image = session, session.image
        alignment = align(image, follow_up)
        self._matcher = Matcher(alignment, follow_up.grid)
        aligned = replace(image, grid=moved(image.grid, alignment.matrix))
        self.views = Views(resample_image(aligned, follow_up.grid), None)
        self.records: list[LesionRecord] = []

    def reload(self) -> None:
        """Load the baseline's lesions again, since the reader may have corrected them."""
        self._session.reload()
        carried = ((r, self._matcher.carried(r.mask)) for r in self._session.lesions.records)
        self.records = [
            replace(record, lesion=Lesion(mask), box=None, overlays=())
            for record, mask in carried
            if mask
        ]

    def labelled(self, later: LesionSet) -> LesionSet:
        trusted = self._matcher.alignment.trusted
        return self._matcher.labelled(self._session.lesions, later) if trusted else later

    def describe(self, later: LesionSet) -> Json:
        lesions = self._session.lesions
        comparison = Comparison(lesions, later, self._matcher)
        tracks = []
        for track, row in zip(comparison.tracks, comparison.track_rows(), strict=True):
            old, new = ([each.number for each in s.lesions] for s in (track.before, track.after))
            place = self._matcher.carried(lesions[old[0]].mask) if old else later[new[0]].mask
            voxel = middle_voxel(self.views.upright.mask(place)) if place else None
            tracks.append(row | {"before": old, "after": new, "voxel": voxel})
        return {
            "time_point": self._session.scan.time_point,
            "lesions": {each.number: lesions.name_of(each) for each in lesions.kept},
            "tracks": tracks,
            "response": (row := comparison.row()) | {"reason": in_manifest_terms(row["reason"])},
        }

    def link(self, later: LesionSet, number: int, choice: object) -> LesionSet:
        """Link a lesion to the baseline. Choosing a baseline lesion's number toggles that link."""
        lesions, origin = self._session.lesions, later[number].origin or ()
        chosen: tuple[Point, ...] | None
        match choice:
            case "aligned" | "new":
                chosen = () if choice == "new" else None
            case "not new":
                chosen = (
                    self._matcher.alignment.to_baseline(
                        hottest_point(later.image, later[number].mask)
                    ),
                )
            case int():
                at = hottest_point(lesions.image, lesions[choice].mask)
                chosen = (
                    tuple(p for p in origin if p != at) or None if at in origin else (*origin, at)
                )
            case _:
                raise RefusedError("Choose a lesion of the baseline from the list.")
        return steps.set_origin(later, number, chosen)
