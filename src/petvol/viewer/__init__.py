"""The viewer: a server on this machine, and a page that only shows what the server draws."""

from petvol.viewer.open_scan import OpenScan
from petvol.viewer.server import serve
from petvol.viewer.session import Session

__all__ = ["OpenScan", "Session", "serve"]
