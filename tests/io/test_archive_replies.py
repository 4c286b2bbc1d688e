"""Replies that do not fit the query, busy archives, and the receipts of a store."""

import time
from datetime import date
from email.utils import formatdate

import pytest
from archive_servers import Mock, as_json, encoded, multipart, reference
from dicom_builders import slices

from petvol import Mask, PetvolError, io
from petvol.core.location import parse_location
from petvol.io.dicomweb.metadata import first_header
from petvol.io.inputs import input_hash

SERIES = [
    ("A 1", "20240101", "PT"),
    ("A 1", "20240601", "PT"),
    ("A 1", "20240601", "CT"),
    ("A 12", "20240301", "PT"),
    ("a 1", "", "PT"),
    ("", "20240302", "PT"),
]


@pytest.fixture
def mock():
    """It ignores every filter, and `limit`."""
    with Mock(slices()) as server:
        yield server


@pytest.fixture
def crowded(mock):
    mock.datasets = [
        slices(PatientID=who, StudyDate=day, Modality=kind, StudyInstanceUID=f"1.2.{n}")[0]
        for n, (who, day, kind) in enumerate(SERIES)
    ]
    return mock


@pytest.fixture
def seg(mock, tmp_path):
    image = io.read(mock.address)
    io.write_seg({"a": Mask.from_array(image.array > 0, image.grid)}, image, tmp_path / "seg.dcm")
    return tmp_path / "seg.dcm"


def listed(mock, **query):
    found = io.search_archive(mock.root, **query)
    return sorted(int(series.scan.split("/")[-3].split(".")[-1]) for series in found)


@pytest.mark.parametrize("offset", ["obeyed", "ignored", "refused"])
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, [0, 1, 3, 4, 5]),
        ({"patient_id": "A 1"}, [0, 1]),
        ({"patient_id": "A*"}, [0, 1, 3]),
        ({"patient_id": "? 1"}, [0, 1, 4]),
        ({"patient_id": "B"}, []),
        ({"since": date(2024, 3, 1)}, [1, 3, 5]),
        ({"until": date(2024, 3, 1)}, [0, 3]),
        ({"patient_id": "A 1", "since": date(2024, 2, 1), "until": date(2024, 6, 1)}, [1]),
    ],
)
def test_only_what_fits_the_query_is_listed(crowded, offset, query, expected):
    def fault(request):
        if offset != "obeyed" and request.query.pop("offset", None) and offset == "refused":
            return 400, {}, b""
        return None

    crowded.fault = fault
    assert listed(crowded, **query) == expected


def test_a_refused_offset_is_an_error_if_there_are_more_results(crowded):
    page = as_json([crowded.datasets[0].to_json_dict()], Warning="299 x: 5 additional results")
    crowded.fault = lambda request: (400, {}, b"") if "offset" in request.query else page
    with pytest.raises(PetvolError, match="more results"):
        listed(crowded)


@pytest.mark.parametrize("status", [204, 400])
def test_wildcards_work_where_the_archive_has_none(crowded, status):
    crowded.fault = lambda r: (status, {}, b"") if "*" in r.query.get("PatientID", "") else None
    assert listed(crowded, patient_id="A 1*") == [0, 1, 3]


def test_a_reply_that_names_no_patient_is_not_taken_for_the_one_asked_for(mock):
    del mock.datasets[0].PatientID
    mock.datasets = mock.datasets[:1]
    with pytest.raises(PetvolError, match="which patient"):
        io.search_archive(mock.root, patient_id="P0471")


@pytest.mark.parametrize("uid", ["StudyInstanceUID", "SeriesInstanceUID"])
def test_what_belongs_to_another_address_is_never_used(mock, uid):
    address, own, foreign = mock.address, mock.datasets, slices(PatientID="other")
    for dataset in foreign:
        dataset.SeriesInstanceUID = own[0].SeriesInstanceUID
        setattr(dataset, uid, "1.2.3")
    io.read(address)  # encoding the data sets settles their value representations
    expected = input_hash(address := parse_location(address))

    def sending(datasets):
        def fault(request):
            if request.kind == "retrieve":
                return multipart(map(encoded, datasets))
            if request.parts[-3:-2] == ["instances"]:
                return None
            return as_json([dataset.to_json_dict(64, lambda _: "") for dataset in datasets])

        return fault

    mock.fault = sending([*foreign, *own])
    assert io.read(address).source.dicom.instance_uids == tuple(d.SOPInstanceUID for d in own)
    assert (input_hash(address), first_header(address)("PatientID")) == (expected, "P0471")
    mock.fault = sending(foreign)
    for ask in (io.read, input_hash, first_header):
        with pytest.raises(PetvolError, match="no series at"):
            ask(address)


@pytest.mark.parametrize("kind", ["series", "retrieve", "store"])
@pytest.mark.parametrize(
    ("status", "after", "waits"),
    [(429, "7", [7]), (503, "date", [20]), (429, "soon", []), (503, "86400", None)],
)
def test_retry_after_is_honoured_within_bounds(mock, seg, monkeypatch, kind, status, after, waits):
    after = formatdate(time.time() + 20, usegmt=True) if after == "date" else after
    replies = [(status, {"Retry-After": after}, b"")]
    mock.fault = lambda request: replies.pop() if replies and request.kind == kind else None
    monkeypatch.setattr(time, "sleep", (slept := []).append)
    try:
        io.read(mock.address)
        failure = io.store_in_archive(mock.root, seg)[0].failure
    except PetvolError as error:
        failure = str(error)
    assert not replies
    assert slept == pytest.approx(waits or [], abs=3)
    assert "busy" in failure if waits is None else failure is None


FAILED, KEPT, OTHER = "00081198", "00081199", "0008119A"
FAILURE, WARNING = "00081197", "00081196"


@pytest.mark.parametrize(
    ("status", "items", "failure", "warning"),
    [
        (200, {KEPT: {}}, None, None),
        (409, {FAILED: {FAILURE: 45070}}, None, "already had it"),
        (409, {FAILED: {FAILURE: 45071}}, "B00FH", None),
        (409, {FAILED: {FAILURE: 0x0111}}, "0111H", None),
        (202, {KEPT: {WARNING: 0xB000}}, None, "changed some"),
        (202, {KEPT: {WARNING: 1}}, None, "0001H"),
        (202, {KEPT: {}}, None, "no reason"),
        (202, {KEPT: {}, FAILED: {FAILURE: 272}}, "0110H", None),
        (202, {OTHER: {FAILURE: 0xC000}}, "C000H", None),
    ],
)
def test_a_receipt_says_what_became_of_a_file(mock, seg, status, items, failure, warning):
    def receipt(request):
        content = {}
        for sequence, codes in items.items():
            item = {tag: {"vr": "US", "Value": [code]} for tag, code in codes.items()}
            content[sequence] = {"vr": "SQ", "Value": [reference(request.dataset) | item]}
        return as_json(content, status)

    mock.fault = receipt
    [stored] = io.store_in_archive(mock.root, seg, new_study=True)
    assert failure in stored.failure if failure else stored.failure is None
    assert warning in stored.warning if warning else stored.warning is None
