import pytest

from petvol import PetvolError
from petvol.studies import read_scans

CLEAN = """id,scan,scanner,contrast,minutes,lesion,x,y,z,weight_kg
007,pet.nii.gz,Vision,4,2.5,liver,39,39.5,39,70
007,pet.nii.gz,Vision,4,2.5,node,120,42,42,70
8,truth.nii.gz,Vision,8,5,,,,,
"""
AS_SAVED = """\ufeffPhantom scans;;;;;;;;;

ID;Scan;Scanner;Ratio;Duration (min);Lesion;X;Y;Z;Weight (kg)
007;pet.nii.gz;Vision;4:1;2,5;liver;39;39,5;39;70
;;;;;;;;;
007;.\\pet.nii.gz;;;;node;120;42;42;
8;truth.nii.gz; VISION ;8 : 1;5;;;;;
"""


def read(table, text, reading=None):
    table.write_text(text, encoding="utf-8")
    return read_scans(table, reading)


def test_a_table_as_people_save_it_reads_as_a_clean_one(cube_table):
    first, second = read(cube_table, CLEAN)
    assert (first.id, first.minutes, first.reading) == ("007", 2.5, {"weight_kg": 70})
    assert first.clicks == {"liver": (39, 39.5, 39), "node": (120, 42, 42)}
    assert read(cube_table, AS_SAVED) == [first, second]


def test_a_row_overrides_the_commands_reading_options(cube_table):
    scans = read(cube_table, "scan,unit\npet.nii.gz,counts\ntruth.nii.gz,\n", {"unit": "SUV"})
    assert [scan.reading["unit"] for scan in scans] == ["counts", "SUV"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scan\nnone.nii\n", "row 2: .*does not exist"),
        ("scan,contrast\npet.nii.gz,high\n", "row 2: contrast is 'high'"),
        ("scan,minutes\npet.nii.gz,-1\n", "row 2: minutes is -1"),
        ("scan,x,y,z\npet.nii.gz,1,,3\n", "row 2: y is empty"),
        ("scan\npet.nii.gz\npet.nii.gz\n", "row 3: .*listed twice"),
        ("id,scan,x,y,z\na,pet.nii.gz,1,2,3\nA,truth.nii.gz,1,2,3\n", "row 3: scan is .* in row 2"),
        ("scan,lesion,x,y,z\npet.nii.gz,a,1,2,3\npet.nii.gz,a,4,5,6\n", "row 3: .*two lesions"),
        ("scan,truth,ct\npet.nii.gz,truth.nii.gz,pet.nii.gz\n", "row 2: .*only one"),
        ("scan,truht\npet.nii.gz,truth.nii.gz\n", "'truht'.*truth"),
        ("id,scan\n,pet.nii.gz\n", "row 2: id is empty"),
        ("name\npet.nii.gz\n", "no column scan"),
    ],
)
def test_a_faulty_table_is_refused_by_row(cube_table, text, message):
    with pytest.raises(PetvolError, match=message):
        read(cube_table, text)


def test_a_point_must_be_on_the_truth(cube_table):
    (scan,) = read(cube_table, "scan,truth,x,y,z\npet.nii.gz,truth.nii.gz,84,6,6\n")
    with pytest.raises(PetvolError, match="not on any object"):
        scan.load(need_truth=True)
