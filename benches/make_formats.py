#!/usr/bin/env python3
"""Write the first pages of each WARC file again as WARC, WACZ, ARC and WAT, each in its own folder."""

import argparse
import gzip
import json
import multiprocessing
import re
import zipfile
from pathlib import Path
from typing import Any

from fastwarc.warc import ArchiveIterator, WarcRecord, WarcRecordType
from selectolax.lexbor import LexborHTMLParser

FORMATS = ("warc", "wacz", "arc", "wat")
REFERENCES = {"a": "href", "area": "href", "iframe": "src", "img": "src"}


def describe_response(block: bytes) -> dict[str, Any]:
    head, _, body = block.partition(b"\r\n\r\n")
    status_line, *fields = head.decode("latin-1").split("\r\n")
    links = []
    selector = ",".join(f"{tag}[{name}]" for tag, name in REFERENCES.items())
    for element in LexborHTMLParser(body).css(selector):
        tag, attributes = str(element.tag), element.attributes
        name = REFERENCES[tag]
        link = {"path": f"{tag.upper()}@/{name}", "url": attributes.get(name) or ""}
        link |= {key: value for key in ("rel", "alt", "title") if (value := attributes.get(key))}
        links.append(link | {"text": " ".join(element.text().split())[:128]})
    return {
        "HTTP-Response-Metadata": {
            "Response-Message": {"Status": status_line.split()[1]},
            "Headers": dict(field.split(": ", 1) for field in fields),
            "HTML-Metadata": {"Links": links},
        }
    }


def wat_record(record: WarcRecord, payload: dict[str, Any]) -> bytes:
    fields = dict(record.headers.items())
    envelope = {"Format": "WARC/1.0", "WARC-Header-Metadata": fields, "Payload-Metadata": payload}
    block = json.dumps({"Envelope": envelope}, separators=(",", ":"), ensure_ascii=False).encode()
    head = (
        f"WARC/1.0\r\nWARC-Type: metadata\r\nWARC-Target-URI: {fields.get('WARC-Target-URI', '')}\r\n"
        f"WARC-Date: {fields['WARC-Date']}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(block)}\r\n\r\n"
    )
    return gzip.compress(head.encode() + block + b"\r\n\r\n", 6)


def arc_record(record: WarcRecord, block: bytes) -> bytes:
    date = re.sub(r"\D", "", record.headers["WARC-Date"])
    line = f"{record.headers['WARC-Target-URI']} 192.0.2.1 {date} text/html {len(block)}\n"
    return gzip.compress(line.encode() + block + b"\n", 6)


def convert(job: tuple[Path, Path, int]) -> None:
    source, out, pages = job
    paths = {name: out / name / f"{source.name.split('.')[0]}.{name}.gz" for name in FORMATS}
    end = source.stat().st_size
    with paths["arc"].open("wb") as arc, paths["wat"].open("wb") as wat:
        for record in ArchiveIterator(str(source), parse_http=False):
            if pages == 0:
                end = record.stream_pos
                break
            payload = {}
            if record.record_type == WarcRecordType.response:
                block = record.reader.read()
                arc.write(arc_record(record, block))
                payload, pages = describe_response(block), pages - 1
            wat.write(wat_record(record, payload))
    with source.open("rb") as whole:
        paths["warc"].write_bytes(whole.read(end))
    with zipfile.ZipFile(paths["wacz"].with_suffix(""), "w") as package:
        package.write(paths["warc"], "archive/data.warc.gz")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", type=Path, nargs="+")
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--pages", type=int, default=4000, help="of each file")
    args = parser.parse_args()
    for name in FORMATS:
        (args.out / name).mkdir(parents=True, exist_ok=True)
    with multiprocessing.Pool() as pool:
        pool.map(convert, [(archive, args.out, args.pages) for archive in args.archives], 1)


if __name__ == "__main__":
    main()
