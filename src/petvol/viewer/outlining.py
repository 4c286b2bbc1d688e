"""Steps in which a method draws. A new contour never takes voxels from one that is there."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from petvol import methods
from petvol.core import Doubles, Image, Mask, PetvolError, Point, RefusedError
from petvol.core.grid import format_point
from petvol.core.settings import Settings
from petvol.methods.alternatives import differ
from petvol.pipeline import Corrections, Finding
from petvol.pipeline.clicks import draw, measured, without
from petvol.pipeline.contours import GIVEN
from petvol.pipeline.whole_body import hottest
from petvol.viewer.reviewing import remove
from petvol.viewer.sculpting import reshape
from petvol.viewer.work import Entry, Work

_LEAST_NEW_SHARE = 0.2
_BOX_MARGIN_MM = 10.0
_SAME_POINT_MM = 8.0
_LIKELY = 0.2


@dataclass(frozen=True)
class Outliner:
    image: Image
    settings: Settings

    def click(self, work: Work, at: Point, method: str) -> Work:
        """Outline a new lesion, or select the one that is there, restoring it if it was removed."""
        if entry := work.holding(self.image.grid.voxel_at(at)):
            return remove(work, entry) if entry.removed else work.put(entry)
        return work.put(Entry(self._draw(work, work.next_number, "", at, method)))

    def switch(self, work: Work, entry: Entry, method: str) -> Work:
        """Draw a lesion afresh, by another method."""
        finding = self._redraw(work, entry, method)
        overlays = tuple(each for each in entry.overlays if each.method != finding.method)
        return work.put(replace(entry, finding=finding, overlays=overlays))

    def correct(self, work: Work, entry: Entry | None, at: Point, *, include: bool) -> Work:
        """Draw a lesion again with a point in or out. Of two at one place, the newer wins."""
        entry, voxel_at = _by_method(work, entry), self.image.grid.voxel_at
        voxel, finding, told = voxel_at(at), entry.finding, entry.finding.corrections
        if (voxel in entry.mask) == include:
            raise RefusedError(
                f"This point is {'in' if include else 'outside'} {work.name_of(entry)} already. "
                f"Click in the middle of what it should {'gain' if include else 'lose'}."
            )
        if include and (other := work.holding(voxel)):
            remedy = "Restore it, and merge the two" if other.removed else "Merge the two"
            raise RefusedError(f"This point is in {work.name_of(other)}. {remedy}.")
        inside, outside = (
            tuple(point for point in points if math.dist(point, at) > _SAME_POINT_MM)
            for points in (told.include, told.exclude)
        )
        told = replace(
            told, include=inside + (at,) * include, exclude=outside + (at,) * (not include)
        )
        if chosen_ml := told.about_ml:  # keep to the reader's choice, among what is still likely
            target = methods.Target(self.image, finding.at, entry.box, **vars(told))
            likely = [c.outline.volume_ml for c in target.candidates if c.likelihood >= _LIKELY]
            nearest = min(likely, key=lambda ml: abs(math.log(ml / chosen_ml)), default=None)
            told = replace(told, about_ml=nearest)
        return self._corrected(work, entry, replace(finding, corrections=told))

    def resize(self, work: Work, entry: Entry | None, *, larger: bool) -> Work:
        """Step to the most likely larger, or smaller, lesion that the click could mean."""
        entry = _by_method(work, entry)
        finding = entry.finding
        target = methods.Target(self.image, finding.at, entry.box, **vars(finding.corrections))
        now_ml = target.chosen.outline.volume_ml if target.chosen else 0
        volumes = (candidate.outline.volume_ml for candidate in target.candidates)
        for ml in (ml for ml in volumes if (ml > now_ml if larger else ml < now_ml)):
            told = replace(finding.corrections, about_ml=ml)
            with suppress(PetvolError):
                stepped = self._corrected(work, entry, replace(finding, corrections=told))
                if differ(stepped.get(entry.number).mask, entry.mask):
                    return stepped
        raise RefusedError(
            "No larger outline is likely here. Shift+click what it should gain, or draw a box."
            if larger
            else "No smaller outline is likely here. Ctrl+click what it should lose, or draw a box."
        )

    def _corrected(self, work: Work, entry: Entry, finding: Finding) -> Work:
        """The overlays follow, so that they still show the same lesion."""
        methods_shown, entry = entry.overlays, replace(entry, finding=finding, overlays=())
        work = self.switch(work, entry, finding.method)
        for overlay in methods_shown:
            with suppress(RefusedError):
                work = self.overlay(work, work.get(entry.number), overlay.method)
        return work

    def overlay(self, work: Work, entry: Entry, method: str) -> Work:
        """Show another method's contour beside a lesion's, or stop showing it."""
        others = tuple(each for each in entry.overlays if each.method != method)
        if len(others) == len(entry.overlays):
            others += (self._redraw(work, entry, method),)
        return work.put(replace(entry, overlays=others))

    def box(
        self, work: Work, entry: Entry | None, corners: Doubles, axis: int, method: str
    ) -> Work:
        """Confine `entry` to a rectangle drawn across `axis`; away from it, outline a new lesion.

        The box is as deep as the lesion's last box, or else as the lesion with a margin.
        """
        grid = self.image.grid
        start, stop = np.rint(corners.min(axis=0)), np.rint(corners.max(axis=0)) + 1
        if entry and entry.mask & self._block(start, stop):
            depth = entry.box.window if entry.box else grid.pad(entry.mask.window, _BOX_MARGIN_MM)
            start[axis], stop[axis] = depth[axis].start, depth[axis].stop
            return self.confine(work, entry, self._block(start, stop))
        side_mm = np.delete((stop - start) * grid.spacing_mm, axis).mean()
        reach = round(side_mm / 2 / grid.spacing_mm[axis])
        start[axis], stop[axis] = start[axis] - reach, stop[axis] + reach
        box = self._block(start, stop)
        if not methods.Target(self.image, within=box).tissue:
            raise RefusedError(
                "No lesion stands out in this box. Draw it round the lesion, or use the brush."
            )
        return work.put(Entry(self._draw(work, work.next_number, "", None, method, box), box))

    def confine(self, work: Work, entry: Entry, box: Mask | None) -> Work:
        """Draw a lesion again inside a box, or without one. A reader's own contour is only cut."""
        told, voxel_at = entry.finding.corrections, self.image.grid.voxel_at
        if box:  # it says anew what is meant
            kept = tuple(point for point in told.include if voxel_at(point) in box)
            told = replace(told, include=kept, about_ml=None)
        finding = replace(entry.finding, corrections=told)
        entry = replace(entry, finding=finding, box=box, overlays=())
        if not _by_hand(entry):
            return self.switch(work, entry, entry.finding.method)
        if box and entry.mask - box:
            entry = reshape(self.image, entry, entry.mask & box)
        return work.put(entry)

    def _block(self, start: Doubles, stop: Doubles) -> Mask:
        window = self.image.grid.clip(start, stop)
        solid = np.ones([span.stop - span.start for span in window], dtype=bool)
        return Mask.from_array(solid, self.image.grid, window)

    def _redraw(self, work: Work, entry: Entry, method: str) -> Finding:
        """The same lesion: from the same points, or else the one most like the reader's contour."""
        at, told = entry.finding.at, entry.finding.corrections
        if entry.box and at and self.image.grid.voxel_at(at) not in entry.box:
            at = None
        if _by_hand(entry) or not (at or entry.box):
            told = replace(told, about_ml=entry.mask.volume_ml)
        if not (at or entry.box):
            at = hottest(self.image, entry.mask)
        return self._draw(work, entry.number, entry.finding.name, at, method, entry.box, told)

    def _draw(
        self,
        work: Work,
        number: int,
        name: str,
        at: Point | None,
        method: str,
        box: Mask | None = None,
        corrections: Corrections | None = None,
    ) -> Finding:
        names = [methods.method_name(method)]
        (finding,) = draw(self.image, number, name, at, names, self.settings, box, corrections)
        if not finding.mask:
            raise RefusedError(
                finding.refusal or f"{method} finds nothing in the box. Choose another method."
            )
        lesion = finding.lesion
        own = next(
            (e.mask for e in work.entries if e.number == number), Mask.empty(self.image.grid)
        )
        for other in work.entries:
            if taken := (lesion.mask & other.mask) - own:  # loaded contours may share voxels
                neighbour = work.name_of(other)
                lesion = without(lesion, taken, f"Voxels of {neighbour} were left out.")
                if lesion.mask.voxels < _LEAST_NEW_SHARE * finding.mask.voxels:
                    raise RefusedError(
                        f"This uptake is outlined already, as {neighbour}. "
                        "Extend that with the brush, or draw a box round the part that you mean."
                    )
        if box:
            corners = format_point(box.grid.crop(box.window).corners[[0, -1]])
            lesion = replace(lesion, details={**lesion.details, "box": corners})
        return measured(self.image, replace(finding, lesion=lesion))


def _by_hand(entry: Entry) -> bool:
    return entry.finding.edited or entry.finding.method == GIVEN


def _by_method(work: Work, entry: Entry | None) -> Entry:
    """A method draws afresh, so it must not do so unasked over a reader's own contour."""
    if entry is None:
        raise RefusedError("No lesion is selected. Click one first.")
    if _by_hand(entry):
        raise RefusedError(
            f"{work.name_of(entry)} is your own contour, and this would draw it afresh. "
            "Use the brush or the eraser, or first choose a method for it in the list."
        )
    return entry
