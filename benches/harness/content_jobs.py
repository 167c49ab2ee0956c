"""The content store, `get` and `subset`, against warcio."""

import csv
import io
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from warcio.archiveiterator import ArchiveIterator

from harness.build_jobs import warm
from harness.figures import Figure
from harness.process import Run, interleave, log, median_seconds, peak_megabytes, run
from harness.workspace import Workspace

CONDITION = "length(host) % 4 = 0"
EDGES = "select count(*), sum(domain_hash(concat_ws(' ', source, target, kind, anchor)) % 1000003) from edges"
CAPTURES = """
select url, fetch_time, holder_id is null and not is_empty as is_absent, is_empty, format,
    is_truncated, warc_record_offset, warc_inner_offset, warc_entry,
    count(*) over (partition by url, fetch_time) as twins
from page_index
"""


def store_bytes(dataset: Path) -> int:
    folders = ("packs", "content", "page_content", "content_index")
    return sum(file.stat().st_size for name in folders for file in (dataset / name).rglob("*.*"))


def store(space: Workspace) -> Iterator[Figure]:
    files, dataset = warm(space.crawl()), space.output("content")
    plain, ours = interleave(
        space.repeats,
        lambda: space.build("dataset", files),
        lambda: space.build("content", files, "--with=content", "--memory=1GB"),
    )
    ratio = median_seconds(ours) / median_seconds(plain)
    yield Figure(
        "`build --with content`",
        f"{median_seconds(ours):.1f} s and {peak_megabytes(ours):.0f} MB, "
        f"a plain build {median_seconds(plain):.1f} s: {ratio:.2f} times as long",
        "at most 3 times",
        ratio <= 3,
    )

    def rename(out: Path) -> None:
        for file in files:
            os.link(file, out / f"again-{file.name}")

    before = store_bytes(dataset)
    run(space.binary, "build", *space.generated("crawl-again", rename), "-o", dataset, "--crawl=again")
    growth = store_bytes(dataset) / before - 1
    yield Figure(
        f"the same pages again, on {before / 1e6:.0f} MB", f"{growth:+.2%}", "under 2%", growth < 0.02
    )
    url = run(space.binary, "sql", dataset, "-c", "select min(url) from pages", "--format=json").output
    for name in ("content", "dataset"):
        command = space.binary, "get", space.output(name), json.loads(url).popitem()[1]
        seconds = median_seconds([run(*command) for _ in range(9)])
        yield Figure(
            f"`get` from the {'store' if name == 'content' else 'archive'}", f"{seconds * 1000:.0f} ms"
        )


def warcio_payloads(archive: Path) -> dict[int, bytes]:
    """Return the payloads by offset, up to the first record that warcio cannot read."""
    payloads = {}
    with archive.open("rb") as stream:
        records = ArchiveIterator(stream, arc2warc=True)
        try:
            for record in records:
                payload = record.content_stream().read()
                payloads[records.get_record_offset()] = payload
        except Exception as error:  # noqa: BLE001
            log(f"  warcio stops in {archive.name}: {str(error).strip():.60}")
    return payloads


def built_corpus(space: Workspace, *options: str) -> Iterator[tuple[Path, Path]]:
    """Yield each archive that can be read, with its dataset."""
    for archive in sorted(space.corpus.rglob("*.*")) if space.corpus else []:
        dataset = space.empty_output("corpus" + "".join(options))
        if ".paths" not in archive.name and archive.is_file():
            run(space.binary, "build", archive, "-o", dataset, *options, statuses=(0, 1))
            if dataset.exists():
                yield archive, dataset


