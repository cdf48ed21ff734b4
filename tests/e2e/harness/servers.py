"""Servers on the host's loopback, for a sandbox to reach or to be kept from."""

import contextlib
import functools
import http.server
import socket
import socketserver
import ssl
import struct
import threading
from collections.abc import Callable
from pathlib import Path

from harness.waiting import DEADLINE

Handler = Callable[[socket.socket], object]

A, AAAA = 1, 28


class _Background(socketserver.BaseServer):
    daemon_threads = True

    @property
    def port(self) -> int:
        return self.server_address[1]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class TcpServer(_Background, socketserver.ThreadingTCPServer):
    """`results` has what the handler returned for each connection, or the error that it raised."""

    request_queue_size = 4096

    def __init__(self, handler: Handler, address: str = "127.0.0.1") -> None:
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, 0), socketserver.BaseRequestHandler)
        self.handler = handler
        self.connections = 0
        self.results: list[object] = []

    def verify_request(self, request, client_address) -> bool:
        self.connections += 1
        return True

    def finish_request(self, request, client_address) -> None:
        request.settimeout(DEADLINE)
        try:
            self.results.append(self.handler(request))
        except OSError as error:
            self.results.append(type(error))


def echo(connection: socket.socket) -> None:
    while data := connection.recv(1 << 16):
        connection.sendall(data)


def record(connection: socket.socket) -> bytes:
    """All that arrives, however the connection ends."""
    received = bytearray()
    with contextlib.suppress(ConnectionResetError):
        while data := connection.recv(1 << 16):
            received += data
    return bytes(received)


class _QuietFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_) -> None:
        pass


def website(directory: Path, key_and_certificate: Path | None = None) -> Handler:
    serve = functools.partial(_QuietFiles, client_address=("", 0), server=None, directory=directory)
    if key_and_certificate is None:
        return serve
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(key_and_certificate)

    def serve_over_tls(connection: socket.socket) -> None:
        with context.wrap_socket(connection, server_side=True) as secured:
            serve(secured)

    return serve_over_tls


class Proxy(TcpServer):
    """Answers any request with `reply`, and then plays the far end itself."""

    def __init__(self, far_end: Handler, address: str = "127.0.0.1") -> None:
        super().__init__(self._tunnel, address)
        self.far_end = far_end
        self.reply = b"HTTP/1.1 200 Connection established\r\n\r\n"
        self.requests: list[list[str]] = []

    def _tunnel(self, connection: socket.socket) -> object:
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
            head += byte
        self.requests.append(head.decode().strip().splitlines())
        connection.sendall(self.reply)
        return self.far_end(connection)


class DnsServer(_Background, socketserver.UDPServer):
    """Knows the names in `records`, and lists in `questions` every name that it is asked for."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.records: dict[str, str] = {}
        self.questions: list[tuple[str, int]] = []
        self.silent = False

    def finish_request(self, request, client_address) -> None:
        query, server = request
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode())
            at += 1 + length
        name, (kind,) = ".".join(labels), struct.unpack_from("!H", query, at + 1)
        self.questions.append((name, kind))
        answer = self._answer(name, kind)
        flags = 0x8180 if name in self.records else 0x8183
        header = query[:2] + struct.pack("!5H", flags, 1, bool(answer), 0, 0)
        if not self.silent:
            server.sendto(header + query[12 : at + 5] + answer, client_address)

    def _answer(self, name: str, kind: int) -> bytes:
        address = self.records.get(name)
        if address is None or kind != (AAAA if ":" in address else A):
            return b""
        data = socket.inet_pton(socket.AF_INET6 if kind == AAAA else socket.AF_INET, address)
        return struct.pack("!3HIH", 0xC00C, kind, 1, 60, len(data)) + data


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def has_ipv6() -> bool:
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False
