"""Archives on loopback: a real Orthanc, and a small one that can be made to misbehave."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from urllib.parse import parse_qsl, urlsplit

import requests
from pydicom import dcmread, dcmwrite

PLUGIN = "/usr/share/orthanc/plugins/libOrthancDicomWeb.so"
USER, PASSWORD = "reader", "s3cret-word"


def address_of(root, dataset):
    return f"{root}/studies/{dataset.StudyInstanceUID}/series/{dataset.SeriesInstanceUID}"


def encoded(dataset):
    dcmwrite(buffer := BytesIO(), dataset, enforce_file_format=True)
    return buffer.getvalue()


def datasets_in(folder):
    return [dcmread(file) for file in sorted(folder.iterdir())]


class Orthanc:
    """Filled and inspected through its own REST interface, which petvol does not use."""

    def __init__(self, port):
        self.url, self.http = f"http://127.0.0.1:{port}", requests.Session()
        self.root = f"{self.url}/dicom-web"
        self.http.trust_env, self.http.auth = False, (USER, PASSWORD)

    def ask(self, method, path, **options):
        self.http.close()  # a fresh connection, as Orthanc drops an idle one
        reply = self.http.request(method, self.url + path, timeout=60, **options)
        reply.raise_for_status()
        return reply

    @property
    def environment(self):
        settings = {"URL": self.root, "USER": USER, "PASSWORD": PASSWORD}
        return {f"PETVOL_DICOMWEB_{name}": value for name, value in settings.items()}

    def add(self, datasets):
        for dataset in datasets:
            self.ask("POST", "/instances", data=encoded(dataset))
        return address_of(self.root, datasets[0])

    def held(self, modality):
        query = {"Level": "Instance", "Query": {"Modality": modality}}
        found = self.ask("POST", "/tools/find", json=query).json()
        return [dcmread(BytesIO(self.ask("GET", f"/instances/{i}/file").content)) for i in found]

    def empty(self):
        for patient in self.ask("GET", "/patients").json():
            self.ask("DELETE", f"/patients/{patient}")


@contextmanager
def run_orthanc(program, folder, **settings):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings |= {
        "HttpPort": port,
        "RemoteAccessAllowed": False,
        "DicomServerEnabled": False,
        "AuthenticationEnabled": True,
        "RegisteredUsers": {USER: PASSWORD},
        "OverwriteInstances": True,
        "SyncStorageArea": False,
        "StorageDirectory": str(folder),
        "Plugins": [PLUGIN],
    }
    (file := folder / "orthanc.json").write_text(json.dumps(settings))
    orthanc = Orthanc(port)
    with subprocess.Popen([program, f"--logfile={folder / 'log'}", file]) as process:
        try:
            for _ in range(600):
                assert process.poll() is None, (folder / "log").read_text()
                with suppress(requests.ConnectionError):
                    orthanc.ask("GET", "/plugins/dicom-web")
                    break
                time.sleep(0.1)
            yield orthanc
        finally:
            process.kill()


class Mock(ThreadingHTTPServer):
    """`fault(request)` may answer in its place, by giving a status, headers and a body."""

    def __init__(self, datasets=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = f"http://127.0.0.1:{self.server_port}/web"
        self.datasets, self.requests, self.page = list(datasets), [], 1000
        self.fault = lambda request: None
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that has given up is no error."""

    @property
    def address(self):
        return address_of(self.root, self.datasets[0])

    @property
    def downloads(self):
        return sum(request.kind == "retrieve" for request in self.requests)

    def answer(self, request):
        if request.kind == "store":
            return as_json({"00081199": {"vr": "SQ", "Value": [reference(request.dataset)]}})
        uids = {part for part in request.parts if part[0].isdigit()}
        keys = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
        own = [d for d in self.datasets if uids <= {d.get(key) for key in keys}]
        if request.kind == "retrieve":
            return multipart(map(encoded, own))
        if request.kind != "metadata":
            key = keys[("studies", "series", "instances").index(request.kind)]
            own = list({d.get(key): d for d in own}.values())
            own = own[int(request.query.get("offset", 0)) :][: self.page]
        found = [d.to_json_dict(64, lambda _: f"{self.root}/{time.time()}") for d in own]
        return as_json(found) if found else (204, {}, b"")


def as_json(content, status=200, **headers):
    return (
        status,
        {"Content-Type": "application/dicom+json"} | headers,
        json.dumps(content).encode(),
    )


def multipart(parts):
    body = b"".join(b"--cut\r\nContent-Type: application/dicom\r\n\r\n%b\r\n" % p for p in parts)
    kind = 'multipart/related; type="application/dicom"; boundary=cut'
    return 200, {"Content-Type": kind}, body + b"--cut--"


def reference(dataset):
    return {"00081155": {"vr": "UI", "Value": [dataset.SOPInstanceUID]}}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.parts, self.query = url.path.strip("/").split("/"), dict(parse_qsl(url.query))
        self.kind = "retrieve" if self.parts[-1][0].isdigit() else self.parts[-1]
        self._reply()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        content = body.partition(b"\r\n\r\n")[2].rpartition(b"\r\n--")[0]
        self.kind, self.dataset = "store", dcmread(BytesIO(content))
        self._reply()

    def _reply(self):
        self.server.requests.append(self)
        status, headers, body = self.server.fault(self) or self.server.answer(self)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        if "Stall" in headers:
            self.server.closing.wait()

    def log_message(self, *_):
        pass
