"""The HTTP routes. Handlers run in threads, so slices are still served while a method runs."""

import json
import math
import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, cast, get_args

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from petvol import report
from petvol.core import PetvolError
from petvol.core.errors import as_flags
from petvol.io.formats import SINGLE_FILE
from petvol.pipeline import Contours, Format
from petvol.report.fusion import CT_WINDOWS
from petvol.report.pictures import ColourMap
from petvol.report.projection import Projection
from petvol.storage.files import os_errors
from petvol.viewer.actions import load
from petvol.viewer.guard import Guard
from petvol.viewer.open_scan import OpenScan
from petvol.viewer.review import ScanList
from petvol.viewer.session import StaleError, UnsavedError
from petvol.viewer.views import Json, Shading

_ASSETS = Path(__file__).parent / "static"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}  # Windows' registry can be wrong
_REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MAX_UPLOAD_BYTES = 2**31


def application(served: OpenScan | ScanList[Any], token: str) -> ASGIApp:
    api = _Api(served)
    inner = [
        Route("/static/{name}", _asset),
        Route("/scan", lambda request: JSONResponse(api.scan_of(request).description)),
        Route("/work", lambda request: JSONResponse(api.scan_of(request).work())),
        Route("/slice", api.slice),
        Route("/ct", api.ct),
        Route("/projection", api.projection),
        Route("/probe", api.probe),
        Route("/act", _json_endpoint(api.act), methods=["POST"]),
        Route("/export", _json_endpoint(api.export), methods=["POST"]),
        Route("/contours", api.contours, methods=["POST"]),
        Route("/exports/{number:int}/{name}", api.exported),
    ]
    if reviewing := isinstance(served, ScanList):
        inner += [
            Route("/worklist", lambda _: JSONResponse(served.listing())),
            Route(
                "/position",
                lambda request: JSONResponse(served.describe(_position(request, served))),
            ),
        ]
    scripts = sorted(file.name for file in _ASSETS.glob("*.js"))
    adjudicating = isinstance(served, ScanList) and served.adjudicating
    modes = {"reviewing": reviewing, "adjudicating": adjudicating, "ct_windows": CT_WINDOWS}
    page = report.render("viewer/page.html", token=token, scripts=scripts, **modes)
    routes = [Route("/", lambda _: HTMLResponse(page)), Mount(f"/{token}", routes=inner)]
    handlers = {PetvolError: _refusal, ClientDisconnect: _refusal}
    return Guard(Starlette(routes=routes, exception_handlers=handlers), token)


