"""Speed, memory and results of `warcgraph build`."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from harness.figures import Figure
from harness.process import CommandError, interleave, log, median_seconds, peak_megabytes
from harness.workspace import Workspace, script

MEMORY_MEGABYTES = 512
MEMORY_TARGET = f"under {MEMORY_MEGABYTES} MB"


def megabytes(files: list[Path]) -> float:
    return sum(file.stat().st_size for file in files) / 1e6


def warm(files: list[Path]) -> list[Path]:
    """Read the files into the page cache, so that no contender pays for the disk."""
    for file in files:
        with file.open("rb") as stream:
            while stream.read(1 << 20):
                pass
    return files


def against_peer(space: Workspace) -> Iterator[Figure]:
    files = space.crawl()
    peer, ours = interleave(
        space.repeats,
        lambda: space.build_with_peer("peer", warm(files)),
        lambda: space.build("dataset", warm(files)),
    )
    ratio, peak = median_seconds(peer) / median_seconds(ours), peak_megabytes(ours)
    yield Figure(
        f"build of {megabytes(files):,.0f} MB in {len(files)} files",
        f"{median_seconds(ours):.2f} s, the peer {median_seconds(peer):.2f} s: {ratio:.2f} times as fast",
        "at least 6 times",
        ratio >= 6,
    )
    yield Figure(
        "peak memory of that build",
        f"{peak:.0f} MB, the peer's largest process {peak_megabytes(peer):.0f} MB",
        MEMORY_TARGET,
        peak < MEMORY_MEGABYTES,
    )


def compare_edges(name: str, dataset: Path, peer: Path) -> Figure:
    tables = dataset / "edges/**/*.parquet", peer / "edges/*.parquet"
    result = script("peer.py", "compare", *tables, "--columns", "source, target, kind", statuses=(0, 1))
    if not result.output:
        raise CommandError(f"peer.py cannot compare {tables[0]} with {tables[1]}")
    log(result.output.rstrip())
    return Figure(
        f"edges of {name} against the peer's",
        result.output.splitlines()[-1],
        "none differ",
        result.status == 0,
    )


def same_edges_as_peer(space: Workspace) -> Iterator[Figure]:
    if "peer" not in space.built:
        space.build_with_peer("peer", space.crawl())
    yield compare_edges("the crawl", space.dataset(), space.output("peer"))
    for archive in space.archives:
        space.build("archive", [archive])
        space.build_with_peer("archive-peer", [archive])
        yield compare_edges(archive.name, space.output("archive"), space.output("archive-peer"))


def one_file(space: Workspace) -> Iterator[Figure]:
    files = space.crawl()

    def concatenate(out: Path) -> None:
        with (out / "whole.warc.gz").open("wb") as whole:
            for file in files:
                with file.open("rb") as part:
                    shutil.copyfileobj(part, whole)

    whole = space.generated("crawl-one-file", concatenate)
    warm(files + whole)
    several, one = interleave(
        space.repeats, lambda: space.build("dataset", files), lambda: space.build("one-file", whole)
    )
    ratio = median_seconds(one) / median_seconds(several)
    yield Figure(
        "the same crawl as one file",
        f"{median_seconds(one):.2f} s against {median_seconds(several):.2f} s: {ratio - 1:+.0%}",
        "at most +15%",
        ratio <= 1.15,
    )


def nine_more(space: Workspace) -> list[Path]:
    """Return the files that make the crawl ten times as large."""
    files = space.crawl()
    if space.is_full:
        options = f"--megabytes={9 * megabytes(files)}", f"--files={9 * len(files)}", "--seed=2"
        return space.generated("crawl-nine-more", lambda out: space.make_crawl(out, *options))
    return space.generated(
        "crawl-nine-moved", lambda out: script("move_crawl.py", *files, "-o", out, "--copies=9")
    )


def ten_times(space: Workspace) -> Iterator[Figure]:
    files, more = space.crawl(), nine_more(space)
    for name, inputs in (("limited", files), ("ten-times", files + more)):
        result = space.build(name, inputs, f"--memory={MEMORY_MEGABYTES}MB")
        yield Figure(
            f"peak memory for {megabytes(inputs):,.0f} MB under `--memory {MEMORY_MEGABYTES}MB`",
            f"{result.peak_megabytes:.0f} MB, in {result.seconds:.1f} s",
            MEMORY_TARGET,
            result.peak_megabytes < MEMORY_MEGABYTES,
        )
