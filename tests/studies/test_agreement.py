import csv
import json
import re
import weakref

import numpy as np
import pytest
import SimpleITK as sitk

import petvol
from petvol import Grid, Image, Mask, PetvolError, io, studies
from petvol.cli import main
from petvol.studies import Read, agreement
from petvol.studies.readers.reliability import reliability

GRID = Grid.axial((12, 12, 40), (5, 5, 4))  # 10 voxels a mL


def bar(start, stop):
    """Of 1 mL for each column."""
    return Mask.from_array(np.ones((2, 5, stop - start)), GRID, np.s_[4:6, 3:8, start:stop])


def scan(scale=1.0, unit="SUVbw"):
    """Each voxel's value is its column's number, plus one."""
    return Image(scale * np.broadcast_to(np.arange(1, 41), GRID.shape), GRID, unit)


def reads(name, image=None, visit=(None, None), **drawn):
    patient, time_point = visit
    return [
        Read(name, patient or name, time_point, reader, masks, image or scan())
        for reader, spans in drawn.items()
        for masks in [{f"{reader} {n}": bar(*span) for n, span in enumerate(spans)}]
    ]


def row(study, comparison, level, figure):
    key = (comparison, level, figure)
    (found,) = (r for r in study.summary() if (r["comparison"], r["level"], r["figure"]) == key)
    return found


