"""Start the server, on the loopback interface only."""

import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import uvicorn

from petvol import pipeline
from petvol.core import Grid, Image, PetvolError, Unit
from petvol.core.errors import advice
from petvol.viewer.open_scan import OpenScan
from petvol.viewer.review import ScanList
from petvol.viewer.routes import application


def serve(served: OpenScan | ScanList[Any], port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. Port 0 is any free one; `announce` is given the address."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise PetvolError(
            f"Cannot listen on port {port}: it is taken, reserved or over 65535.",
            advice("Choose another with $port, or leave that out."),
        ) from error
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or replies wait 40 ms
        token = secrets.token_urlsafe(24)
        config = uvicorn.Config(
            application(served, token),
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}")
        first = served.session if isinstance(served, OpenScan) else served.scans[0]
        threading.Thread(target=_warm_up, args=[first.request]).start()
        uvicorn.Server(config).run([listener])


def _warm_up(request: pipeline.Request) -> None:
    """Outline a synthetic lesion, so that the libraries and model load before the first click."""
    offsets = np.indices((24, 24, 24)) - 12
    array = 1 + 7 * np.exp(-np.square(offsets).sum(axis=0) / 18)
    image = Image(array, Grid.axial(array.shape, (3, 3, 3)), Unit.SUV_BW)
    with suppress(PetvolError):
        pipeline.analyse(
            pipeline.Request(request.scan, pipeline.Clicks(((36, 36, 36),)), request.methods[:1]),
            image,
        )
