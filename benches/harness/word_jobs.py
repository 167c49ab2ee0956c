"""Speed and results of `build --with words`, and of `search`."""

from collections.abc import Iterator
from pathlib import Path

from harness.build_jobs import nine_more, warm
from harness.figures import Figure
from harness.process import interleave, log, median_seconds, peak_megabytes, run
from harness.workspace import Workspace, script

QUERIES = ("the", "the and of to in", "privacy policy", "lighthouse")
DIFFERENCES = """
create external table peer stored as parquet location '{peer}';
create view differences as
select coalesce(ours.word, peer.word) as word, coalesce(ours.count, 0) as ours,
    coalesce(cast(peer.count as bigint), 0) as theirs
from word_counts as ours full join peer on ours.word = peer.word;
select word, ours, theirs from differences order by abs(ours - theirs) desc limit 20;
select sum(abs(ours - theirs)), sum(ours) from differences
"""


def words(space: Workspace) -> Iterator[Figure]:
    files, dataset = warm(space.crawl()), space.output("words")
    peer, ours = interleave(
        space.repeats,
        lambda: script("peer_words.py", *files, "-o", space.empty_output("peer-words")),
        lambda: space.build("words", files, "--with=words", "--memory=1GB"),
    )
    ratio, peak = median_seconds(peer) / median_seconds(ours), peak_megabytes(ours)
    yield Figure(
        "`build --with words`",
        f"{median_seconds(ours):.1f} s and {peak:.0f} MB, "
        f"the peer {median_seconds(peer):.1f} s: {ratio:.2f} times",
        "at least 4 times, under 1 GB",
        ratio >= 4 and peak < 1000,
    )
    query = DIFFERENCES.format(peer=space.output("peer-words") / "word_counts.parquet")
    *largest, totals = run(space.binary, "sql", dataset, "-c", query).output.splitlines()
    log("\n".join(largest[:-1]))
    differing, total = map(int, totals.split(","))
    yield Figure("its counts against the peer's", f"{differing:,} of {total:,} occurrences differ")
    for text in QUERIES:
        seconds = search_seconds(space, dataset, text)
        yield Figure(f"search for '{text}'", f"{seconds * 1000:.0f} ms", "under 100 ms", seconds < 0.1)


def search_seconds(space: Workspace, dataset: Path, text: str) -> float:
    return median_seconds([run(space.binary, "search", dataset, text) for _ in range(9)])


def search_at_ten_times(space: Workspace) -> Iterator[Figure]:
    if "words" not in space.built:
        space.build("words", space.crawl(), "--with=words")
    built = space.build("words-ten-times", space.crawl() + nine_more(space), "--with=words", "--memory=1GB")
    yield Figure("words of ten times the crawl", f"{built.seconds:.0f} s and {built.peak_megabytes:.0f} MB")
    for text in QUERIES:
        small, large = (
            search_seconds(space, space.output(name), text) for name in ("words", "words-ten-times")
        )
        yield Figure(
            f"search for '{text}' there",
            f"{large * 1000:.0f} ms against {small * 1000:.0f} ms: {large / small:.1f} times",
            "under 5 times",
            large < 5 * small,
        )
