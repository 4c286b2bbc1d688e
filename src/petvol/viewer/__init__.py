"""The interactive viewer: a local web server, and a page that displays what the server draws."""

from petvol.viewer.open_scan import OpenScan
from petvol.viewer.server import serve
from petvol.viewer.session import Session

__all__ = ["OpenScan", "Session", "serve"]
