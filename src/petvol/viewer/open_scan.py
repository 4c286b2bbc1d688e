"""A scan that is open in the viewer: its session, its pictures, and the replies to the page."""

from collections.abc import Sequence
from functools import cached_property

from petvol import io
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.protocol import WholeBody
from petvol.lesions.record import LesionRecord
from petvol.viewer.actions import Actions
from petvol.viewer.ct_slices import CtSlices
from petvol.viewer.listing import changed_voxel, describe_scan, describe_work
from petvol.viewer.session import Session
from petvol.viewer.views import Json, Views


class OpenScan:
    def __init__(self, session: Session) -> None:
        self.session, self.views = session, Views(session.image)
        self._ct = session.ct and CtSlices(session.ct)
        asked = session.request.lesions
        organ_masks = asked.organ_masks if isinstance(asked, WholeBody) else ()
        self._actions = Actions(session.image.grid, organ_masks)

    @cached_property
    def description(self) -> Json:
        return describe_scan(self.session, self.views) | {"cts": self.with_ct}

    def work(self, since: LesionSet | None = None) -> Json:
        with self.session.locked():
            return describe_work(self.session, self.views, since)

    def display(self, which: str | None) -> tuple[Views, Sequence[LesionRecord]]:
        """The image that a pane asks for, and its contours."""
        views = self._unharmonised if which == "unharmonised" else self.views
        return views, self.session.lesions.records

    @cached_property
    def _unharmonised(self) -> Views:
        request = self.session.request
        reading = request.reading | {"scanner": None, "force_scanner": None}
        return Views(io.read(request.scan, **reading))

    @property
    def with_ct(self) -> list[str]:
        """Which of "scan" and "baseline" have a CT."""
        return ["scan"] if self._ct else []

    def ct_slice(self, which: str | None, axis: int, index: int) -> Json:
        """The CT that a pane asks for. It is empty if there is none."""
        return self._ct.slice(self.views.upright.grid, axis, index) if self._ct else {}

    def act(self, message: Json) -> Json:
        with self.session.locked(message.get("revision")):
            before = self.session.lesions
            instructions = self._handle(message)
            return self.work(before) | instructions

    def _handle(self, message: Json) -> Json:
        """Carry out a message, and return where the page should move its cursor or selection."""
        session, before = self.session, self.session.lesions
        if (action := message.get("action")) in ("undo", "redo"):
            session.undo_or_redo(forward=action == "redo")
        elif action == "open earlier work":
            session.open_earlier_work()
        else:
            after, selected = self._actions.apply(before, message)
            session.change(lambda _: after)
            return {"select": selected}
        return {"cursor": changed_voxel(before, session.lesions, self.views)}