class _Api:
    def __init__(self, served: OpenScan | ScanList[Any]) -> None:
        self._served = served

    def scan_of(self, request: Request) -> OpenScan:
        if isinstance(self._served, ScanList):
            opened: OpenScan = self._served.scan(_position(request, self._served))
            return opened
        return self._served

    def slice(self, request: Request) -> Response:
        scan, query = self.scan_of(request), request.query_params
        revision, (views, records) = scan.session.revision, scan.display(query.get("of"))
        axis = _index(request, "axis", 3)
        index = _index(request, "index", views.upright.grid.shape[axis])
        picture = views.slice(records, axis, index, _shading(request))
        return JSONResponse(picture | {"revision": revision})

    def ct(self, request: Request) -> Response:
        scan, axis = self.scan_of(request), _index(request, "axis", 3)
        index = _index(request, "index", scan.views.upright.grid.shape[axis])
        answer = scan.ct_slice(request.query_params.get("of"), axis, index)
        hu = answer.pop("hu", b"")  # as JSON, it would take longer to encode than to make
        return Response(hu, 200, {"Petvol-Answer": json.dumps(answer)}, "application/octet-stream")

    def projection(self, request: Request) -> Response:
        views, records = self.scan_of(request).display(request.query_params.get("of"))
        angle_deg = _number(request, "angle")
        return JSONResponse(views.projection(records, angle_deg, _shading(request)))

    def probe(self, request: Request) -> Response:
        """A voxel's value and place, from its indices or from a pixel of a projection."""
        views, _ = self.scan_of(request).display(request.query_params.get("of"))
        if "angle" not in request.query_params:
            sizes = zip("kji", views.upright.grid.shape, strict=True)
            return JSONResponse(views.probe([_index(request, *size) for size in sizes]))
        row, column = (math.floor(_number(request, name)) for name in ("row", "column"))
        voxel = Projection(views.projector, _number(request, "angle")).voxel_at(row, column)
        return JSONResponse(voxel and views.probe(voxel))

    def act(self, request: Request, message: Json) -> Json:
        return self.scan_of(request).act(message)

    def export(self, request: Request, message: Json) -> Json:
        session = self.scan_of(request).session
        formats = [kind for kind in get_args(Format) if message.get(kind)]
        with session.locked(message.get("revision")):
            folder = session.export(formats, on_ct=bool(message.get("on_ct")))
        return {
            "folder": str(folder.absolute()),
            "address": f"exports/{folder.name.rpartition('-')[2]}/",
            "files": sorted(file.name for file in folder.iterdir()),
        }

    async def contours(self, request: Request) -> Response:
        """Load an uploaded file. Only a known suffix of its name is used."""
        name = PureWindowsPath(request.query_params.get("name", "")).name
        suffix = next((end for end in SINGLE_FILE if name.lower().endswith(end)), ".dcm")
        with os_errors("write", tempfile.gettempdir()), tempfile.TemporaryDirectory() as folder:
            contours = Contours(
                Path(folder, f"upload{suffix}"), (), "resample" in request.query_params
            )
            with Path(contours.path).open("wb") as file:
                async for chunk in request.stream():
                    if file.tell() + file.write(chunk) > _MAX_UPLOAD_BYTES:
                        raise PetvolError(f"{name} is over 2 GB. Choose a file of contours.")
            try:
                return JSONResponse(await run_in_threadpool(self._load, request, contours))
            except PetvolError as error:
                message = error.calling(contours.path, name).message
                raise PetvolError(
                    message.worded({"resample": "the option Resample"}.get)
                ) from error

    def exported(self, request: Request) -> Response:
        session = self.scan_of(request).session
        file = _file_in(session.export_folder(request.path_params["number"]), request)
        if file.suffix == ".html":
            return FileResponse(file, headers={"Content-Security-Policy": _REPORT_POLICY})
        return FileResponse(file, filename=file.name)

    def _load(self, request: Request, contours: Contours) -> Json:
        scan = self.scan_of(request)
        with scan.session.locked():
            before = scan.session.lesions
            scan.session.change(partial(load, contours=contours))
            left_out = scan.session.lesions.left_out[len(before.left_out) :]
            return scan.work() | {"select": before.next_number, "left_out": left_out}


def _position(request: Request, worklist: ScanList[Any]) -> int:
    return _index(request, "scan", len(worklist.scans))


def _json_endpoint(
    handle: Callable[[Request, Json], Json],
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            message = dict(await request.json())
        except (TypeError, ValueError):
            raise HTTPException(400, "Send a JSON object.") from None
        return JSONResponse(await run_in_threadpool(handle, request, message))

    return endpoint


def _asset(request: Request) -> Response:
    file = _file_in(_ASSETS, request)
    caching = {"Cache-Control": "private, max-age=86400"}  # each server has its own URLs
    return FileResponse(file, headers=caching, media_type=_MEDIA_TYPES.get(file.suffix))


def _file_in(folder: Path, request: Request) -> Path:
    """Find the requested name in the folder's listing, so that no path is built from it."""
    for file in folder.glob("*") if not folder.is_symlink() else ():
        if file.name == request.path_params["name"] and file.is_file() and not file.is_symlink():
            return file
    raise HTTPException(404)


def _refusal(_: Request, error: Any) -> Response:
    status = {StaleError: 409, UnsavedError: 507}.get(type(error), 422)
    return JSONResponse({"refusal": as_flags(*error.args)}, status)


def _number(request: Request, name: str) -> float:
    try:
        number = float(request.query_params[name])
    except (KeyError, ValueError):
        number = math.nan
    if not abs(number) < 1e30:
        raise HTTPException(400, f"Give {name} as a number.")
    return number


def _index(request: Request, name: str, size: int) -> int:
    if not 0 <= (index := _number(request, name)) < size:
        raise HTTPException(400, f"Give {name} from 0 to {size - 1}.")
    return int(index)


def _shading(request: Request) -> Shading:
    if (colours := request.query_params.get("colours")) not in get_args(ColourMap):
        raise HTTPException(400, f"Give colours as one of {get_args(ColourMap)}.")
    return Shading(_number(request, "low"), _number(request, "top"), cast(ColourMap, colours))
