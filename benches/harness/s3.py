"""A MinIO server on loopback."""

import hashlib
import hmac
import http.client
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.process import CommandError

LOOPBACK = "127.0.0.1"
BUCKET = "bench"
START_SECONDS = 60


@dataclass(frozen=True)
class Server:
    port: int
    key: str
    secret: str
    folder: Path

    def environment(self, port: int) -> dict[str, str]:
        """Return the variables of a client that connects to `port`, without the user's own AWS settings."""
        return {
            "PATH": os.environ["PATH"],
            "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}",
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def upload(self, files: Sequence[Path], prefix: str) -> str:
        """Return the URL of the prefix under which the files then lie."""
        for file in files:
            path = f"/{BUCKET}/{prefix}/{file.name}"
            headers = self.signed_put(path) | {"content-length": str(file.stat().st_size)}
            with closing(http.client.HTTPConnection(LOOPBACK, self.port)) as link, file.open("rb") as body:
                link.request("PUT", path, body, headers)
                if (status := link.getresponse().status) != 200:
                    raise CommandError(f"MinIO answered the upload of {file} with {status}")
        return f"s3://{BUCKET}/{prefix}"

    def signed_put(self, path: str) -> dict[str, str]:
        """Return the headers of Signature Version 4 for a path that needs no escapes."""
        now, payload = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), "UNSIGNED-PAYLOAD"
        headers = {"host": f"{LOOPBACK}:{self.port}", "x-amz-content-sha256": payload, "x-amz-date": now}
        names, scope = ";".join(headers), f"{now[:8]}/us-east-1/s3/aws4_request"
        lines = [f"{name}:{value}" for name, value in headers.items()]
        digest = hashlib.sha256("\n".join(["PUT", path, "", *lines, "", names, payload]).encode())
        key = f"AWS4{self.secret}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{digest.hexdigest()}"]:
            key = hmac.digest(key, part.encode(), "sha256")
        fields = f"Credential={self.key}/{scope}, SignedHeaders={names}, Signature={key.hex()}"
        return headers | {"authorization": f"AWS4-HMAC-SHA256 {fields}"}

    def unfinished_uploads(self) -> int:
        """Count them on the server's disk, which does not depend on how it lists them."""
        return len(list((self.folder / "data/.minio.sys/multipart").glob("*/*/xl.meta")))


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def is_ready(port: int) -> bool:
    with suppress(OSError), closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    return False


@contextmanager
def minio(binary: Path, folder: Path) -> Iterator[Server]:
    """Serve one empty bucket from `folder`."""
    server = Server(free_port(), "bench", secrets.token_hex(16), folder)
    (folder / "data" / BUCKET).mkdir(parents=True)
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "MINIO_ROOT_USER": server.key,
        "MINIO_ROOT_PASSWORD": server.secret,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    command = [str(binary), "server", "--address", f"{LOOPBACK}:{server.port}", str(folder / "data")]
    log = folder / "minio.log"
    with log.open("wb") as out, subprocess.Popen(command, env=env, stdout=out, stderr=out) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_ready(server.port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise CommandError(f"MinIO did not start: see {log}")
                time.sleep(0.1)
            yield server
        finally:
            process.terminate()
