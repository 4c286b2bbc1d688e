"""A wrapper of dicomweb-client that pages its searches and explains its failures."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from pydicom.datadict import keyword_dict

from petvol.core.errors import PetvolError
from petvol.core.location import SeriesAddress
from petvol.io.limits import MAX_FILES
from petvol.storage.files import UnavailableError

if TYPE_CHECKING:
    from dicomweb_client import DICOMwebClient

    from petvol.io.dicomweb.session import HttpSession

Match = dict[str, Any]
"""A data set in DICOM's JSON."""


class UnreachableError(UnavailableError):
    """The whole archive is unusable: it does not answer, or it refuses the user."""


class UnsupportedQueryError(UnavailableError):
    """The archive rejects the form of a query, and may accept another form."""


@dataclass(frozen=True)
class Archive:
    root: str
    client: "DICOMwebClient"
    session: "HttpSession"

    def search(self, ask: Callable[..., list[Match]], key: str, **query: Any) -> dict[str, Match]:
        """All results of a query, by the UID attribute `key`. The caller must verify them.

        An archive may truncate a page without warning, and may ignore or refuse an offset.
        """
        found: dict[str, Match] = {}
        offset, has_more = 0, False
        while True:
            known = len(found)
            try:
                with self.errors():
                    if not (page := ask(offset=offset or None, **query)):
                        return found
                    found |= {match[_tag(key)]["Value"][0]: match for match in page}
                offset, has_more = offset + len(page), self.session.has_more
            except UnsupportedQueryError:  # later Orthancs, if their searches are case-sensitive
                if not offset:
                    raise
            if len(found) == known and not has_more:
                return found
            if len(found) == known or len(found) > MAX_FILES:
                raise UnavailableError(
                    f"{self.root} has more results than it will list, or over {MAX_FILES:,}. "
                    "Narrow the search, or ask the archive's administrator to raise its limit."
                )

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Replace any failure by petvol's own message, since the original may quote credentials."""
        try:
            yield
        except (PetvolError, MemoryError):
            raise
        except Exception as error:  # a bad reply raises every kind
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> UnavailableError:
        from requests import exceptions
        from urllib3.exceptions import ReadTimeoutError

        reply, root = self.session.reply, self.root
        if isinstance(error, exceptions.Timeout) or isinstance(error.__context__, ReadTimeoutError):
            return UnreachableError(
                f"{root} did not answer for {self.session.timeout_s:g} s. Try again, or set "
                "PETVOL_DICOMWEB_TIMEOUT to more seconds."
            )
        if isinstance(error, exceptions.SSLError):
            return UnreachableError(
                f"There is no trusted connection to {root}. Check that it uses HTTPS, and set "
                "REQUESTS_CA_BUNDLE to the certificate of its certificate authority."
            )
        if isinstance(error, exceptions.ChunkedEncodingError):
            return UnavailableError(f"The reply from {root} was cut off before its end. Try again.")
        if reply is None:
            return UnreachableError(f"Cannot reach {root}. Check the address and the network.")
        if reply.status_code >= HTTPStatus.MULTIPLE_CHOICES:
            return self._refusal(reply.status_code)
        return UnavailableError(
            f"The reply from {root} is damaged or is not DICOMweb. Check the address and try again."
        )

    def _refusal(self, status: int) -> UnavailableError:
        from petvol.io.dicomweb.session import BUSY

        answered = f"{self.root} answered with status {status}."
        if status < HTTPStatus.BAD_REQUEST:
            return UnavailableError(
                answered, "petvol does not follow redirects. Give the archive's final address."
            )
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            remedy = (
                "It refuses the credentials. Renew them, or ask its administrator for access."
                if "Authorization" in self.session.headers
                else "It needs credentials. Set PETVOL_DICOMWEB_URL to its address, with "
                "PETVOL_DICOMWEB_TOKEN, or with PETVOL_DICOMWEB_USER and PETVOL_DICOMWEB_PASSWORD."
            )
            kind = UnreachableError if status == HTTPStatus.UNAUTHORIZED else UnavailableError
            return kind(answered, remedy)
        if status == HTTPStatus.NOT_FOUND:
            return UnavailableError(answered, "It has nothing at that address. Check the address.")
        if status in BUSY:
            return UnreachableError(answered, "It is busy. Try again later.")
        if status in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_IMPLEMENTED):
            return UnsupportedQueryError(answered, "Ask the archive's administrator.")
        return UnavailableError(answered, "Try again later, or ask the archive's administrator.")


@contextmanager
def connect(root: str, chunk_bytes: int = 2**20) -> Iterator[Archive]:
    """Open a client for an archive. No request is sent yet."""
    try:
        from dicomweb_client import DICOMwebClient
    except ImportError as error:
        raise UnreachableError(
            'This needs the dicomweb extra. Run: pip install "petvol[dicomweb]"'
        ) from error
    from petvol.io.dicomweb.session import HttpSession

    with HttpSession(root) as session:
        client = DICOMwebClient(root, session, chunk_size=chunk_bytes)
        client.set_http_retry_params(retry=False)  # it would wait out each time-out again
        yield Archive(root, client, session)


def of_series(matches: Iterable[Match], address: SeriesAddress) -> list[Match]:
    """The replies that are about this series. UIDs that a reply omits count as matching."""
    asked = {"StudyInstanceUID": address.study_uid, "SeriesInstanceUID": address.series_uid}
    return [m for m in matches if all(text(m, key) in ("", uid) for key, uid in asked.items())]


def has(match: Match, keyword: str) -> bool:
    return _tag(keyword) in match


def values(match: Match, keyword: str) -> list[Any]:
    return list(match.get(_tag(keyword), {}).get("Value") or ())


def text(match: Match, keyword: str) -> str:
    return "".join(str(value).strip() for value in values(match, keyword)[:1] if value is not None)


def _tag(keyword: str) -> str:
    return f"{keyword_dict[keyword]:08X}"
