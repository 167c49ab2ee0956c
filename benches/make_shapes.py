#!/usr/bin/env python3
"""Write inputs of many formats and shapes, each in its own folder, from a seed.

Some hold the pages of a crawl from make_crawl.py in another form; the others are made up.
"""

import argparse
import gzip
import multiprocessing
import random
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import zstandard
from move_crawl import members

Page = tuple[str, bytes]
HTML = b"HTTP/1.1 200 OK\r\nContent-Type: text/html"
WORDS = ["home", "news", "links", "about", "photos", "guest book", "music", "next page", "cool site", "mail"]


def record(url: str, block: bytes, kind: str = "response", year: int = 2026) -> bytes:
    content = "application/http; msgtype=response" if kind == "response" else "text/plain"
    head = (
        f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\nWARC-Date: {year}-03-01T00:00:00Z\r\n"
        f"Content-Type: {content}\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return gzip.compress(head.encode() + block + b"\r\n\r\n", 1)


def pages_of(file: Path) -> Iterator[Page]:
    for member in members(file):
        if member.startswith(b"WARC/1.0\r\nWARC-Type: response"):
            head, _, body = member[:-4].split(b"\r\n\r\n", 2)
            yield head.split(b"Target-URI: ")[1].split(b"\r\n")[0].decode(), body


def legacy(number: int, url: str, body: bytes) -> bytes:
    """Return a page in an old encoding, which every other one leaves to be detected."""
    charset = ("windows-1252", "shift_jis", "windows-1251")[number % 3]
    text = re.sub(r"charset\s*=", "x=", body.decode(errors="replace"), flags=re.I)
    declared = f"; charset={charset}" if number % 2 else ""
    return record(url, HTML + declared.encode() + b"\r\n\r\n" + text.encode(charset, "xmlcharrefreplace"))


def dat_record(url: str, body: bytes) -> bytes:
    links = re.findall(rb'href="https?://([!#-~]+)"', body)
    block = b"m text/html\ns 200\n" + b"".join(b"l %b\n" % link for link in links)
    line = f"{url.replace(' ', '%20')} 192.0.2.1 20260301000000 alexa/dat {len(block)}\n"
    return gzip.compress(line.encode() + block + b"\n", 1)


def made_up(choose: random.Random, count: int, links: int, hosts: int, year: int = 2026) -> Iterator[bytes]:
    """Yield pages as people wrote them in the 1990s, among them redirects and pages that are gone."""

    def url(page: int) -> str:
        return f"http://www.site{page % hosts}.com/~user{page % 97}/page{page}.html"

    for page in range(count):
        targets = choose.choices(range(10 * max(count, links)), k=links)
        anchors = "".join(f"<LI><A HREF={url(each)}>{WORDS[each % 10]}</A>\n" for each in targets)
        body = f"<TITLE>Page {page}</TITLE><BODY BGCOLOR=#ffffff><FONT SIZE=+1><B>Welcome!<P><UL>{anchors}"
        block = HTML + b"\r\n\r\n" + body.encode()
        if page % 10 == 0:
            block = f"HTTP/1.0 302 Moved\r\nLocation: {url(choose.randrange(count))}\r\n\r\n".encode()
        yield record(url(page), b"HTTP/1.0 404 Not Found\r\n\r\n" if page % 25 == 1 else block, year=year)


def write_shapes(file: Path, out: Path, scale: int, seed: int) -> None:
    choose, stem, pages = random.Random(f"{seed}{file.name}"), file.name.split(".")[0], list(pages_of(file))
    plain = b"".join(members(file))
    text = re.compile(rb"<(?:script|style).*?</(?:script|style)>|<[^>]*>", re.S)
    shapes: dict[str, Callable[[], Iterable[bytes]]] = {
        "plain.warc": lambda: [plain],
        "whole-gzip.warc.gz": lambda: [gzip.compress(plain, 1)],
        "zstd.warc.zst": lambda: map(zstandard.ZstdCompressor().compress, members(file)),
        "legacy.warc.gz": lambda: (legacy(number, *page) for number, page in enumerate(pages)),
        "wet.wet.gz": lambda: (record(url, text.sub(b" ", body), "conversion") for url, body in pages),
        "dat.dat.gz": lambda: (dat_record(*page) for page in pages),
        "list.txt": lambda: (
            b"%b\t%b\n" % (url.encode(), body.replace(b"\n", b":nl:")) for url, body in pages
        ),
        "1990s.warc.gz": lambda: made_up(choose, 3000 * scale, 8, 5000),
        "1990s-later.warc.gz": lambda: made_up(choose, 3000 * scale, 8, 5000, 2027),
        "farms.warc.gz": lambda: made_up(choose, 5 * scale, 10_000, 100_000),
        "one-domain.warc.gz": lambda: made_up(choose, 500 * scale, 100, 1),
    }
    for name, parts in shapes.items():
        folder, ending = name.split(".", 1)
        (out / folder).mkdir(exist_ok=True)
        with (out / folder / f"{stem}-{folder}.{ending}").open("wb") as target:
            target.writelines(parts())
    (out / "tiny").mkdir(exist_ok=True)
    for number, (url, body) in enumerate(pages):
        (out / "tiny" / f"{stem}-{number}.warc.gz").write_bytes(record(url, HTML + b"\r\n\r\n" + body))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", type=Path, nargs="+")
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--scale", type=int, default=1, help="of the made-up inputs")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    (args.out / "one-file").mkdir(parents=True)
    (args.out / "one-file/all.warc.gz").write_bytes(b"".join(map(Path.read_bytes, args.archives)))
    with multiprocessing.Pool() as pool:
        pool.starmap(write_shapes, [(file, args.out, args.scale, args.seed) for file in args.archives], 1)


if __name__ == "__main__":
    main()
