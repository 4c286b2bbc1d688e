"""The addresses that the page calls. Work runs in threads, so slices flow while a method draws."""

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
from petvol.io.files import os_errors
from petvol.io.formats import SINGLE_FILE
from petvol.pipeline import Contours, Format
from petvol.report.pictures import ColourMap
from petvol.viewer.actions import Actions, load
from petvol.viewer.guard import Guard
from petvol.viewer.listing import changed_voxel, describe_scan, describe_work
from petvol.viewer.session import Session, StaleError, UnsavedError
from petvol.viewer.views import Json, Shading, Views

_ASSETS = Path(__file__).parent / "static"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}  # Windows' registry can be wrong
_REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LARGEST_UPLOAD = 2**31


def application(session: Session, token: str) -> ASGIApp:
    api = _Api(session)
    inner = [
        Route("/static/{name}", _asset),
        Route("/scan", api.scan),
        Route("/work", api.work),
        Route("/slice", api.slice),
        Route("/projection", api.projection),
        Route("/probe", api.probe),
        Route("/act", _posted(api.act), methods=["POST"]),
        Route("/export", _posted(api.export), methods=["POST"]),
        Route("/contours", api.contours, methods=["POST"]),
        Route("/exports/{number:int}/{name}", api.exported),
    ]
    page = report.render("viewer/page.html", token=token)
    routes = [Route("/", lambda _: HTMLResponse(page)), Mount(f"/{token}", routes=inner)]
    handlers = {PetvolError: _refusal, ClientDisconnect: _refusal}
    return Guard(Starlette(routes=routes, exception_handlers=handlers), token)


class _Api:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._views = Views(session.image, session.ct)
        self._actions = Actions(session.image.grid)
        self._shape = self._views.upright.grid.shape

    def scan(self, _: Request) -> Response:
        return JSONResponse(describe_scan(self._session, self._views))

    def work(self, _: Request) -> Response:
        with self._session.turn():
            return JSONResponse(describe_work(self._session, self._views))

    def slice(self, request: Request) -> Response:
        axis = _index(request, "axis", 3)
        index = _index(request, "index", self._shape[axis])
        fused = "ct_low" in request.query_params
        ct = Shading(_number(request, "ct_low"), _number(request, "ct_top")) if fused else None
        revision, findings = self._session.revision, self._session.lesions.findings
        picture = self._views.slice(findings, axis, index, _shading(request), ct)
        return JSONResponse(picture | {"revision": revision})

    def projection(self, request: Request) -> Response:
        findings, angle_deg = self._session.lesions.findings, _number(request, "angle")
        return JSONResponse(self._views.projection(findings, angle_deg, _shading(request)))

    def probe(self, request: Request) -> Response:
        """A voxel's value and place, from its indices or from a pixel of a projection."""
        if "angle" not in request.query_params:
            return JSONResponse(self._views.probe(self._voxel(request)))
        row, column = (math.floor(_number(request, name)) for name in ("row", "column"))
        voxel = self._views.voxel_behind(_number(request, "angle"), row, column)
        return JSONResponse(voxel and self._views.probe(voxel))

    def act(self, message: Json) -> Json:
        session = self._session
        with session.turn(message.get("revision")):
            before = session.lesions
            more: Json = {}
            if (action := message.get("action")) in ("undo", "redo"):
                session.travel(forward=action == "redo")
                more["cursor"] = changed_voxel(before, session.lesions, self._views)
            else:
                after, more["select"] = self._actions.apply(before, message)
                session.change(lambda _: after)
            return describe_work(session, self._views, before) | more

    def export(self, message: Json) -> Json:
        formats = [kind for kind in get_args(Format) if message.get(kind)]
        with self._session.turn(message.get("revision")):
            folder = self._session.export(formats, on_ct=bool(message.get("on_ct")))
        return {
            "folder": str(folder.absolute()),
            "address": f"exports/{folder.name.rpartition('-')[2]}/",
            "files": sorted(file.name for file in folder.iterdir()),
        }

    async def contours(self, request: Request) -> Response:
        """Load an uploaded file. Of its name only a known ending is used."""
        name = PureWindowsPath(request.query_params.get("name", "")).name
        suffix = next((end for end in SINGLE_FILE if name.lower().endswith(end)), ".dcm")
        with os_errors("write", tempfile.gettempdir()), tempfile.TemporaryDirectory() as folder:
            given = Contours(
                Path(folder, f"upload{suffix}"), (), "resample" in request.query_params
            )
            with given.path.open("wb") as file:
                async for chunk in request.stream():
                    if file.tell() + file.write(chunk) > _LARGEST_UPLOAD:
                        raise PetvolError(f"{name} is over 2 GB. Choose a file of contours.")
            try:
                return JSONResponse(await run_in_threadpool(self._load, given))
            except PetvolError as error:
                raise error.calling(given.path, name) from error

    def exported(self, request: Request) -> Response:
        file = _file_in(self._session.export_folder(request.path_params["number"]), request)
        if file.suffix == ".html":
            return FileResponse(file, headers={"Content-Security-Policy": _REPORT_POLICY})
        return FileResponse(file, filename=file.name)

    def _load(self, given: Contours) -> Json:
        session = self._session
        with session.turn():
            first = session.lesions.next_number
            session.change(partial(load, given=given))
            return describe_work(session, self._views) | {"select": first}

    def _voxel(self, request: Request) -> list[int]:
        return [_index(request, name, size) for name, size in zip("kji", self._shape, strict=True)]


def _posted(handle: Callable[[Json], Json]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            message = dict(await request.json())
        except (TypeError, ValueError):
            raise HTTPException(400, "Send a JSON object.") from None
        return JSONResponse(await run_in_threadpool(handle, message))

    return endpoint


def _asset(request: Request) -> Response:
    file = _file_in(_ASSETS, request)
    return FileResponse(file, media_type=_MEDIA_TYPES.get(file.suffix))


def _file_in(folder: Path, request: Request) -> Path:
    """The name is looked for in the folder's listing, and never joined to a path."""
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
