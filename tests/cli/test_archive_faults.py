"""Archives that misbehave, and what petvol must never send or write."""

import sys
import traceback

import patient
import pytest
from archive_servers import Mock, address_of, as_json, datasets_in, encoded, multipart, reference
from dicom_builders import slices
from patient import TUMOUR, table

from petvol import PetvolError, io

TOKEN = "t0ken-of-the-lab"


@pytest.fixture
def mock(monkeypatch):
    with Mock(slices()) as server:
        monkeypatch.setenv("PETVOL_DICOMWEB_URL", server.root)
        monkeypatch.setenv("PETVOL_DICOMWEB_TOKEN", TOKEN)
        yield server


@pytest.fixture
def other():
    with Mock(slices()) as server:
        yield server


@pytest.fixture(scope="module")
def results(dicom, tmp_path_factory):
    folder, image = tmp_path_factory.mktemp("results"), io.read(dicom)
    for name in "abc":
        io.write_seg({name: patient.ball(TUMOUR, 9)}, image, folder / f"{name}.dcm")
    return folder


def on(kind, reply):
    return lambda request: reply if request.kind == kind else None


def manifest_of(folder, *scans):
    rows = [f"{n},{scan},{patient.typed(TUMOUR)},t42" for n, scan in enumerate(scans)]
    (file := folder / "manifest.csv").write_text("\n".join(["id,scan,x,y,z,method", *rows]))
    return file


@pytest.mark.parametrize("page", [1, 3])
def test_short_pages_are_followed_to_the_end(mock, page):
    mock.page, mock.datasets = page, [d for _ in range(4) for d in slices()]
    assert len(io.search_archive(mock.root)) == 4
    assert io.read(mock.address).grid.shape[0] == 4


def test_an_archive_that_ignores_the_offset_is_believed_only_if_it_gave_all(mock):
    everything = [mock.datasets[0].to_json_dict()]
    mock.fault = on("series", as_json(everything))
    assert len(io.search_archive(mock.root)) == 1
    mock.fault = on("series", as_json(everything, Warning="299 x: There are additional results"))
    with pytest.raises(PetvolError, match="more results"):
        io.search_archive(mock.root)


@pytest.mark.parametrize("reply", [(204, {}, b""), (200, {}, b""), as_json([])])
def test_empty_replies(mock, reply):
    mock.fault = lambda _: reply
    assert io.search_archive(mock.root) == []
    with pytest.raises(PetvolError, match="no series at"):
        io.read(mock.address)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda parts: multipart(parts[:-1]),
            "3 instances were received, but the archive counts 4",
        ),
        (lambda parts: multipart([*parts[:-1], parts[0]]), "incomplete"),
        (lambda parts: multipart([*parts[:-1], encoded(slices()[3])]), "incomplete"),
        (lambda parts: multipart([*parts[:-1], parts[-1][:-9]]), "before its last pixel"),
        (lambda parts: (200, multipart(parts)[1] | {"Content-Length": 10**6}, b"--"), "cut off"),
        (lambda _: (200, {"Content-Type": "text/html"}, b"<p>Log in"), "not DICOMweb"),
        (lambda _: (500, {}, b""), "status 500"),
    ],
)
def test_a_series_that_does_not_arrive_whole_is_refused(mock, damage, message):
    mock.fault = on("retrieve", damage([encoded(d) for d in mock.datasets]))
    with pytest.raises(PetvolError, match=message):
        io.read(mock.address)


@pytest.mark.parametrize("midway", [False, True])
def test_silence_times_out(mock, monkeypatch, midway):
    monkeypatch.setenv("PETVOL_DICOMWEB_TIMEOUT", "0.3")
    stalled = 200, multipart([])[1] | {"Content-Length": 99, "Stall": 1}, b"--"
    mock.fault = on("retrieve", stalled) if midway else lambda _: mock.closing.wait()
    with pytest.raises(PetvolError, match=r"did not answer for 0\.3 s"):
        io.read(mock.address)


def test_a_busy_archive_is_asked_again(mock):
    mock.fault = lambda _: (503, {}, b"") if len(mock.requests) == 1 else None
    assert io.read(mock.address).unit == "SUVbw"


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_no_redirect_is_followed(mock, other, results, status):
    mock.fault = lambda _: (status, {"Location": f"{other.root}/studies"}, b"")
    with pytest.raises(PetvolError, match="does not follow redirects"):
        io.read(mock.address)
    stored = io.store_in_archive(mock.root, results, new_study=True)
    assert all("does not follow redirects" in each.failure for each in stored)
    assert not other.requests


def test_no_link_or_proxy_is_used(mock, other, monkeypatch):
    monkeypatch.setenv("http_proxy", other.root)
    monkeypatch.setenv("no_proxy", "")
    for dataset in mock.datasets:
        dataset.RetrieveURL = other.address
    [series] = io.search_archive(mock.root)
    io.read(series.scan)
    assert not other.requests
    assert {request.command for request in mock.requests} == {"GET"}
    assert {request.headers["Host"] for request in mock.requests} == {mock.root.split("/")[2]}


def test_credentials_go_only_to_their_archive(mock, other, monkeypatch):
    for address in (other.address, mock.address.replace("/web/", "/web2/")):
        io.read(address)
    assert not any("Authorization" in r.headers for r in (*other.requests, *mock.requests))
    io.read(mock.address)
    assert mock.requests[-1].headers["Authorization"] == f"Bearer {TOKEN}"
    monkeypatch.delenv("PETVOL_DICOMWEB_URL")
    with pytest.raises(PetvolError, match="PETVOL_DICOMWEB_URL"):
        io.read(mock.address)


