"""`petvol validate`, mostly with functions whose errors are known."""

import hashlib

import numpy as np
import patient
import pytest
from hypothesis import given
from hypothesis import strategies as st
from patient import BLADDER, NODE, TUMOUR, ball, record, restored, table

from petvol import Estimate, Grid, Image, Lesion, Mask, PetvolError, RefusedError, io
from petvol.evaluation.scans.contour_table import read_contour_table
from petvol.evaluation.scans.contoured import reader_click
from petvol.models.runtime import shipped_model
from petvol.studies import read_scans, robustness, validate

GTV, SMALL, ORGAN = ball(TUMOUR, 17), ball(NODE, 5), ball(BLADDER, 14)


@pytest.fixture(scope="module")
def folder(dicom, tmp_path_factory):
    """One scan, with the same two lesions in each kind of contour file."""
    folder, image = tmp_path_factory.mktemp("Smith^John"), io.read(dicom)
    io.write_image(image, folder / "pet.nii")
    io.write_labels([GTV, SMALL], image.grid, folder / "labels.nii")
    io.write_labels([GTV | SMALL], image.grid, folder / "binary.nrrd")
    io.write_labels([Mask.empty(image.grid)], image.grid, folder / "empty.nii")
    io.write_labels([ball(TUMOUR, 17, patient.CT_GRID)], patient.CT_GRID, folder / "on-ct.nii")
    io.write_seg({"Primary": GTV, "LN 4R": SMALL}, image, folder / "seg.dcm")
    structures = {"GTVp": GTV, "Bladder": ORGAN, "GTVn": SMALL, "CTV primary": ball(TUMOUR, 24)}
    io.write_rtstruct(structures, image, folder / "rs.dcm")
    return folder


@pytest.fixture
def listed(folder, dicom):
    def write(*lines):
        (path := folder / "table.csv").write_text("\n".join(lines).replace("DICOM", str(dicom)))
        return path

    return write


def lesions_of(path, **options):
    (source,) = read_contour_table(path, **options).scans
    scan = source.read()
    assert all(scan.image.grid.voxel_at(each.click) in each.truth.mask for each in scan.subjects)
    return [(each.name, each.truth.mask.voxels) for each in scan.subjects], scan


@pytest.mark.parametrize(
    ("truth", "names"),
    [
        ("labels.nii", {"1", "2"}),
        ("binary.nrrd", {"1.1", "1.2"}),
        ("seg.dcm", {"Primary", "LN 4R"}),
        ("rs.dcm", {"GTVp", "GTVn"}),
    ],
)
def test_every_kind_of_contour_file_gives_the_same_lesions(listed, truth, names):
    lesions, scan = lesions_of(listed("id,scan,truth", f"a,DICOM,{truth}"))
    assert set(dict(lesions)) == names
    assert sorted(dict(lesions).values()) == [SMALL.voxels, GTV.voxels]
    assert not scan.failures
    assert ["Bladder" in note for note in scan.left_out] == [True] * (truth == "rs.dcm")


def test_structures_are_chosen_by_name_or_pattern_and_a_row_overrides_the_option(listed):
    path = listed("id,scan,truth,ROI", "a,DICOM,rs.dcm,", "a,,,bladder; GTVp")
    lesions, scan = lesions_of(path, structures=["*p"])
    assert lesions == [("GTVp", GTV.voxels), ("Bladder", ORGAN.voxels)]
    assert "not graded: GTVn, CTV primary." in scan.left_out[0]


def test_given_clicks_replace_the_automatic_one_and_cost_no_other_lesion(listed):
    path = listed(
        "id,scan,truth,lesion,x,y,z",
        "a,pet.nii,labels.nii,Mass,42,-18,-291",
        "a,pet.nii,labels.nii,Mass,46,-18,-288",
        "a,pet.nii,labels.nii,Lost,-42,-30,-285",
    )
    lesions, scan = lesions_of(path)
    assert [name for name, _ in lesions] == ["Mass", "Mass", "2"]
    assert [each.click for each in scan.subjects[:2]] == [TUMOUR, (46, -18, -288)]
    assert [text[:16] for text in scan.failures] == ["Row 4: The point"]


def test_a_truth_on_another_grid_is_resampled_only_on_request(listed):
    path = listed("id,scan,truth", "a,pet.nii,on-ct.nii")
    assert "another grid" in lesions_of(path)[1].failures[0]
    assert lesions_of(path, resample=True)[0][0][1] == pytest.approx(GTV.voxels, rel=0.1)


def test_the_click_avoids_a_cold_core_and_a_neighbours_spill():
    ring, spill = GTV - ball(TUMOUR, 8), ball(np.add(TUMOUR, (20, 0, 0)), 8)
    noise = np.random.default_rng(0).normal(0, 0.1, GTV.grid.shape)
    image = Image(1 + 7 * ring.array + 30 * spill.array + noise, GTV.grid)
    assert image.grid.voxel_at(reader_click(image, GTV)) in ring - spill


@given(st.permutations(range(3)), st.tuples(*[st.sampled_from([1, -1])] * 3), st.integers(-9, 9))
def test_the_click_depends_on_neither_storage_order_nor_scale(order, signs, power):
    grid = Grid.axial((9, 10, 11), (3, 4, 5))
    image = Image(np.random.default_rng(power + 9).gamma(9, size=grid.shape), grid)
    mask = ball((24, 18, 12), 13, grid)
    turned = restored(Image(image.array * 2.0**power, grid), order, signs)
    inside = restored(Image(mask.array, grid), order, signs).array
    click = reader_click(turned, Mask.from_array(inside, turned.grid))
    assert click == pytest.approx(reader_click(image, mask))


