"""The HTTP session, with credentials, time-outs and retries set from the environment."""

import os
import re
from base64 import b64encode
from pathlib import Path
from typing import Any, Self

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import InvalidHeader

from petvol.core.location import archive_root
from petvol.storage.files import UnavailableError

_TIMEOUT_S = 60.0
_LONGEST_TIMEOUT_S = 86_400
_LONGEST_WAIT_S = 60
BUSY = frozenset({429, 503})


class _BusyRetry(Retry):
    """Retries after the time that Retry-After asks for, unless that is too long."""

    RETRY_AFTER_STATUS_CODES = BUSY

    def parse_retry_after(self, retry_after: str) -> float:
        try:
            return super().parse_retry_after(retry_after)
        except InvalidHeader:
            return 0  # the usual backoff then applies

    def increment(self, *arguments: Any, **options: Any) -> Self:
        reply: BaseHTTPResponse | None = options.get("response")
        too_long = reply is not None and (self.get_retry_after(reply) or 0) > _LONGEST_WAIT_S
        return Retry.increment(self.new(total=0) if too_long else self, *arguments, **options)


_BUSY_RETRY = _BusyRetry(
    total=3,
    connect=0,
    read=False,
    other=0,
    allowed_methods=None,
    status_forcelist=BUSY,
    backoff_factor=1,
    raise_on_status=False,
)


class HttpSession(requests.Session):
    """A session that contacts only the given address: no redirects, proxies or .netrc."""

    def __init__(self, root: str) -> None:
        super().__init__()
        self.mount(root.partition("//")[0] + "//", HTTPAdapter(max_retries=_BUSY_RETRY))
        self.trust_env = False
        self.verify = _ca_bundle() or True
        self.timeout_s = _timeout_s()
        self.headers["Accept"] = "application/dicom+json"
        if authorization := _authorization(root):
            self.headers["Authorization"] = authorization
        self.reply: requests.Response | None = None
        """The last reply. dicomweb-client does not expose its status or headers."""
        self.has_more = False
        """Whether the last reply warned that the search has more results (PS3.18, 8.3.4.4.1)."""

    def request(self, method: str, url: str, **options: Any) -> requests.Response:  # type: ignore[override]
        url = url.replace("%2A", "*")  # Orthanc does not decode an escaped wildcard
        options["headers"].pop("Host", None)  # dicomweb-client's lacks the port
        options |= {"allow_redirects": False, "timeout": self.timeout_s}
        self.close()  # the archive may drop an idle connection just as it is used again
        self.reply = None
        self.reply = reply = super().request(method, url, **options)
        warning = reply.headers.pop("Warning", "")  # or dicomweb-client would log it
        self.has_more = "result" in warning.lower()
        if reply.status_code // 100 == 3:
            raise requests.HTTPError
        return reply


def _setting(name: str) -> str:
    return os.environ.get(f"PETVOL_DICOMWEB_{name}", "")


def _ca_bundle() -> str:
    if (path := os.environ.get("REQUESTS_CA_BUNDLE", "")) and not Path(path).exists():
        raise UnavailableError(f"REQUESTS_CA_BUNDLE is {path}, which does not exist. Correct it.")
    return path


def _timeout_s() -> float:
    text = _setting("TIMEOUT").strip() or str(_TIMEOUT_S)
    if not (re.fullmatch(r"\d*\.?\d+", text) and 0 < float(text) <= _LONGEST_TIMEOUT_S):
        raise UnavailableError(
            f"PETVOL_DICOMWEB_TIMEOUT is {text!r}. Give seconds, above 0 and up to "
            f"{_LONGEST_TIMEOUT_S}."
        )
    return float(text)


def _authorization(root: str) -> str | None:
    """The Authorization header, only if the credentials are meant for this archive."""
    token, user = _setting("TOKEN").strip(), _setting("USER")
    if not (token or user):
        return None
    if not (credentials_url := _setting("URL").strip()):
        raise UnavailableError(
            "Credentials are set, but not the archive that they are for. Set "
            "PETVOL_DICOMWEB_URL to its address."
        )
    if not f"{root}/".startswith(f"{archive_root(credentials_url)}/"):
        return None
    if token and user:
        raise UnavailableError(
            "PETVOL_DICOMWEB_TOKEN and PETVOL_DICOMWEB_USER are both set. Unset one."
        )
    if user:
        return "Basic " + b64encode(os.fsencode(f"{user}:{_setting('PASSWORD')}")).decode()
    if not re.fullmatch(r"[!-~]+", token):
        raise UnavailableError(
            "PETVOL_DICOMWEB_TOKEN holds a space or a hidden character. Give the token alone, "
            "without the word Bearer."
        )
    return f"Bearer {token}"