def table(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_lesions_match_by_overlap_whatever_their_names_and_order():
    split, grazing, extra = [(0, 3), (4, 8)], [(10, 15), (15, 20)], [(30, 32)]
    own = reads("a", ann=[(0, 8), (10, 14), (14, 20)], bo=[*extra, *grazing, *split])
    study = agreement(own)
    found = {(r["lesion"], r["reader"]): r for r in study.reads()}
    assert {key: (r["names"], round(r["volume_ml"])) for key, r in found.items()} == {
        (None, "ann"): ("", 18),
        (None, "bo"): ("", 19),
        ("1", "bo"): ("bo 0", 2),
        ("2", "ann"): ("ann 2", 6),
        ("2", "bo"): ("bo 2", 5),
        ("3", "ann"): ("ann 1", 4),
        ("3", "bo"): ("bo 1", 5),
        ("4", "ann"): ("ann 0", 8),
        ("4", "bo"): ("bo 3 + bo 4", 7),
    }
    total, lesions = study.pairs()
    assert total["dice_mean"] == pytest.approx(2 * 17 / 37)
    assert (lesions["both"], lesions["only_first"], lesions["only_second"]) == (3, 0, 1)
    assert lesions["dice_mean"] == pytest.approx(np.mean([10 / 11, 8 / 9, 14 / 15]))
    assert "only some readers drew it: 1" in row(study, "bo against ann", "lesion", "tlg")["notes"]
    assert agreement(own[::-1]).reads() == study.reads()


def test_a_total_is_the_figures_of_all_voxels_once():
    study = agreement(reads("a", ann=[(0, 6), (4, 8), (20, 22)], bo=[]))
    whole = vars(petvol.measure(scan(), bar(0, 8) | bar(20, 22)))
    ann, bo = (r for r in study.reads() if not r["lesion"])
    figures = ("volume_ml", "max", "mean", "peak", "tlg")
    assert [ann[name] for name in figures] == pytest.approx([whole[name] for name in figures])
    assert [bo[name] for name in figures] == [0, None, None, None, 0]


def test_dice_and_the_consensus_are_simpleitks(tmp_path):
    rng, blocks = np.random.default_rng(0), {}
    for reader in ("ann", "bo", "cy"):
        blocks[reader] = np.pad(rng.random((6, 6, 10)) < 0.6, ((3, 3), (3, 3), (5, 25)))
    image = scan()
    agreement(
        Read("../a", "a", None, reader, {"x": Mask.from_array(block, GRID)}, image)
        for reader, block in blocks.items()
    ).write(tmp_path / "out")
    theirs = {name: sitk.GetImageFromArray(block.astype("u1")) for name, block in blocks.items()}
    for found in table(tmp_path / "out" / "dice.csv"):
        overlap = sitk.LabelOverlapMeasuresImageFilter()
        overlap.Execute(theirs[found["first"]], theirs[found["second"]])
        assert float(found["dice"]) == pytest.approx(overlap.GetDiceCoefficient())
    (lesion,) = table(tmp_path / "out" / "consensus.csv")
    assert lesion["file"] == "consensus/%2E.%2Fa.nii.gz"
    written = petvol.read_masks(tmp_path / "out" / lesion["file"], image)[lesion["label"]]
    voted = sitk.GetArrayFromImage(sitk.LabelVoting(list(theirs.values())))
    assert np.array_equal(written, voted)
    assert float(lesion["volume_ml"]) == pytest.approx(voted.sum() / 10)


def test_missing_reads_and_empty_ones_are_counted_and_told_apart(tmp_path):
    study = agreement(
        [
            *reads("a", ann=[(0, 4)], bo=[(0, 5)], cy=[(0, 4)]),
            *reads("b", ann=[(0, 9)], bo=[(0, 8)], cy=[]),
            *reads("c", ann=[(0, 20)], bo=[(0, 23)]),
            *reads("d", ann=[], bo=[]),
            *reads("e", ann=[(0, 2)], **{"=<b>": [(0, 2)]}),
        ]
    )
    volume, hottest = (row(study, "bo against ann", "total", f) for f in ("volume_ml", "max"))
    expected = reliability(np.array([[4.0, 5], [9, 8], [20, 23], [0, 0]]))
    assert (volume["subjects"], volume["log_subjects"], volume["left_out"]) == (4, 3, 1)
    assert (volume["icc"], volume["bias"]) == pytest.approx((expected.icc, 0.75))
    assert "read is missing: 1" in volume["notes"]
    assert (hottest["subjects"], hottest["bias"]) == (3, pytest.approx(1))
    assert "has no lesion: 1" in hottest["notes"]
    everyone = row(study, "All readers", "total", "volume_ml")
    assert (everyone["icc"], "need 3 subjects" in everyone["notes"]) == (None, True)
    pair = next(r for r in study.pairs() if (r["first"], r["second"]) == ("ann", "cy"))
    assert (pair["both"], pair["only_first"], pair["dice_mean"]) == (1, 1, 0.5)

    study.write(tmp_path)
    assert not petvol.read_masks(tmp_path / "consensus" / "d.nii.gz")["1"]
    page = re.sub(r'src="[^"]*"', "", (tmp_path / "report.html").read_text("utf-8"))
    assert "=<b>" not in page
    for text in (page, *(file.read_text("utf-8") for file in tmp_path.glob("*.csv"))):
        assert not re.search(r"\b(nan|inf|None)\b|(^|,)=", text)
    with pytest.raises(PetvolError, match="overwrite"):
        study.write(tmp_path)


def test_uptake_is_compared_in_one_kind_of_suv():
    units = ("SUVbw", "SUVbw", "SUVbw", "SUVlbm", "Bq/mL")
    study = agreement(
        read
        for n, unit in enumerate(units, 2)
        for read in reads(str(n), scan(unit=unit), ann=[(0, n)], bo=[(0, n + 1)])
    )
    volume, tlg = (row(study, "bo against ann", "total", f) for f in ("volume_ml", "tlg"))
    assert (volume["subjects"], tlg["subjects"], tlg["unit"]) == (5, 3, "SUVbw x mL")
    assert "not in SUVbw: 2" in tlg["notes"]


def visits():
    for patient, scale in (("p", 1.1), ("q", 0.9), ("r", 1.2), ("s", None)):
        yield from reads(f"{patient}3", scan(0.1), (patient, "week 9"), ann=[(0, 1)])
        if scale:
            yield from reads(f"{patient}2", scan(scale), (patient, "Day 3"), ann=[(0, 4)])
        yield from reads(f"{patient}1", scan(), (patient, "day 1"), ann=[(0, 4)])


def test_only_the_named_time_points_are_test_and_retest():
    study = agreement(visits(), retest=("day 1", "day 3"))
    hottest = row(study, "Retest against test, by ann", "total", "max")
    assert (hottest["subjects"], hottest["left_out"]) == (3, 1)
    assert hottest["bias_percent"] == pytest.approx(100 * np.cbrt(1.1 * 0.9 * 1.2) - 100, 1e-5)
    assert {r["level"] for r in study.summary()} == {"total"}


def test_no_more_than_two_scans_are_in_memory():
    images = []

    def lazily():
        for n in range(5):
            assert sum(image() is not None for image in images) <= 1
            images.append(weakref.ref(image := scan()))
            yield from reads(str(n), image, ann=[(0, 4)], bo=[(0, 5)])
            del image

    study = agreement(lazily())
    assert (len(study.scans), any(image() for image in images)) == (5, False)


ELSEWHERE = Mask.empty(Grid.axial(GRID.shape, (1, 1, 1)))
TWICE = [*reads("a", None, ("p", "1"), ann=[]), *reads("b", None, ("p", "1"), ann=[])]


@pytest.mark.parametrize(
    ("given", "retest", "message"),
    [
        ([], None, "no signed read"),
        (reads("a", ann=[]), None, "Only ann"),
        (reads("a", ann=[]) * 2, None, "one read by each"),
        ([*TWICE, *reads("a", bo=[])], None, "not consecutive"),
        ([Read("a", "a", None, "ann", {"x": ELSEWHERE}, scan())], None, "another grid"),
        (TWICE, ("1", "2"), "No scan has the time point '2'. They have: 1"),
        (TWICE, ("1", "1"), "two time points"),
        ([*TWICE, *reads("c", None, ("p", "2"), ann=[])], ("1", "2"), "scans a, b at '1'"),
    ],
)
def test_what_cannot_be_compared_is_refused(given, retest, message):
    with pytest.raises(PetvolError, match=message):
        agreement(given, retest=retest)


@pytest.fixture
def rescans(cubes, tmp_path):
    """Three patients, whose retests are 10, 20 and 30% hotter, and list lesions in reverse."""
    image, lines = cubes[0], ["ID;Subject;Visit;Scan;Lesion;X;Y;Z"]
    lesions = ["large;39;39;39", "small;120;42;42"]
    for n in (1, 2, 3):
        for visit, scale, order in (("test", n, 1), ("retest", n * (1 + n / 10), -1)):
            name = f"{visit}{n}"
            io.write_image(
                Image(scale * image.array, image.grid, "SUVbw"), tmp_path / f"{name}.nii"
            )
            lines += [f"{name};00{n};{visit};{name}.nii;{each}" for each in lesions[::order]]
    (tmp_path / "scans.csv").write_text("\n".join(lines))
    return tmp_path / "scans.csv"


def test_a_table_gives_observers_and_retests(rescans, cubes, tmp_path, capsys):
    image, (large, small) = cubes
    for n in (1, 2, 3):
        io.write_labels([large, small], image.grid, tmp_path / "ann" / f"test{n}.nii.gz")
    io.write_labels([small, large], image.grid, tmp_path / "bo" / "test1.nii.gz")
    io.write_labels([large], image.grid, tmp_path / "bo" / "test2.nii.gz")
    people = ["--observer", tmp_path / "ann", "--observer", tmp_path / "bo"]
    options = ["--method", "t50", "--runs", "2", "--jobs", "0", "--retest", "test", "retest"]
    command = ["study", "repeatability", rescans, *people, *options, "--out", tmp_path / "out"]
    assert main(list(map(str, command))) == 1  # for the masks that are missing
    assert "Retest against test, by t50" in capsys.readouterr().out

    rows = table(tmp_path / "out" / "agreement.csv")
    found = {(r["level"], r["figure"]): r for r in rows if r["comparison"].endswith("t50")}
    assert (found["total", "max"]["subjects"], found["lesion", "max"]["subjects"]) == ("3", "6")
    hotter = 100 * np.cbrt(1.1 * 1.2 * 1.3) - 100
    assert float(found["lesion", "tlg"]["bias_percent"]) == pytest.approx(hotter, 1e-5)
    assert found["lesion", "volume_ml"]["wcv_percent"] == "0"
    lesions = table(tmp_path / "out" / "pairs.csv")[1]
    assert (lesions["both"], lesions["only_first"], lesions["dice_mean"]) == ("3", "1", "1")
    written = json.loads((tmp_path / "out" / "result.json").read_text("utf-8"))["files"]
    assert [name for name in written if "/" in name] == [f"consensus/test{n}.nii.gz" for n in "12"]


def test_a_refused_lesion_is_no_zero_and_numbered_ones_are_not_paired(rescans, cubes, here):
    def timid(image, at):
        if at[0] > 100 and image.array.max() > 30:
            raise petvol.RefusedError("Too hot.")
        return cubes[1][int(at[0] > 100)]

    def study():
        retests = studies.read_retests(rescans, ("test", "retest"))
        scans = studies.read_scans(rescans)
        return studies.repeatability(scans, [timid], retest=retests, runs=2, runner=here).agreement

    named = {r["level"]: r for r in study().summary() if r["figure"] == "volume_ml"}
    assert (named["total"]["subjects"], named["lesion"]["subjects"]) == (2, 5)
    assert named["lesion"]["upper"] == 0
    rescans.write_text(re.sub("large|small", "", rescans.read_text()))
    assert {r["level"] for r in study().summary()} == {"total"}


def test_a_retest_of_unknown_scans_is_refused_before_the_work(rescans):
    with pytest.raises(PetvolError, match="'later' is not one of the study's"):
        studies.repeatability(studies.read_scans(rescans), retest={"p": ("test1", "later")})


def test_a_folder_is_a_cohort_whose_signed_reads_are_compared(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("petvol.cohort.signed_reads", lambda folder: visits(), raising=False)
    command = ["study", "repeatability", str(tmp_path), "--retest", "day 1", "day 3", "--out"]
    assert main([*command, str(tmp_path), "--overwrite"]) == 1
    assert main([*command, str(tmp_path / "out"), "--method", "t42"]) == 1
    assert not any(tmp_path.iterdir())
    assert main([*command, str(tmp_path / "out"), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)["agreement"]
    assert printed == agreement(visits(), retest=("day 1", "day 3")).summary()
    assert len(table(tmp_path / "out" / "agreement.csv")) == 5


def test_the_report_opens_with_the_volumes_and_lists_the_worst_scans_first(tmp_path):
    sizes = {"a": (10, 11), "b": (10, 20), "c": (20, 20)}
    every = [r for n, (a, b) in sizes.items() for r in reads(n, ann=[(0, a)], bob=[(0, b)])]
    study = agreement([*every, *reads("d", ann=[(0, 5)], bob=[])])
    assert [each["Scan"] for each in study.scan_table()] == ["d", "b", "a", "c"]
    study.write(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    opening = page.partition("<main>")[2].partition("</section>")[0]
    assert f"bob against ann: the total volume differs by {2.2 ** (1 / 3) - 1:+.1%}" in opening
    assert "leave out scans on which a read has no lesion (1)" in opening
