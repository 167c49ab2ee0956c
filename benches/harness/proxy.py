"""A proxy on loopback that counts, delays and spoils requests. Headers pass unchanged, so signatures hold."""

import http.client
import random
import socket
import struct
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.s3 import LOOPBACK

FAULTS = ["503", "reset before", "reset after", "cut body", "stall"]
SLOW_DOWN = b"<Error><Code>SlowDown</Code></Error>"


@dataclass
class Traffic:
    port: int = 0
    # The size of each response's body.
    responses: list[int] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def proxy(
    upstream_port: int,
    delay_seconds: float = 0,
    fault_rate: float = 0,
    on_request: Callable[[str], None] = lambda _: None,
) -> Iterator[Traffic]:
    """Forward to `upstream_port`. `on_request` gets the path and query of each request first."""
    traffic, dice = Traffic(), random.Random(0)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with (
                closing(http.client.HTTPConnection(LOOPBACK, upstream_port)) as self.upstream,
                suppress(ConnectionError),
            ):
                super().handle()

        def forward(self) -> None:
            on_request(self.path)
            fault = dice.choice(FAULTS) if dice.random() < fault_rate else None
            if fault:
                traffic.faults[fault] += 1
            length = int(self.headers.get("Content-Length", 0))
            content = self.rfile.read(length)
            time.sleep(delay_seconds)
            if fault == "reset before" or len(content) < length:
                self.reset()
            elif fault == "503":
                self.answer(503, {}, b"" if self.command == "HEAD" else SLOW_DOWN, None)
            else:
                self.upstream.request(self.command, self.path, content or None, dict(self.headers))
                response = self.upstream.getresponse()
                self.answer(response.status, dict(response.getheaders()), response.read(), fault)

        def answer(self, status: int, headers: dict[str, str], body: bytes, fault: str | None) -> None:
            traffic.responses.append(len(body))
            if fault is None or (body and fault != "reset after"):
                headers.pop("Transfer-Encoding", None)
                self.send_response_only(status)
                for name, value in ({"Content-Length": str(len(body))} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body[: len(body) // 2] if fault else body)
            if fault == "stall":
                # Returns when the client gives up.
                self.rfile.read(1)
            if fault:
                self.reset()

        def reset(self) -> None:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
            self.close_connection = True

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    with Server((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        traffic.port = server.server_port
        try:
            yield traffic
        finally:
            server.shutdown()
