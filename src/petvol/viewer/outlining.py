"""Steps in which a method draws. A new contour never takes voxels from one that is there."""

from dataclasses import dataclass, replace

import numpy as np

from petvol import methods
from petvol.core import Doubles, Image, Mask, Point, RefusedError
from petvol.core.grid import format_point
from petvol.core.settings import Settings
from petvol.pipeline import Finding
from petvol.pipeline.clicks import draw, measured, without
from petvol.pipeline.contours import GIVEN
from petvol.pipeline.whole_body import hottest
from petvol.viewer.reviewing import remove
from petvol.viewer.sculpting import reshape
from petvol.viewer.work import Entry, Work

_LEAST_NEW_SHARE = 0.2
_BOX_MARGIN_MM = 10.0


@dataclass(frozen=True)
class Outliner:
    image: Image
    settings: Settings

    def click(self, work: Work, at: Point, method: str) -> Work:
        """Outline a new lesion, or select the one that is there, restoring it if it was removed."""
        if entry := work.holding(self.image.grid.voxel_at(at)):
            return remove(work, entry) if entry.removed else work.put(entry)
        return work.put(Entry(self._draw(work, work.next_number, "", at, method, None)))

    def switch(self, work: Work, entry: Entry, method: str) -> Work:
        """Draw a lesion afresh, by another method."""
        finding = self._redraw(work, entry, method)
        overlays = tuple(each for each in entry.overlays if each.method != finding.method)
        return work.put(replace(entry, finding=finding, overlays=overlays))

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
        return work.put(Entry(self._draw(work, work.next_number, "", None, method, box), box))

    def confine(self, work: Work, entry: Entry, box: Mask | None) -> Work:
        """Draw a lesion again inside a box, or without one. A reader's own contour is only cut."""
        entry = replace(entry, box=box, overlays=())
        if not entry.finding.edited and entry.finding.method != GIVEN:
            return self.switch(work, entry, entry.finding.method)
        if box and entry.mask - box:
            entry = reshape(self.image, entry, entry.mask & box)
        return work.put(entry)

    def _block(self, start: Doubles, stop: Doubles) -> Mask:
        window = self.image.grid.clip(start, stop)
        solid = np.ones([span.stop - span.start for span in window], dtype=bool)
        return Mask.from_array(solid, self.image.grid, window)

    def _redraw(self, work: Work, entry: Entry, method: str) -> Finding:
        at: Point | None = entry.finding.at or hottest(self.image, entry.mask)
        if entry.box and at and self.image.grid.voxel_at(at) not in entry.box:
            at = None
        return self._draw(work, entry.number, entry.finding.name, at, method, entry.box)

    def _draw(
        self, work: Work, number: int, name: str, at: Point | None, method: str, box: Mask | None
    ) -> Finding:
        names = [methods.method_name(method)]
        (finding,) = draw(self.image, number, name, at, names, self.settings, box)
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
