"""The explorer and the Python module, on the generated graph."""

import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

from harness import graph_jobs
from harness.figures import Figure
from harness.process import log, run
from harness.workspace import Workspace

CLIENTS, LOAD_SECONDS = 50, 60
READERS = {
    "warcgraph": "import warcgraph\n"
    "read = lambda: pyarrow.table(warcgraph.open(folder).sql('select * from edges'))",
    "pyarrow": "import pyarrow.parquet\n"
    "read = lambda: pyarrow.parquet.read_table(f'{folder}/edges', partitioning=None)",
}
TIMED_READ = """
import pyarrow, sys, time
folder = sys.argv[1]
{reader}
start = time.perf_counter()
print(read().num_rows, time.perf_counter() - start)
"""


@contextmanager
def serving(space: Workspace, dataset: Path) -> Iterator[tuple[str, int]]:
    """Yield the server's address and process id."""
    command = [str(space.binary), "serve", str(dataset), "--listen=127.0.0.1:0", graph_jobs.MEMORY]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            yield server.stderr.readline().split("//")[1].split("/")[0], server.pid
        finally:
            server.terminate()


def fetch(address: str, page: str) -> tuple[bool, float]:
    """Return whether it succeeded, and the seconds that it took."""
    connection, start = HTTPConnection(address, timeout=60), time.perf_counter()
    try:
        connection.request("GET", page)
        response = connection.getresponse()
        response.read()
        return response.status < 400, time.perf_counter() - start
    except OSError:
        return False, time.perf_counter() - start
    finally:
        connection.close()


def peak_megabytes_of(process: int) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def explorer(space: Workspace) -> Iterator[Figure]:
    dataset = graph_jobs.dataset(space)
    run(space.binary, "run", dataset, "domains", "outlinks", "backlink_changes")

    def values(query: str) -> list[str]:
        return run(space.binary, "sql", dataset, "-c", query, "--format=tsv").output.splitlines()[1:]

    def page(**parameters: str | int) -> str:
        return "/links?" + urlencode(parameters)

    hub, count = values("select target, count(*) from backlinks group by 1 order by 2 desc limit 1")[0].split(
        "\t"
    )
    [domain] = values("select domain from domains order by in_links desc limit 1")
    others = values("select source from backlinks where random() < 0.00001")
    pages = ["/", "/trends", "/search?q=word", "/search?" + urlencode({"q": domain})]
    pages += [page(url=hub, hops=hops) for hops in (1, 2, 3)] + [
        page(domain=domain, hops=hops) for hops in (1, 3)
    ]
    pages += [page(url=hub, backlinks=int(count) // 25), "/api" + page(url=hub)]
    pages += [page(url=url, hops=3) for url in others[:10]]
    with serving(space, dataset) as (address, process):
        times = {each: statistics.median(fetch(address, each)[1] for _ in range(5)) for each in pages}
        log("\n".join(f"  {seconds * 1000:4.0f} ms {each}" for each, seconds in times.items()))
        slowest, middle = max(times.values()), statistics.median(times.values())
        yield Figure(
            f"{len(pages)} pages, with those of a hub of {int(count):,} backlinks",
            f"median {middle * 1000:.0f} ms, the slowest {slowest * 1000:.0f} ms",
            "under 200 ms",
            slowest < 0.2,
        )
        mixed, end = pages + [page(url=url) for url in others[:50]], time.monotonic() + LOAD_SECONDS

        def client(seed: int) -> list[bool]:
            choose, outcomes = random.Random(seed).choice, []
            while time.monotonic() < end:
                outcomes.append(fetch(address, choose(mixed))[0])
            return outcomes

        with ThreadPoolExecutor(CLIENTS) as pool:
            outcomes = [each for own in pool.map(client, range(CLIENTS)) for each in own]
        peak = peak_megabytes_of(process)
        yield Figure(
            f"{CLIENTS} clients for {LOAD_SECONDS} s",
            f"{outcomes.count(False)} errors in {len(outcomes):,} requests, {peak:.0f} MB",
            "none, under 1 GB",
            all(outcomes) and peak < graph_jobs.MEMORY_MEGABYTES,
        )


def python(space: Workspace) -> Iterator[Figure]:
    """Needs the module: pip install ."""
    space.build("ten-million", [graph_jobs.graph(space, 10_000_000)])
    seconds: dict[str, list[float]] = {name: [] for name in READERS}
    for _ in range(max(space.repeats, 3)):
        for name, reader in READERS.items():
            program = TIMED_READ.format(reader=reader)
            rows, taken = run(sys.executable, "-I", "-c", program, space.output("ten-million")).output.split()
            seconds[name].append(float(taken))
    ours, theirs = (statistics.median(each) for each in seconds.values())
    yield Figure(
        f"{int(rows):,} rows into Python",
        f"{ours:.2f} s, pyarrow {theirs:.2f} s: {theirs / ours:.2f} times as fast",
        "at least 0.5 times",
        theirs / ours >= 0.5,
    )
