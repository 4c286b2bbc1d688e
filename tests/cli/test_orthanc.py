"""The commands against a real archive."""

import pickle
import tempfile
from datetime import date
from pathlib import Path

import archive_servers as archives
import numpy as np
import patient
import pytest
from dicom_builders import enhanced, save, slices
from patient import TUMOUR, table
from pydicom import dcmread, uid

from petvol import PetvolError, io, studies
from petvol.io.dicom.series.scan_start import start_and_half_life

CLICK = ("--at", TUMOUR, "--method", "t42")
DICOM = ("--format", "seg,rtstruct,sr")


@pytest.fixture(scope="module")
def server(program, tmp_path_factory):
    if not Path(archives.PLUGIN).exists():
        pytest.skip("Orthanc's DICOMweb plug-in is not installed")
    with archives.run_orthanc(program("Orthanc"), tmp_path_factory.mktemp("orthanc")) as running:
        yield running


@pytest.fixture
def orthanc(server, monkeypatch):
    server.empty()
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    return server


@pytest.fixture
def scan(orthanc, dicom):
    return orthanc.add(archives.datasets_in(dicom))


def text_under(folder):
    files = (f for f in folder.rglob("*") if f.suffix in (".csv", ".json", ".html", ".svg"))
    return "".join(file.read_text("utf-8") for file in files)


def assert_anonymous(folder):
    text = text_under(folder)
    assert text
    for secret in ("127.0.0.1", "1.2.826.0", "P0471", "Müller", "2024-03-14", archives.PASSWORD):
        assert secret not in text


@pytest.mark.parametrize("form", ["plain", "implicit", "deflated", "rle", "enhanced"])
def test_a_series_reads_as_its_files_do(orthanc, tmp_path, form):
    made = enhanced(slices()) if form == "enhanced" else slices()
    syntaxes = {
        "implicit": uid.ImplicitVRLittleEndian,
        "deflated": uid.DeflatedExplicitVRLittleEndian,
    }
    for dataset in made:
        dataset.file_meta.TransferSyntaxUID = syntaxes.get(form, uid.ExplicitVRLittleEndian)
        if form == "rle":
            dataset.compress(uid.RLELossless)
    ours, theirs = io.read(orthanc.add(made)), io.read(save(made, tmp_path / "pet"))
    assert ours.unit == "SUVbw"
    assert ours.grid.matches(theirs.grid)
    assert np.array_equal(ours.array, theirs.array)
    assert ours.source.dicom.instance_uids == theirs.source.dicom.instance_uids
    orthanc.empty()
    assert start_and_half_life(ours) == start_and_half_life(theirs) != (None, None)


def test_dicom_is_written_without_the_archive(orthanc, scan, tmp_path):
    image = pickle.loads(pickle.dumps(io.read(scan)))
    orthanc.empty()
    io.write_seg({"GTV": patient.ball(TUMOUR, 17)}, image, tmp_path / "seg.dcm")
    assert dcmread(tmp_path / "seg.dcm").PatientName == "Müller^Zoë"
    assert "P0471" not in repr(image.source)


def test_results_go_back_and_nothing_else_is_left(
    petvol, orthanc, scan, dicom, tmp_path, monkeypatch
):
    ct = patient.write_ct(tmp_path / "ct")
    ct_address = orthanc.add(archives.datasets_in(ct))
    assert petvol("segment", dicom, *CLICK, "--ct", ct, "--out", tmp_path / "local").status == 0
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    monkeypatch.setattr(tempfile, "tempdir", str(here))
    assert petvol("segment", scan, *CLICK, *DICOM, "--ct", ct_address, "--out", "out").status == 0
    assert list(here.iterdir()) == [here / "out"]
    assert table(here / "out/lesions.csv") == table(tmp_path / "local/lesions.csv")
    assert_anonymous(here)

    written = {(d := dcmread(file)).SOPInstanceUID: d for file in here.rglob("*.dcm")}
    assert len(petvol("archive", "store", orthanc.root, "out", "--dry-run", "--json").json) == len(
        written
    )
    assert not orthanc.held("SEG")
    for _ in range(2):
        assert petvol("archive", "store", orthanc.root, "out", here).status == 0
    held = [d for kind in ("SEG", "RTSTRUCT", "SR") for d in orthanc.held(kind)]
    assert {d.SOPInstanceUID: d for d in held} == written
    assert {d.Modality for d in held} == {"SEG", "RTSTRUCT", "SR"}

    seg = archives.address_of(orthanc.root, held[0])
    [row] = petvol("measure", scan, seg, "--json", "--out", "measured").json
    assert row["voxels"] == int(table(here / "out/lesions.csv")[0]["voxels"])
    assert_anonymous(here)


def test_a_pets_own_ct_is_recorded_by_a_hash(petvol, orthanc, scan, out):
    ct = orthanc.add(archives.datasets_in(patient.write_ct(out.parent / "ct")))
    io.write_image(io.read_ct(ct, io.read(scan)), planned := out.parent / "planning.nii")
    (transform := out.parent / "none.tfm").write_text(
        "#Insight Transform File V1.0\nTransform: TranslationTransform_double_3_3\n"
        "Parameters: 0 0 0\nFixedParameters:\n"
    )
    placing = ("--ct", planned, "--pet-ct", ct, "--transform", transform)
    assert petvol("segment", scan, *CLICK, *placing, "--out", out).status == 0
    assert list(patient.record(out)["parameters"]["planning"]["pet_ct"]) == ["sha256"]
    assert_anonymous(out)


def test_results_go_to_no_archive_without_their_study(petvol, orthanc, dicom, out):
    petvol("segment", dicom, *CLICK, "--format", "seg", "--out", out)
    assert "--new-study" in petvol("archive", "store", orthanc.root, out).failure
    assert not orthanc.held("SEG")
    assert petvol("archive", "store", orthanc.root, out, "--new-study").status == 0
    assert len(orthanc.held("SEG")) == 1


def test_a_listing_runs_as_a_cohort_and_follows_corrections(petvol, orthanc, scan, dicom, out):
    orthanc.add(slices(CorrectedImage="DECY"))
    manifest, key = out.parent / "manifest.csv", out.parent / "key.csv"
    listing = petvol("archive", "list", orthanc.root, "--out", manifest, "--key", key)
    assert "attenuation: 1" in listing.err
    [row], [known] = table(manifest), table(key)
    assert (row["scan"], known["id"], known["patient_id"]) == (scan, row["id"], "P0471")
    assert "P0471" not in manifest.read_text()

    def run():
        summary = petvol("batch", manifest, "--out", out, "--jobs", 0, "--json", *DICOM).json
        return summary["processed"], float(table(out / "lesions.csv")[0]["max"])

    (processed, before), again = run(), run()
    assert (processed, again) == (1, (0, before))
    corrected = archives.datasets_in(dicom)
    for dataset in corrected:
        dataset.PatientWeight = 77
    orthanc.add(corrected)
    assert run() == (1, pytest.approx(1.1 * before, rel=1e-4))
    assert_anonymous(out)


def test_listings_are_filtered_and_keep_their_codes(petvol, orthanc):
    def listed(*filters):
        return petvol("archive", "list", orthanc.root, "--json", *filters).json

    assert "no matching PET series" in petvol("archive", "list", orthanc.root).failure
    for n, (who, day) in enumerate([("B", "20240101"), ("B", "20240601"), ("A", "20240301")]):
        about = {"PatientID": who, "StudyDate": day, "SeriesDescription": f"Recon {n}"}
        orthanc.add(slices(StudyInstanceUID=f"1.2.3.{n}", **about))
        if n == 1:
            earlier = listed()
    other, first, second = listed()
    assert [first, second] == earlier
    assert other["patient"] != first["patient"] == second["patient"]
    assert (first["scan_date"], first["instances"]) == ("2024-01-01", 4)
    assert listed("--patient-id", "A") == [other]
    assert listed("--since", "2024-02-01", "--until", "2024-03-01") == [other]
    assert listed("--until", "2024-02-01") == listed("--description", "recon 0") == [first]
    assert [row["patient"] for row in listed("--keep-patient-ids")] == ["A", "B", "B"]


