#!/usr/bin/env python3
"""Write hourly logs of the size and shape of Wikimedia's pageviews files.

Each has about 5 million lines in order of project and title, of which about 1.7 million are of the
English Wikipedia and its mobile site. Their titles follow a Zipf law over 10 million, with a daily
rhythm; some are in other namespaces, are media files, or are percent-encoded. The lines of the other
projects are the same in every hour, so they are deflated once.
"""

import argparse
import multiprocessing
import struct
import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
SYLLABLES = [c + v + e for c in "bcdfghklmnprstvw" for v in "aeiou" for e in ("", "n", "r", "s", "l")]
STARTS = [""] * 188 + ["File:", "Category:", "Talk:", "User:", "Template:", "Special:"] * 2
ENDS = (
    [""] * 180
    + ["_(film)", "_(band)", ":_Part_II", "_F.C.", "é"] * 3
    + ["%C3%A9"] * 2
    + [".jpg", "#Life", "++"]
)
BEFORE, AFTER = ("ar", "commons.m", "de", "de.m"), ("es", "es.m", "fr", "fr.m", "ja", "ru")
shared: dict[str, Any] = {}


def make_titles(random: np.random.Generator, count: int) -> Any:
    words = ["".join(parts).title() for parts in random.choice(SYLLABLES, (200_000, 2))]

    def pick(choices: list[str], skew: float = 1) -> Any:
        return pa.array(choices).take((random.random(count) ** skew * len(choices)).astype(np.int64))

    third = pick([""] * 300_000 + ["_" + word for word in words])
    parts = pick(STARTS), pick(words, 3), "_", pick(words, 2), third, pick(ENDS)
    return pc.unique(pc.binary_join_element_wise(*parts, "")).sort()


def lines(random: np.random.Generator, project: str, factor: float) -> bytes:
    views = np.asarray(random.poisson(shared["rates"] * factor))
    seen = np.flatnonzero(views)
    cells = project, shared["titles"].take(seen), pa.array(views[seen]).cast(pa.string()), "0\n"
    text = pc.binary_join_element_wise(*cells, " ")
    return bytes(text.buffers()[2])[: np.frombuffer(text.buffers()[1], np.int32)[len(text)]]


def deflated(text: bytes, level: int, ending: int = zlib.Z_FULL_FLUSH) -> tuple[bytes, bytes]:
    deflater = zlib.compressobj(level, wbits=-15)
    return text, deflater.compress(text) + deflater.flush(ending)


def write_hour(out: Path, seed: int, hour: int) -> None:
    random, rhythm = np.random.default_rng([seed, hour]), 1 + 0.25 * np.sin(hour / 24 * 2 * np.pi)
    english = deflated(lines(random, "en", rhythm) + lines(random, "en.m", rhythm), 3)
    parts, checksum = (shared["before"], english, shared["after"]), 0
    for text, _ in parts:
        checksum = zlib.crc32(text, checksum)
    trailer = struct.pack("<II", checksum, sum(len(text) for text, _ in parts))
    end = datetime(2024, 8, 1, 1, tzinfo=UTC) + timedelta(hours=hour)
    body = b"".join(stored for _, stored in parts)
    (out / f"pageviews-{end:%Y%m%d-%H%M%S}.gz").write_bytes(GZIP_HEADER + body + trailer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--hours", type=int, default=48)
    parser.add_argument("--lines", type=int, default=5_000_000, help="about so many in each hour")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    random = np.random.default_rng(args.seed)
    shared["titles"] = make_titles(random, 2 * args.lines)
    shared["rates"] = (args.lines / 17 / (1 + random.permutation(len(shared["titles"])))) ** 1.25
    for name, projects, ending in (("before", BEFORE, zlib.Z_FULL_FLUSH), ("after", AFTER, zlib.Z_FINISH)):
        shared[name] = deflated(b"".join(lines(random, each, 0.255) for each in projects), 6, ending)
    args.out.mkdir(parents=True, exist_ok=True)
    with multiprocessing.get_context("fork").Pool() as pool:
        pool.starmap(write_hour, [(args.out, args.seed, hour) for hour in range(args.hours)], 1)


if __name__ == "__main__":
    main()
