"""Telling a series address from a path."""

import pickle
from pathlib import Path

import pytest

from petvol import PetvolError
from petvol.cohort.scans import fingerprint
from petvol.core.location import SeriesAddress, parse_location
from petvol.pipeline import Contours, Request

URL = "https://pacs.invalid/dicom-web/studies/1.2/series/3.4"


@pytest.mark.parametrize("typed", [URL, Path(URL), f"{URL}/", URL.replace("pacs", "PACS")])
def test_every_spelling_gives_one_address(typed):
    address = pickle.loads(pickle.dumps(parse_location(typed)))
    assert isinstance(address, SeriesAddress)
    assert (address, address.root) == (URL, "https://pacs.invalid/dicom-web")
    assert (address.study_uid, address.series_uid) == ("1.2", "3.4")
    request = Request(typed, Contours(typed))
    assert (request.scan, *request.masks) == (URL, URL)


def test_anything_but_a_url_is_a_path():
    assert parse_location("http/scan") == Path("http/scan")


def test_credentials_are_refused_and_not_quoted():
    with pytest.raises(PetvolError, match="may not hold credentials") as raised:
        parse_location(URL.replace("//", "//ann:secret@"))
    assert "secret" not in str(raised.value)


@pytest.mark.skipif(Path("a/b").as_posix() != str(Path("a/b")), reason="recorded on POSIX")
def test_a_cohort_knows_an_address_that_an_earlier_release_recorded():
    """Otherwise a cohort that is resumed during an outage would drop the scan's results."""
    address = parse_location(URL)
    row = fingerprint.of_row(Request(address, Contours(address)))
    assert row["location"] == "fdccf5ef3b8c1cd3a629540403fce6a2d89ca549670d8561e41e2f955d1c177d"
