"""A simulated reader, who sends the page's messages without a browser."""

from pathlib import Path

import numpy as np
import patient

from petvol import pipeline
from petvol.report.upright import Upright
from petvol.viewer import Session
from petvol.viewer.actions import Actions


def voxel(point, right=0, back=0, grid=patient.GRID):
    """A point's upright voxel, as the page sends it, moved right and back by whole voxels."""
    return (np.rint(Upright(grid).grid.to_index(point)) + np.array([0, back, right])).tolist()


def opened(out, image=None):
    request = pipeline.Request(Path("scan.nii"), pipeline.Clicks(()))
    return Session(request, image or patient.image(), None, out)


class Reader:
    def __init__(self, session):
        self.session, self.actions, self.selected = session, Actions(session.image.grid), None

    def voxel(self, point, right=0, back=0):
        return voxel(point, right, back, self.session.image.grid)

    def do(self, action, **message):
        message = {"action": action, "selected": self.selected, "axis": 0} | message
        lesions, pointed = self.actions.apply(self.session.lesions, message)
        self.session.change(lambda _: lesions)
        self.selected = pointed or message["selected"]
        return self.session.result

    def click(self, point, method="t42"):
        self.do("outline", voxel=self.voxel(point), method=method)
        return self.session.lesions[self.selected]
