"""After any run of steps, the set is valid, and is the same saved, undone and exported."""

import tempfile
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from lesion_builders import centred_grid, scan, truth
from reading import Reader, opened

from petvol import Image, PetvolError, RefusedError, Unit, io, pipeline
from petvol.lesions import steps, work_file

LEFT, RIGHT, LONE = (-14, 2, 2), (14, 2, 2), (2, 42, -22)
POINTS = st.sampled_from([LEFT, RIGHT, LONE, (2, 2, 2), (-26, 2, 2), (14, 14, 2), (-40, -40, 30)])
METHODS = st.sampled_from(["t42", "t70", "suv4", "fraction"])
OFFSETS = st.integers(-6, 6)
SEEDED = settings(deadline=None, derandomize=True, database=None, phases=[Phase.generate])


@cache
def image():
    """Two lesions that touch, and one apart."""
    drawn = scan((LEFT, 26, 9), (RIGHT, 26, 7), (LONE, 22, 8), grid=centred_grid(128, (4, 4, 4)))
    return Image(drawn.array, drawn.grid, Unit.SUV_BW)


def voxels(lesions):
    return {
        each.number: (each.name, each.removed, each.mask.window, each.mask.block.tobytes())
        for each in lesions.records
    }


class Reading(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.out = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.session = self.stack.enter_context(opened(self.out, image()))
        self.reader, self.history, self.used = Reader(self.session), [], set()

    def teardown(self):
        self.stack.close()

    def do(self, action, **message):
        self.take(lambda: self.reader.do(action, **message))

    def take(self, step):
        before = self.session.lesions
        with suppress(PetvolError):
            step()
        if self.session.lesions is not before:
            self.history.append(voxels(before))
        new = voxels(self.session.lesions).keys() - voxels(before).keys()
        assert not new & self.used
        self.used |= new

    @rule(
        action=st.sampled_from(["outline", "outline", "include", "exclude", "remove", "merge"]),
        at=POINTS,
        method=METHODS,
    )
    def click(self, action, at, method):
        self.do(action, voxel=self.reader.voxel(at), method=method)

    @rule(
        action=st.sampled_from(["brush", "eraser", "lasso", "scissors", "box", "split"]),
        at=POINTS,
        right=OFFSETS,
        back=OFFSETS,
        ball=st.booleans(),
    )
    def drag(self, action, at, right, back, ball):
        corners = ((-right, -back), (right, -back), (right, back))
        path = [self.reader.voxel(at, *corner) for corner in corners]
        self.do(action, path=path, radius_mm=6, ball=ball, method="t42")

    @rule(action=st.sampled_from(["preselect", "larger", "smaller", "interpolate"]))
    def press(self, action):
        self.do(action)

    @precondition(lambda self: self.session.lesions.records)
    @rule(action=st.sampled_from(["method", "overlay", "unbox", "rename"]), method=METHODS)
    def use_the_list(self, action, method):
        self.do(action, number=self.session.lesions.records[-1].number, method=method, name=method)

    @rule()
    def deselect(self):
        self.reader.selected = None

    @rule(at=POINTS)
    def load(self, at):
        step = partial(steps.load, contours={"CTV": truth(image(), at, 40)})
        self.take(lambda: self.session.change(step))

    @precondition(lambda self: self.history)
    @rule()
    def undo(self):
        self.session.undo_or_redo(forward=False)
        assert voxels(self.session.lesions) == self.history.pop()

    @precondition(lambda self: self.session.lesions.kept and len(self.history) % 6 == 5)
    @rule()
    def export(self):
        folder = self.session.export([], on_ct=False)
        file = max(folder.glob("mask-*"), key=lambda file: file.suffix == ".nrrd")
        found = [mask.array.tobytes() for mask in io.read_masks(file, image()).values()]
        assert sorted(found) == sorted(mask.array.tobytes() for mask in self.session.lesions.masks)

    @invariant()
    def is_valid_and_saved(self):
        lesions = self.session.lesions
        assert all(each.figures.voxels == each.mask.voxels > 0 for each in lesions.records)
        drawn = [each.mask.array for each in lesions.kept if each.method != "given"]
        assert np.sum(drawn, axis=0).max() <= 1
        if self.session.file.exists():
            stored = work_file.load(self.session.file, lesions.delineator)
            assert (voxels(stored), stored.next_number) == (voxels(lesions), lesions.next_number)


Reading.TestCase.settings = settings(SEEDED, max_examples=12, stateful_step_count=25)
TestReading = Reading.TestCase


@settings(SEEDED, max_examples=12)
@given(st.lists(POINTS, min_size=2, max_size=4, unique=True), METHODS)
def test_the_same_clicks_give_the_same_lesions_by_command_and_viewer(points, method):
    request = pipeline.Request(Path(), pipeline.Clicks(tuple(points)), (method,))
    expected = pipeline.analyse(request, image()).layers[0].lesions
    with tempfile.TemporaryDirectory() as out, opened(Path(out), image()) as session:
        reader = Reader(session)
        for at in points:
            held = session.lesions.record_at(image().grid.voxel_at(at))
            reader.selected = held and held.number
            with suppress(RefusedError):
                reader.click(at, method)
    assert list(voxels(session.lesions).values()) == list(voxels(expected).values())


@pytest.fixture
def reader(tmp_path):
    with opened(tmp_path, image()) as session:
        yield Reader(session)


def test_a_click_on_a_contours_rim_by_another_method_selects_it(reader):
    core = reader.click(LONE, "t70")
    reader.click(LEFT)
    rim = (LONE[0] + 12, *LONE[1:])
    assert image().grid.voxel_at(rim) not in core.mask
    assert reader.click(rim, "suv2.5") is core
    assert len(reader.session.lesions.records) == 2


def test_a_box_that_grazes_the_selected_lesion_outlines_its_neighbour(reader):
    left = reader.click(LEFT, "fraction")
    path = [reader.voxel(RIGHT, -5, -4), reader.voxel(RIGHT, 4, 4)]
    first, second = reader.do("box", path=path, method="fraction").records
    assert first.mask.voxels == pytest.approx(left.mask.voxels, rel=0.1)
    assert second.figures.centroid == pytest.approx(RIGHT, abs=3)
