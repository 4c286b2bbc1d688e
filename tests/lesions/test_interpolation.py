"""Fill between, against solids that are drawn on every fourth slice."""

import numpy as np
import pytest
from reading import Reader, opened

from petvol import Grid, Image, RefusedError

GRID = Grid.axial((48, 48, 48), (3, 3, 3))
ANGLES = np.linspace(0, 2 * np.pi, 40)


class Drawer(Reader):
    """Draws on the slices along one axis. Places are (slice, row, column) in that view."""

    axis = 0

    def path(self, places):
        return [np.insert(place[1:], self.axis, place[0]).tolist() for place in np.array(places)]

    def loop(self, index, row, column, radius, action="lasso"):
        places = [(index, row + radius * np.cos(a), column + radius * np.sin(a)) for a in ANGLES]
        self.do(action, path=self.path(places), axis=self.axis)

    def brush(self, *places):
        self.do("brush", path=self.path(places), axis=self.axis, radius_mm=6)

    def tube(self, indices, row, column, radius):
        for index in indices:
            self.loop(index, row, column, radius)

    def voxels(self):
        """The lesion, on the page's upright grid and with the view's axis first."""
        return np.moveaxis(self.session.lesions[1].mask.array[::-1], self.axis, 0)

    def fill(self, **message):
        self.do("interpolate", **message)
        return self.voxels()


def image():
    return Image(np.broadcast_to(np.arange(48.0), GRID.shape), GRID)


@pytest.fixture
def drawer(tmp_path):
    with opened(tmp_path, image()) as session:
        yield Drawer(session)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize(
    "dab", [(10, 44, 44), (10, 14, 14), (8, 14, 44), (44, 14, 14), (18, 40, 9)]
)
def test_a_stray_dab_changes_nothing_else(drawer, axis, dab):
    drawer.axis = axis
    drawer.tube(range(4, 17, 4), 14, 14, 9)
    drawer.brush(dab)
    expected = drawer.voxels().copy()
    expected[4:17] |= expected[4]
    assert (drawer.fill() == expected).all()


def test_strokes_in_another_view_neither_pinch_nor_turn_the_fill_after_reopening(tmp_path):
    with opened(tmp_path, image()) as session:
        drawer = Drawer(session)
        drawer.tube((4, 8, 12), 14, 14, 9)
        drawer.axis = 1
        drawer.brush((14, 6, 14), (14, 10, 14))
        drawer.brush((40, 6, 14), (40, 10, 14))
    with opened(tmp_path, image()) as session:
        drawer = Drawer(session)
        drawer.selected = 1
        expected = drawer.voxels().copy()
        expected[4:13, :30] = expected[12, :30]
        assert (drawer.fill() == expected).all()
        with pytest.raises(RefusedError, match="no gap to fill"):
            drawer.fill()


def test_separate_parts_stay_separate_and_a_wide_gap_waits_for_a_second_fill(drawer):
    drawer.tube((2, 6, 10, 36, 40), 12, 12, 7)
    drawer.tube((4, 8, 12), 12, 30, 7)
    filled = drawer.fill()
    assert [*np.flatnonzero(filled[:, 12, 12])] == [*range(2, 11), *range(36, 41)]
    assert [*np.flatnonzero(filled[:, 12, 30])] == [*range(4, 13)]
    assert not filled[:, :, 20:23].any()
    assert drawer.fill()[2:41, 12, 12].all()


def test_a_branch_and_a_traced_neck_are_followed(drawer):
    for index, column, radius in ((4, 24, 12), (8, 24, 3), (12, 24, 12), (18, 15, 5), (18, 33, 5)):
        drawer.loop(index, 24, column, radius)
    filled = drawer.fill()
    areas = filled.sum(axis=(1, 2))
    assert (np.diff(areas[4:9]) < 0).all()
    assert filled[12:19, 24, [15, 33]].all()
    assert not filled[17, 24, 24]


def test_a_thin_ring_that_widens_stays_a_ring(drawer):
    for index, radius in ((4, 8), (10, 17)):
        drawer.loop(index, 24, 24, radius)
        drawer.loop(index, 24, 24, radius - 3, "scissors")
    assert drawer.fill()[7].sum() == pytest.approx(np.pi * (12.5**2 - 9.5**2), rel=0.1)


def test_erased_slices_are_filled_again_and_above_is_kept_to(drawer):
    drawer.tube((4, 12), 24, 24, 9)
    whole = drawer.fill().copy()
    for index in (7, 8):
        drawer.loop(index, 24, 24, 12, "scissors")
    assert (drawer.fill() == whole).all()
    drawer.session.undo_or_redo(forward=False)
    with pytest.raises(RefusedError, match="No voxel between the slices reaches 40"):
        drawer.fill(above=40)
    whole[7:9, :, :24] = False
    assert (drawer.fill(above=24) == whole).all()