def test_known_errors_by_size(listed, here, tmp_path):
    larger = ball(TUMOUR, 20)

    def mine(image, at):
        if image.grid.voxel_at(at) in SMALL:
            raise RefusedError("Too small.")
        return Lesion(larger, estimate=Estimate(22, 20, 30, 8))

    path = listed("id,patient,scan,truth", "a,P,pet.nii,labels.nii", "b,p,pet.nii,binary.nrrd")
    study = validate(path, [mine], runner=here)
    scores, dice = study.scores()["mine"], 2 * GTV.voxels / (GTV.voxels + larger.voxels)
    assert list(scores) == ["All", "Under 13 mm", "20 to 40 mm"]
    overall, small, large = scores.values()
    assert (overall.lesions, overall.missed, overall.refused) == (4, 2, 2)
    assert (overall.dice, overall.covered_percent) == (pytest.approx(dice / 2), 50)
    assert (small.dice, small.bias_percent, small.missed_percent) == (0, -100, 100)
    assert large.bias_percent == pytest.approx(100 * (larger.voxels / GTV.voxels - 1))
    assert large.width_percent == pytest.approx(1000 / GTV.volume_ml)
    assert {row["patient"] for row in study.rows()} == {"P"}
    assert study.record.weights == ()


def test_bad_rows_cost_only_themselves_and_no_path_is_written(petvol, listed, out):
    path = listed(
        "id,scan,truth,structure,weight_kg",
        "<b>good,DICOM,rs.dcm,,",
        "<b>good,DICOM,Jones.nii,,",
        "<b>good,pet.nii,labels.nii,,",
        "no scan,Jones.nii,labels.nii,,",
        "no truth,pet.nii,,,",
        ",pet.nii,labels.nii,,",
        "empty,pet.nii,empty.nii,,",
        "unknown,pet.nii,labels.nii,7,",
        "heavy,DICOM,rs.dcm,,a lot",
        r"windows,C:\Jones\pet.nii,labels.nii,,",
    )
    done = petvol("validate", path, "--out", out, "--jobs", 0, "--json")
    assert (done.status, "Bladder" in done.err) == (1, True)
    assert sorted(row["scan"] for row in table(out / "failures.csv")) == [
        *("<b>good", "<b>good", "empty", "heavy", "no scan", "no truth", "row 7", "unknown"),
        "windows",
    ]
    rows, sha256 = table(out / "lesions.csv"), hashlib.sha256(shipped_model("localiser"))
    assert len(rows) == 2 * 13
    assert (rows[0]["lesion"], rows[0]["method"]) == ("GTVp", "fraction")
    assert float(rows[0]["dice"]) > 0.9
    assert [rows[0]["weights"]] == record(out)["weights"] == [sha256.hexdigest()]
    assert [done.json[0][key] for key in ("method", "size", "lesions")] == ["fraction", "All", 2]
    written = "".join(file.read_text("utf-8") for file in out.iterdir())
    assert not any(name in written for name in ("Smith", "Jones", "Müller"))
    page = (out / "report.html").read_text("utf-8")
    assert (page.count("Axial slice"), "<b>good" in page) == (2, False)


def test_methods_that_need_suv_are_skipped_by_default_in_another_unit(folder, listed, here):
    io.write_image(Image(patient.image().array, patient.GRID, "counts"), folder / "counts.nii")
    study = validate(listed("scan,truth,label", "counts.nii,labels.nii,1"), runner=here)
    assert (len(study.methods), "suv4" in study.methods) == (9, False)
    assert not any(trial.fault for trial in study.trials)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["id,scan", "a,pet.nii"], "no column truth"),
        (["id,scan,truth,strucutre", "a,pet.nii,labels.nii,1"], "'strucutre'"),
        (["id,scan,truth", "a,pet.nii,"], "row 2: truth is empty"),
        (["id,scan,truth", "a,pet.nii,empty.nii"], "holds no voxel"),
    ],
)
def test_a_table_that_gives_no_lesion_is_refused(listed, here, lines, message):
    with pytest.raises(PetvolError, match=message):
        validate(listed(*lines), runner=here)


def test_the_robustness_study_counts_small_tumours_and_does_not_call_them_spheres(
    folder, listed, here, tmp_path
):
    cold = ball(np.add(TUMOUR, (0, 26, 0)), 5)
    image = patient.image()
    io.write_image(Image(image.array * ~cold.array, image.grid), folder / "three.nii")
    tumours = [GTV, SMALL, ORGAN, cold]  # by their sizes alone, they could be NEMA spheres
    io.write_labels(tumours, image.grid, folder / "four.nii")
    study = robustness(read_scans(listed("scan,truth", "three.nii,four.nii")), ["t50"], runner=here)
    assert study.overall_table("region")[0]["Failures"] == "0 of 3"
    assert list(study.errors("click", "diameter_mm")["t50"]) == ["20 to 40 mm", "Under 13 mm"]
    assert study.record.left_out == ("1: 4 is colder than its background, and is left out.",)
    study.write(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Each lesion in its own region" in page
    assert not any(text in page for text in ("Each sphere", "spheres from 13", "Published"))