@pytest.mark.parametrize("token", [TOKEN, f"{TOKEN}\nx"])
@pytest.mark.parametrize("status", [200, 302, 401, 500])
def test_credentials_are_never_quoted(mock, monkeypatch, caplog, token, status):
    monkeypatch.setenv("PETVOL_DICOMWEB_TOKEN", token)
    mock.fault = lambda _: (status, {"Warning": TOKEN, "Location": f"/{TOKEN}"}, TOKEN.encode())
    with pytest.raises(PetvolError) as raised:
        io.read(mock.address)
    assert TOKEN not in "".join(traceback.format_exception(raised.value)) + caplog.text


@pytest.mark.parametrize("form", ["http://ann:hunter2@{}", "http://{}?access_token=hunter2"])
def test_credentials_in_an_address_are_refused(petvol, mock, out, form):
    address = form.format(mock.address.removeprefix("http://"))
    for command in (
        ("info", address),
        ("info", mock.address, f"--mistyped={address}"),
        ("archive", "list", address),
        ("batch", manifest_of(out.parent, address), "--out", out),
    ):
        failure = petvol(*command).failure
        assert "may not hold credentials" in failure
        assert "hunter2" not in failure
    with pytest.raises(PetvolError, match=r"^An address may not"):
        io.read(address)
    assert not mock.requests


def test_addresses_of_the_wrong_kind_are_refused_unasked(petvol, mock):
    assert "not the address of a series" in petvol("info", mock.root).failure
    assert "not the address of an archive" in petvol("archive", "list", mock.address).failure
    assert not mock.requests


def test_a_missing_extra_gives_its_command(petvol, mock, out, monkeypatch):
    monkeypatch.setitem(sys.modules, "dicomweb_client", None)
    manifest = manifest_of(out.parent, mock.address)
    for command in (("info", mock.address), ("batch", manifest, "--out", out)):
        assert 'pip install "petvol[dicomweb]"' in petvol(*command).failure


def test_info_retrieves_once(petvol, mock):
    assert petvol("info", mock.address, "--json").json["series"][0]["slices"] == 4
    assert mock.downloads == 1


@pytest.mark.parametrize(
    ("status", "names_it", "message"),
    [(409, True, "A700H"), (202, True, "A700H"), (202, False, "not confirm"), (500, False, "500")],
)
def test_a_partly_failed_store_tells_each_file(petvol, mock, results, status, names_it, message):
    def refuse_b(request):
        if request.kind == "store" and request.dataset.SegmentSequence[0].SegmentLabel == "b":
            failed = reference(request.dataset) | {"00081197": {"vr": "US", "Value": [0xA700]}}
            return as_json({"00081198": {"vr": "SQ", "Value": [failed] * names_it}}, status)
        return None

    mock.fault = refuse_b
    outcome = petvol("archive", "store", mock.root, results, "--json")
    assert [row["stored"] for row in outcome.json] == [True, False, True]
    assert "1 of 3" in outcome.failure
    assert message in outcome.failure


def test_a_store_stops_once_it_is_locked_out_and_sends_no_scan(mock, results, dicom):
    with pytest.raises(PetvolError, match="no SEG, RTSTRUCT or SR"):
        io.store_in_archive(mock.root, results, dicom)
    mock.fault = lambda _: (401, {}, b"") if len(mock.requests) > 1 else None
    first, second, third = io.store_in_archive(mock.root, results, new_study=True)
    assert (first.failure, len(mock.requests)) == (None, 2)
    assert "401" in second.failure
    assert third.failure.startswith("Not sent")


def test_a_cohort_retrieves_only_what_changed(petvol, mock, dicom, out):
    def run(scan):
        manifest = manifest_of(out.parent, scan)
        summary = petvol("batch", manifest, "--out", out, "--jobs", 0, "--json").json
        return summary["processed"], mock.downloads

    mock.datasets = datasets_in(dicom)
    assert run(dicom) == (1, 0)
    assert run(mock.address) == (0, 1)  # the same scan, moved
    assert run(mock.address) == (0, 1)
    mock.datasets.pop()
    assert run(mock.address)[0] == 1
    mock.fault = lambda _: (401, {}, b"")
    assert (
        "401" in petvol("batch", out.parent / "manifest.csv", "--out", out, "--overwrite").failure
    )
    assert table(out / "lesions.csv")


def test_a_cohorts_failures_hold_no_address(petvol, mock, other, dicom, out):
    mock.fault = on("retrieve", multipart(encoded(d)[:-9] for d in mock.datasets))
    other.fault = lambda _: (401, {}, b"")
    scans = (mock.address, mock.address + "1", other.address, other.address + "1", dicom)
    petvol("batch", manifest_of(out.parent, *scans), "--out", out, "--jobs", 0)
    assert [row["id"] for row in table(out / "failures.csv")] == list("0123")
    assert len(other.requests) == 1
    for name in ("failures.csv", "index.html"):
        text = (out / name).read_text("utf-8")
        assert not any(word in text for word in ("127.0.0.1", "1.2.826", TOKEN))


def test_visits_are_ordered_by_the_archives_dates(petvol, mock, tmp_path, out):
    rows = ["id,time_point,scan,x,y,z,method"]
    for name, day in (("alpha", "20240601"), ("omega", "20240314")):
        made = datasets_in(patient.write_pet(tmp_path / name, AcquisitionDate=day))
        mock.datasets += made
        rows.append(f"7,{name},{address_of(mock.root, made[0])},{patient.typed(TUMOUR)},t42")
    (manifest := tmp_path / "manifest.csv").write_text("\n".join(rows))
    petvol("batch", manifest, "--out", out, "--jobs", 0)
    assert [(row["from"], row["to"]) for row in table(out / "changes.csv")] == [("omega", "alpha")]
