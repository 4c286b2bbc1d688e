"""Access control: a request needs the token, and must come from the server's own page."""

import re
from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # a tunnel may change the port
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Checks the token, which is in the query of the page's URL and in the path of all others.

    It is not kept in a cookie, which the browser would also send to other local servers.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(HTTPConnection(scope))
        app = PlainTextResponse(refusal, 403) if refusal else self._app
        await app(scope, receive, send_guarded)

    def _refusal(self, connection: HTTPConnection) -> str | None:
        host = connection.headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return "The viewer answers only at 127.0.0.1 or localhost."
        if connection.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "The viewer answers only its own page."
        first_segment = connection.scope["path"].lstrip("/").partition("/")[0]
        token = first_segment or connection.query_params.get("token", "")
        if not compare_digest(token.encode(errors="replace"), self._token.encode()):
            return "Open the whole address that petvol printed, with its token."
        return None
