"""What a long job needs: surviving kills, adding to a dataset, shards, and very many inputs."""

import gzip
import hashlib
import random
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from harness.build_jobs import megabytes, warm
from harness.figures import Figure
from harness.process import Run, interleave, median_seconds, run
from harness.s3 import BUCKET, minio
from harness.workspace import Workspace

Environment = Mapping[str, str] | None

KILL_ROUNDS = 17
ORDERS = {
    "pages": "page_id",
    "edges": "page_id, target, kind",
    "inputs": "filename",
    "backlinks": "target, source",
    "two_hop": "target, source",
}


def digest(space: Workspace, dataset: str | Path, tables: list[str], env: Environment = None) -> str:
    statements = ";".join(f"select * from {table} order by {ORDERS[table]}" for table in tables)
    command: list[str | Path] = [space.binary, "sql", dataset, "-c", statements]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as query:
        assert query.stdout is not None
        hashed = hashlib.sha256()
        while block := query.stdout.read(1 << 20):
            hashed.update(block)
    return hashed.hexdigest() if query.returncode == 0 else f"unreadable: {dataset}"


def kill_rounds(space: Workspace, name: str, root: str, env: Environment) -> Figure:
    files = space.generated("crawl-small", lambda out: space.make_crawl(out, "--megabytes=12", "--files=8"))
    # Small runs, so that kills also fall between runs and between key ranges.
    small_runs = "--run-edges=10000"
    built = ["pages", "edges", "inputs", "backlinks"]

    def steps(dataset: str) -> list[tuple[list[str | Path], list[str]]]:
        return [
            ([space.binary, "build", *files[:6], "-o", dataset, small_runs], built),
            ([space.binary, "build", *files, "-o", dataset, small_runs], built),
            (
                [space.binary, "run", dataset, "backlinks", "two_hop", "--force", small_runs],
                ["backlinks", "two_hop"],
            ),
        ]

    calm = f"{root}/calm"
    expected = [
        (run(*command, env=env).seconds, digest(space, calm, tables, env)) for command, tables in steps(calm)
    ]
    moments, kills, wrong = random.Random(1), 0, 0
    for number in range(KILL_ROUNDS):
        dataset = f"{root}/{number}"
        for (command, tables), (seconds, rows) in zip(steps(dataset), expected, strict=True):
            with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as child:
                time.sleep(moments.uniform(0, 0.9 * seconds))
                child.kill()
            kills += child.returncode < 0
            run(*command, env=env)
            wrong += digest(space, dataset, tables, env) != rows
    return Figure(f"kills {name}", f"{wrong} reruns differ after {kills} kills", "none", wrong == 0)


def kills(space: Workspace) -> Iterator[Figure]:
    yield kill_rounds(space, "on disk", str(space.empty_output("kills")), None)
    if space.minio:
        with minio(space.minio, space.empty_output("minio")) as server:
            yield kill_rounds(space, "on S3", f"s3://{BUCKET}", server.environment(server.port))


def addition(space: Workspace) -> Iterator[Figure]:
    files = space.crawl()
    options = f"--megabytes={megabytes(files) / 20}", "--files=1", "--seed=3"
    more = space.generated("crawl-twentieth", lambda out: space.make_crawl(out, *options))

    def add() -> Run:
        shutil.copytree(space.dataset(), space.empty_output("added"))
        return run(space.binary, "build", *files, *warm(more), "-o", space.output("added"))

    full, added = interleave(space.repeats, lambda: space.build("full", warm(files + more)), add)
    share = median_seconds(added) / median_seconds(full)
    is_equal = len({digest(space, space.output(name), ["backlinks"]) for name in ("full", "added")}) == 1
    yield Figure(
        "adding 5% to the crawl",
        f"{median_seconds(added):.2f} s, a full build {median_seconds(full):.2f} s: {share:.0%}; "
        f"backlinks {'equal' if is_equal else 'differ'}",
        "at most a third",
        share <= 1 / 3 and is_equal,
    )


def shards(space: Workspace) -> Iterator[Figure]:
    dataset = space.empty_output("shards")
    command: list[str | Path] = [space.binary, "build", *space.crawl(), "-o", dataset, "--quiet"]
    children = [subprocess.Popen([*command, f"--shard={number}/4"]) for number in range(1, 5)]
    statuses = [child.wait() for child in children]
    run(space.binary, "build", "-o", dataset)
    digests = {digest(space, each, ["pages", "inputs", "backlinks"]) for each in (dataset, space.dataset())}
    is_equal = not any(statuses) and len(digests) == 1
    yield Figure("four shards at once against one run", "equal" if is_equal else "differ", "equal", is_equal)


def write_tiny_inputs(folder: Path, count: int) -> None:
    for number in range(count):
        links = "".join(
            f'<a href="https://site{(number + step * step) % count}.example/">{step}</a>'
            for step in range(10)
        )
        block = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n{links}"
        record = (
            f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: https://site{number}.example/\r\n"
            f"WARC-Date: 2025-01-01T00:00:00Z\r\nContent-Length: {len(block)}\r\n\r\n{block}\r\n\r\n"
        )
        (folder / f"{number}.warc.gz").write_bytes(gzip.compress(record.encode(), 1))


def tiny_inputs(space: Workspace, count: int) -> tuple[Run, Run, float]:
    """Return a build, the same command again, and the time of a lookup."""
    folder = space.generated(f"tiny-{count}", lambda out: write_tiny_inputs(out, count))[0].parent
    build, dataset = space.build("tiny", [folder]), space.output("tiny")
    rerun = run(space.binary, "build", folder, "-o", dataset)
    lookups = [run(space.binary, "backlinks", dataset, "site7.example") for _ in range(9)]
    return build, rerun, median_seconds(lookups)


def many_inputs(space: Workspace) -> Iterator[Figure]:
    (few, _, few_lookup), (many, rerun, lookup) = (tiny_inputs(space, count) for count in (10_000, 100_000))
    growth = many.seconds / few.seconds / 10
    yield Figure(
        "100,000 tiny inputs against 10,000",
        f"{many.seconds:.1f} s and {many.peak_megabytes:.0f} MB against {few.seconds:.1f} s and "
        f"{few.peak_megabytes:.0f} MB: {growth:.2f} times linear",
        "at most 1.3 times linear",
        growth <= 1.3 and many.peak_megabytes <= 10 * few.peak_megabytes,
    )
    yield Figure("the same command again", f"{rerun.seconds:.1f} s", "under 10 s", rerun.seconds < 10)
    yield Figure(
        "a lookup there",
        f"{lookup * 1000:.0f} ms against {few_lookup * 1000:.0f} ms",
        "under 50 ms",
        lookup < 0.05,
    )