def exact_bytes(space: Workspace) -> Iterator[Figure]:
    verdicts: Counter[str] = Counter()
    for (archive, plain), (_, stored) in zip(
        built_corpus(space), built_corpus(space, "--with=content"), strict=True
    ):
        expected = warcio_payloads(archive)
        rows = run(space.binary, "sql", plain, "-c", CAPTURES, "--format=json").output
        for row in map(json.loads, rows.split("\n")[:-1]):
            at = ["--at", row["fetch_time"]] if row.get("fetch_time") else []
            first, second = (
                subprocess.run(
                    [space.binary, "get", dataset, row["url"], *at], capture_output=True, check=False
                )
                for dataset in (plain, stored)
            )
            is_addressed = row.get("warc_entry") is None and row.get("warc_inner_offset") is None
            theirs = (
                b""
                if row["is_empty"]
                else expected.get(row.get("warc_record_offset"))
                if is_addressed
                else None
            )
            if (first.stdout, first.returncode) != (second.stdout, second.returncode):
                verdict = "WRONG: the store and the archive differ"
            elif row["twins"] > 1:
                verdict = "share their URL and time"
            elif row["is_absent"] or row.get("format") in ("wat", "wet", "dat"):
                verdict = (
                    "said to be absent"
                    if b"add the archive" in first.stderr
                    else "WRONG: not said to be absent"
                )
            elif first.returncode != 0:
                verdict = "WRONG: failed"
            elif theirs is None:
                verdict = "out of warcio's reach"
            else:
                verdict = "equal to warcio's" if first.stdout == theirs else "unlike warcio's"
            verdicts[verdict] += 1
            if verdict.startswith(("WRONG", "unlike")):
                sizes = f"{len(first.stdout)} against {len(theirs or b'')} bytes"
                log(f"  {verdict}: {archive} {row['url']:.80}: {sizes}, cut: {row.get('is_truncated')}")
                log(f"    {first.stdout[:20]!r} against {(theirs or b'')[:20]!r}")
    if verdicts:
        summary = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
        yield Figure("`get` of each capture in the corpus", summary, "none wrong", "WRONG" not in summary)


def warcio_check(*files: Path) -> Run:
    return run(sys.executable, "-m", "warcio.cli", "check", *files, statuses=(0, 1))


def subsets(space: Workspace) -> Iterator[Figure]:
    dataset, warc = space.dataset(), space.output("subset.warc.gz")
    written = run(space.binary, "subset", dataset, "--where", CONDITION, "-o", warc)
    space.build("from-subset", [warc])
    filtered = f"{EDGES} where page_id in (select page_id from pages where {CONDITION})"
    expected = run(space.binary, "sql", dataset, "-c", filtered).output
    is_same = expected == run(space.binary, "sql", space.output("from-subset"), "-c", EDGES).output
    is_valid = warcio_check(warc).status == 0
    edges = int(list(csv.reader(io.StringIO(expected)))[1][0])
    yield Figure(
        f"a subset WARC of {warc.stat().st_size / 1e6:.0f} MB",
        f"{written.seconds:.1f} s; {edges:,} edges, {'as' if is_same else 'NOT as'} by the filter; "
        f"`warcio check` {'accepts' if is_valid else 'REFUSES'} it",
        "the same, and valid",
        is_same and is_valid,
    )
    verdicts: Counter[str] = Counter()
    for archive, whole in built_corpus(space):
        warc.unlink(missing_ok=True)
        run(space.binary, "subset", whole, "--where=true", "-o", warc, statuses=(0, 1))
        if not warc.exists():
            continue
        space.build("from-subset", [warc])
        links = EDGES.replace("edges", "links")
        sums = {
            run(space.binary, "sql", each, "-c", links).output
            for each in (whole, space.output("from-subset"))
        }
        if len(sums) > 1:
            verdict = "WRONG: with other links"
        elif warcio_check(warc).status == 0:
            verdict = "accepted"
        else:
            verdict = "refused, as their source is" if warcio_check(archive).status else "WRONG: refused"
        verdicts[verdict] += 1
        if verdict != "accepted":
            log(f"  {verdict}: {archive}")
    if verdicts:
        summary = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
        yield Figure("subsets of the corpus in `warcio check`", summary, "none wrong", "WRONG" not in summary)