def test_a_studys_table_takes_addresses(scan, tmp_path):
    (file := tmp_path / "scans.csv").write_text(f"scan,x,y,z\n{scan},{patient.typed(TUMOUR)}\n")
    [case] = studies.read_scans(file)[0].load(need_truth=False)
    assert case.image.grid.matches(patient.GRID)


def test_refusals_name_their_remedy(petvol, orthanc, scan, out, monkeypatch):
    assert f"no series at {scan}1." in petvol("info", scan + "1").failure
    assert "Leave --series out" in petvol("info", scan, "--series", "3").failure
    assert "is not a CT" in petvol("segment", scan, *CLICK, "--ct", scan, "--out", out).failure
    monkeypatch.setenv("PETVOL_DICOMWEB_PASSWORD", "mistyped")
    assert "refuses the credentials" in petvol("info", scan).failure
    monkeypatch.delenv("PETVOL_DICOMWEB_USER")
    assert "needs credentials" in petvol("info", scan).failure


def test_an_archive_that_caps_its_searches_is_listed_whole(program, orthanc, tmp_path, monkeypatch):
    caps = {"LimitFindResults": 2, "LimitFindInstances": 2}
    with archives.run_orthanc(program("Orthanc"), tmp_path, **caps) as capped:
        for name, value in capped.environment.items():
            monkeypatch.setenv(name, value)

        def add(study, day):
            return capped.add(slices(StudyInstanceUID=f"1.2.{study}", StudyDate=f"202401{day:02}"))

        added = {add(n, day) for n, day in enumerate([9, 1, 9, 20, 3, 2, 28, 4, 5, 21, 21])}
        assert {series.scan for series in io.search_archive(capped.root)} == added
        assert io.read(min(added)).grid.shape[0] == 4
        for study in (20, 21):
            add(study, 9)
        for days in ({}, {"since": date(2024, 1, 9), "until": date(2024, 1, 9)}):
            with pytest.raises(PetvolError, match="at most 3 series"):
                io.search_archive(capped.root, **days)


def test_awkward_patient_ids_are_found(orthanc):
    ids = ["A B", "A/B", "A+B", "A&B", "A%20B", "A,B", "A^B", "A[B]", "A#B", "AüB", "AxB", "axb"]
    for n, who in enumerate(ids):
        orthanc.add(slices(PatientID=who, StudyInstanceUID=f"1.2.{n}")[:1])
    wanted = {who: {who} for who in ids} | {
        "A*": set(ids) - {"axb"},
        "A?B": set(ids) - {"axb", "A%20B", "A[B]"},
        "* *": {"A B"},
        "*/B": {"A/B"},
        "*": set(ids),
        "A  B": set(),
    }
    for typed, patients in wanted.items():
        found = io.search_archive(orthanc.root, patient_id=typed)
        assert {series.patient_id for series in found} == patients, typed


@pytest.mark.parametrize("mode", ["MainDicomTags", "Extrapolate"])
def test_a_corrected_dose_is_seen_in_abridged_metadata(
    program, orthanc, petvol, dicom, out, monkeypatch, mode
):
    settings = {
        "SeriesMetadata": mode,
        "SeriesMetadataExtrapolatedTags": ["SOPClassUID", "Rows", "PatientWeight"],
        "QidoCaseSensitive": True,
    }
    with archives.run_orthanc(program("Orthanc"), out.parent, DicomWeb=settings) as abridging:
        for name, value in abridging.environment.items():
            monkeypatch.setenv(name, value)
        abridging.add(made := archives.datasets_in(dicom))
        petvol("archive", "list", abridging.root, "--out", manifest := out.parent / "all.csv")

        def run():
            summary = petvol("batch", manifest, "--out", out, "--jobs", 0, "--json").json
            return summary["processed"], float(table(out / "lesions.csv")[0]["max"])

        (_, before), again = run(), run()
        assert again == (0, before)
        for dataset in made:
            dataset.RadiopharmaceuticalInformationSequence[0].RadionuclideTotalDose = 175e6
        abridging.add(made)
        assert run() == (1, pytest.approx(2 * before, rel=1e-4))
