"""Datasets for the tests of the Python module and of the explorer."""

import gzip
import os
import subprocess
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import pytest

import warcgraph

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug" / "warcgraph"
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>\"'"
ESCAPED = MARKUP.replace("&", "&amp;").replace("<", "&lt;").replace('"', "&quot;")


def capture(url, html):
    block = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n{html}".encode()
    head = f"WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: {url}\r\nWARC-Date: 2025-01-01T00:00:00Z\r\n"
    return f"{head}Content-Length: {len(block)}\r\n\r\n".encode() + block + b"\r\n\r\n"


@contextmanager
def serving(dataset):
    command = [BINARY, "serve", dataset, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(word for word in server.stderr.readline().split() if word.startswith("http://"))
        finally:
            server.terminate()


@pytest.fixture(scope="session")
def coast(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample") / "coast"
    for crawl in ("2025-01", "2025-07"):
        warcgraph.build(ROOT / "data/sample" / crawl, folder, crawl=crawl, with_="words")
    dataset = warcgraph.trends(ROOT / "data/views/daily.csv", folder)
    dataset.run("domains", "outlinks", "backlink_changes", "spikes", "related_topics")
    return folder


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """Markup in every place that a stranger can fill, and logs with one spike."""
    folder = tmp_path_factory.mktemp("hostile")
    links = [f"http://victim.example/?{ESCAPED}", "http://victim.example/", f"x-app:{ESCAPED}"]
    html = f"<title>evil {ESCAPED}</title><script>alert(3)</script>"
    html += "".join(f'<a href="{link}">{ESCAPED}</a>' for link in links)
    (folder / "a.warc").write_bytes(capture("http://evil.example/", html))
    quoted = '"' + MARKUP.replace('"', '""') + '"'
    (folder / "edges.csv").write_text(
        f"source,target\njavascript:alert(4),http://victim.example/\n{quoted},http://victim.example/\n"
    )
    (folder / "logs").mkdir()
    for hour in range(96):
        end = datetime(2025, 1, 1) + timedelta(hours=hour + 1)
        text = f"en {MARKUP.replace(' ', '_')} {900 if hour == 60 else 50} 0\n"
        (folder / f"logs/pageviews-{end:%Y%m%d-%H%M%S}.gz").write_bytes(gzip.compress(text.encode()))
    warcgraph.build([folder / "a.warc", folder / "edges.csv"], folder / "out", with_="words")
    warcgraph.trends(folder / "logs", folder / "out").run("domains", "outlinks", "spikes")
    return folder / "out"
