"""The renderer: sides, proportions, outlines and projections."""

import base64
import io
import re
from itertools import permutations, product
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from patient import marked, restored
from PIL import Image as Bitmap

from petvol import Grid, Image, Mask, report
from petvol.core.formatting import format_value
from petvol.report import projection
from petvol.report.panels import axial_mip_svg
from petvol.report.pictures import edge_path, png
from petvol.report.projection import Projection, Projector

SVG = "{http://www.w3.org/2000/svg}"
ORDERS = list(product(permutations(range(3)), product((1, -1), repeat=3)))


def seen(svg):
    """The letters, the left, top, right and bottom of what is black, and the middle of the rest."""
    root = ElementTree.fromstring(svg)
    picture = root.find(f"{SVG}image")
    content = base64.b64decode(picture.get("href").partition(",")[2])
    pixels = np.asarray(Bitmap.open(io.BytesIO(content)).convert("L"))
    a, _, _, d, e, f = map(float, picture.get("transform")[7:-1].split())
    corner = np.array([float(picture.get("x")), float(picture.get("y"))])
    black = np.argwhere(pixels == 0)[:, ::-1] + corner
    box = np.array([black.min(axis=0), black.max(axis=0) + 1]) * (a, d) + (e, f)
    middle = (corner + np.array(pixels.shape[::-1]) / 2) * (a, d) + (e, f)
    letters = "".join(text.text for text in root.findall(f"{SVG}g/{SVG}text")[:4])
    return letters, box, middle


@pytest.mark.parametrize(("order", "signs"), ORDERS)
def test_a_marker_is_square_and_on_its_side_whatever_the_order_of_the_axes(order, signs):
    image = restored(marked(), order, signs)
    mask = Mask.from_array(image.array > 5, image.grid)
    centre = tuple(mask.points.mean(axis=0))
    pictures = [report.slice_svg(image, [], plane, centre) for plane in report.PLANES]
    pictures += [report.mip_svg(image, [], angle) for angle in (0, 90)]
    for svg in (*pictures, axial_mip_svg(image, [report.Outline(mask)])):
        (left, right, top, _), box, middle = seen(svg)
        x, y = box.mean(axis=0) - middle
        assert {right if x > 0 else left, top if y < 0 else "below"} < {"L", "A", "S"}
        assert box[1, 0] - box[0, 0] == pytest.approx(box[1, 1] - box[0, 1], rel=1e-3)
    outlined = report.slice_svg(image, [report.Outline(mask)], "coronal", centre)
    assert 'd="M22 1h6M22 3h6M22 1v2M28 1v2"' in outlined


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)))
def test_filling_an_outline_gives_its_pixels_back(inside):
    crossings = np.zeros((inside.shape[0], inside.shape[1] + 1), dtype=int)
    for x, y, length in re.findall(r"M(\d+) (\d+)v(\d+)", edge_path(inside, 5, 7)):
        crossings[int(y) - 5 : int(y) - 5 + int(length), int(x) - 7] += 1
    assert (crossings.cumsum(axis=1)[:, :-1] % 2 == inside).all()


def test_colour_maps_run_from_the_bottom_of_the_window_to_its_top():
    def colours(name):
        bitmap = Bitmap.open(io.BytesIO(png(np.float32([[-5, 1, 2, 4, 3e38]]), 1, 4, name)))
        return np.asarray(bitmap.convert("RGB"))[0].tolist()

    white, black = [255] * 3, [0] * 3
    assert colours("inverse") == [white, white, [170] * 3, black, black]
    assert colours("hot") == [black, black, [255, 0, 0], white, white]


@pytest.mark.parametrize("most_voxels", [10**6, 200])
@pytest.mark.parametrize("angle", [0, 25, 45, 90, 160, 180, 235, 270, 310])
def test_each_pixel_of_a_projection_leads_back_to_its_voxel(angle, most_voxels, monkeypatch):
    monkeypatch.setattr(projection, "_MAX_VOXELS", most_voxels)
    array = np.random.default_rng(angle).random((5, 13, 11))
    projector = Projector(Image(array, Grid.axial(array.shape, (3, 2, 4))))
    view = Projection(projector, angle)
    for (row, column), value in np.ndenumerate(view.values):
        voxel = view.voxel_at(row, column)
        assert projector.array[tuple(voxel)] == value
        assert np.ravel(view.pixels(np.array([voxel]))).tolist() == [row, column]
    assert view.values.max() == np.float32(array.max())
    assert view.voxel_at(0, -1) is view.voxel_at(9, 0) is None


@pytest.mark.parametrize("angle", range(0, 360, 40))
def test_a_projection_turns_in_true_proportions(angle):
    view = Projection(Projector(marked()), angle)
    _, columns = view.pixels(np.array([[0, 0, 0], [0, 15, 29]]))
    expected_mm = 58 * np.cos(np.radians(angle)) + 45 * np.sin(np.radians(angle))
    assert (columns[1] - columns[0]) * view.pixel_mm[1] == pytest.approx(expected_mm, abs=1.5)


@pytest.mark.parametrize(
    ("value", "text"),
    [(7.91149, "7.911"), (123456.7, "123457"), (0.0123449, "0.01234"), (-0.0, "0"), (None, "-")],
)
def test_values_have_four_figures_and_no_exponent(value, text):
    assert format_value(value) == text
