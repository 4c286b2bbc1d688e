"""dicomweb-client, with its searches paged and its failures put in petvol's words."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from pydicom.datadict import keyword_dict

from petvol.core.errors import PetvolError
from petvol.io.guard import MAX_FILES

if TYPE_CHECKING:
    from dicomweb_client import DICOMwebClient

    from petvol.io.archive.session import Session

Match = dict[str, Any]
"""A data set in DICOM's JSON."""


class UnreachableError(PetvolError):
    """An archive does not answer, or does not let the user in, whatever is asked of it."""


@dataclass(frozen=True)
class Archive:
    root: str
    client: "DICOMwebClient"
    session: "Session"

    def search(self, ask: Callable[..., list[Match]], key: str, **query: Any) -> dict[str, Match]:
        """Every match, by its UID `key`. An archive may cut a page short without saying so."""
        found: dict[str, Match] = {}
        offset = 0
        with self.errors():
            while page := ask(offset=offset or None, **query):
                known, offset = len(found), offset + len(page)
                found |= {match[_tag(key)]["Value"][0]: match for match in page}
                if len(found) == known and not self.session.warned:  # it gave all, and again
                    break
                if len(found) == known or len(found) > MAX_FILES:
                    raise PetvolError(
                        f"{self.root} has more results than it will list, or over {MAX_FILES:,}. "
                        "Narrow the search, or ask its keeper to raise its limit."
                    )
        return found

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Neither a library's words nor the archive's are handed on: they may quote credentials."""
        try:
            yield
        except (PetvolError, MemoryError):
            raise
        except Exception as error:  # a bad reply raises every kind
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> PetvolError:
        from requests import exceptions
        from urllib3.exceptions import ReadTimeoutError

        reply, root = self.session.reply, self.root
        if isinstance(error, exceptions.Timeout) or isinstance(error.__context__, ReadTimeoutError):
            return UnreachableError(
                f"{root} was silent for {self.session.timeout_s:g} s. Try again, or set "
                "PETVOL_DICOMWEB_TIMEOUT to more seconds."
            )
        if isinstance(error, exceptions.SSLError):
            return UnreachableError(
                f"There is no trusted connection to {root}. Check that it speaks HTTPS, and set "
                "REQUESTS_CA_BUNDLE to the certificate of the authority that signed for it."
            )
        if isinstance(error, exceptions.ChunkedEncodingError):
            return PetvolError(f"The reply of {root} broke off, and is incomplete. Try again.")
        if reply is None:
            return UnreachableError(f"Cannot reach {root}. Check the address and the network.")
        if reply.status_code >= HTTPStatus.MULTIPLE_CHOICES:
            return self._refusal(reply.status_code)
        return PetvolError(
            f"The reply of {root} is damaged, or is not DICOMweb. Check the address, and try again."
        )

    def _refusal(self, status: int) -> PetvolError:
        answered = f"{self.root} answered with status {status}."
        if status < HTTPStatus.BAD_REQUEST:
            return PetvolError(
                answered, "petvol follows no redirect. Give the archive's final address."
            )
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            remedy = (
                "It refuses the credentials. Renew them, or ask its keeper for access."
                if "Authorization" in self.session.headers
                else "It needs credentials. Set PETVOL_DICOMWEB_URL to its address, with "
                "PETVOL_DICOMWEB_TOKEN, or with PETVOL_DICOMWEB_USER and PETVOL_DICOMWEB_PASSWORD."
            )
            kind = UnreachableError if status == HTTPStatus.UNAUTHORIZED else PetvolError
            return kind(answered, remedy)
        if status == HTTPStatus.NOT_FOUND:
            return PetvolError(answered, "It has nothing at that address. Check the address.")
        return PetvolError(answered, "Try again later, or ask its keeper.")


@contextmanager
def connect(root: str, chunk_bytes: int = 2**20) -> Iterator[Archive]:
    """Nothing is sent until something is asked."""
    try:
        from dicomweb_client import DICOMwebClient
    except ImportError as error:
        raise UnreachableError(
            'This needs the dicomweb extra. Run: pip install "petvol[dicomweb]"'
        ) from error
    from petvol.io.archive.session import Session

    with Session(root) as session:
        client = DICOMwebClient(root, session, chunk_size=chunk_bytes)
        client.set_http_retry_params(retry=False)  # it would wait out each time-out again
        yield Archive(root, client, session)


def values(match: Match, keyword: str) -> list[Any]:
    return list(match.get(_tag(keyword), {}).get("Value") or ())


def text(match: Match, keyword: str) -> str:
    return "".join(str(value).strip() for value in values(match, keyword)[:1] if value is not None)


def _tag(keyword: str) -> str:
    return f"{keyword_dict[keyword]:08X}"
