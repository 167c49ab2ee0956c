"""What a dataset on S3 costs to read, and how a build fares on a bad or distant network."""

import itertools
import subprocess
import threading
from collections.abc import Iterator

from harness.figures import Figure
from harness.process import Run, interleave, median_seconds, run
from harness.proxy import proxy
from harness.query_jobs import lookup_targets
from harness.s3 import BUCKET, Server, minio
from harness.workspace import Workspace


def lookup_cost(space: Workspace) -> Iterator[Figure]:
    if space.minio is None:
        yield Figure("lookup on S3", "not measured: give --minio")
        return
    dataset, targets = f"s3://{BUCKET}/dataset", lookup_targets(space)
    with minio(space.minio, space.empty_output("minio")) as server:
        run(space.binary, "build", *space.crawl(), "-o", dataset, env=server.environment(server.port))
        for name, url in targets.items():
            with proxy(server.port) as traffic:
                env = server.environment(traffic.port)
                result = run(
                    space.binary, "backlinks", dataset, url, "--limit=1000", "--format=json", env=env
                )
            rows, requests, size = result.output.count("\n"), len(traffic.responses), sum(traffic.responses)
            yield Figure(
                f"lookup on S3 of {name}, `--limit 1000`",
                f"{requests} requests and {size / 1e6:.2f} MB for {rows:,} rows",
                "at most 8 and 2 MB",
                rows > 0 and requests <= 8 and size <= 2e6,
            )


def digests(space: Workspace, server: Server, dataset: str) -> list[str]:
    """Return, for each table, the number of its rows and a sum of their hashes."""

    def query(sql: str) -> str:
        env = server.environment(server.port)
        return run(space.binary, "sql", dataset, "-c", sql, "--format=csv", env=env).output

    def digest(table: str) -> str:
        columns = query(f"select * from {table} limit 1").splitlines()[0]
        number = f"translate(left(md5(concat_ws('|', {columns})), 9), 'abcdef', '012345')::bigint"
        return query(f"select count(*), sum({number}) from {table}")

    return [digest(table) for table in ["pages", "edges", "backlinks"]]


def kill_while_uploading(space: Workspace, server: Server, command: list[str]) -> None:
    """Kill the command when it sends its first part, if it has a file large enough for that."""
    has_started = threading.Event()

    def kill_at_part(path: str) -> None:
        if "partNumber=" in path:
            has_started.wait()
            child.kill()

    with proxy(server.port, on_request=kill_at_part) as traffic:
        env = server.environment(traffic.port)
        with subprocess.Popen([str(space.binary), *command, "--quiet"], env=env) as child:
            has_started.set()


def faults(space: Workspace) -> Iterator[Figure]:
    if space.minio is None:
        yield Figure("build on a faulty network", "not measured: give --minio")
        return
    with minio(space.minio, space.empty_output("minio")) as server:
        build = ["build", server.upload(space.crawl(), "crawl"), "-o"]
        calm, troubled, killed = (f"s3://{BUCKET}/{name}" for name in ["calm", "troubled", "killed"])
        run(space.binary, *build, calm, env=server.environment(server.port))
        expected = digests(space, server, calm)

        with proxy(server.port, fault_rate=0.2) as traffic:
            seconds = run(space.binary, *build, troubled, env=server.environment(traffic.port)).seconds
        is_same = digests(space, server, troubled) == expected
        counts = ", ".join(f"{count} {fault}" for fault, count in sorted(traffic.faults.items()))
        yield Figure(
            "build from S3 to S3 while 20% of requests fail",
            f"{'the same' if is_same else 'other'} rows in {seconds:.0f} s ({counts})",
            "the same rows",
            is_same,
        )

        kill_while_uploading(space, server, [*build, killed])
        before = server.unfinished_uploads()
        run(space.binary, *build, killed, env=server.environment(server.port))
        after, is_same = server.unfinished_uploads(), digests(space, server, killed) == expected
        yield Figure(
            "unfinished uploads of a killed build",
            f"{before}, and {after} after the rerun, which gives {'the same' if is_same else 'other'} rows",
            "none after the rerun",
            (after == 0 and is_same) if before else None,
        )


def latency(space: Workspace) -> Iterator[Figure]:
    if space.minio is None:
        yield Figure("build on a distant network", "not measured: give --minio")
        return
    with minio(space.minio, space.empty_output("minio")) as server:
        crawl, numbers, requests = server.upload(space.crawl(), "crawl"), itertools.count(), []

        # Both go through the proxy, which takes its share of the processor either way.
        def build(delay_seconds: float) -> Run:
            with proxy(server.port, delay_seconds) as traffic:
                dataset, env = f"s3://{BUCKET}/dataset-{next(numbers)}", server.environment(traffic.port)
                result = run(space.binary, "build", crawl, "-o", dataset, env=env)
            requests.append(len(traffic.responses))
            return result

        near, far = map(median_seconds, interleave(space.repeats, lambda: build(0), lambda: build(0.05)))
        yield Figure(
            "build from S3 to S3 with 50 ms added to every request",
            f"{far:.1f} s against {near:.1f} s, or {far / near:.2f} times, in {requests[-1]} requests",
            "at most 1.3 times",
            far <= 1.3 * near,
        )
