"""A package index on loopback, of wheels that the test makes."""

import base64
import http.server
import io
import threading
import zipfile

from harness.servers import TcpServer
from harness.waiting import DEADLINE


def make_wheel(name, version, files=None, requires=(), entry_points=""):
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    content = {
        f"{name}.py": f"VERSION = {version!r}\ndef main(): print({name!r}, VERSION)\n",
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": entry_points,
        **(files or {}),
    }
    content[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*content, f"{info}/RECORD"])
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in content.items():
            archive.writestr(path, text)
    return packed.getvalue()


class Index(TcpServer):
    """It answers only while `is_open` is set."""

    def __init__(self):
        self.files = {}
        self.upload_years = {}
        self.paths_asked = []
        self.credentials = None
        self.is_open = threading.Event()
        self.is_open.set()
        super().__init__(lambda connection: _Request(connection, ("", 0), self))

    @property
    def url(self):
        user = f"{self.credentials}@" if self.credentials else ""
        return f"http://{user}127.0.0.1:{self.port}/simple/"

    def add(self, name, version, year=2020, **details):
        file = f"{name}-{version}-py3-none-any.whl"
        self.files[file] = make_wheel(name, version, **details)
        self.upload_years[file] = year

    def _uploaded(self, file):
        return f"{self.upload_years.get(file, 2020)}-01-01T00:00:00Z"

    def page_at(self, path):
        name = path.strip("/").split("/")[-1]
        links = [
            f'<a href="/{file}" data-upload-time="{self._uploaded(file)}">{file}</a>'
            for file in self.files
            if file.split("-")[0] == name
        ]
        return self.files.get(name) or "".join(links).encode()


class _Request(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        index = self.server
        index.paths_asked.append(self.path)
        index.is_open.wait(DEADLINE)
        page = index.page_at(self.path)
        expected = "Basic " + base64.b64encode((index.credentials or "").encode()).decode()
        if index.credentials and self.headers["Authorization"] != expected:
            self.send_response(401)
        else:
            self.send_response(200 if page else 404)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        return page

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass
