"""One scheduler and two executors on this machine, against a local run on the same cores."""

import os
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from harness import graph_jobs
from harness.build_jobs import warm
from harness.figures import Figure
from harness.process import CommandError, Run, interleave, median_seconds, run
from harness.workspace import Workspace

MEMORY_MEGABYTES = 1000
MEMORY = f"--memory={MEMORY_MEGABYTES}MB"
MOST_RATIO = 1.5
QUERY = """
select target_domain, count(*) as links, sum(length(anchor)) as anchor_length
from edges join pages using (page_id) where status = 200 and source_domain <> target_domain
group by target_domain order by links desc, target_domain
"""


class Cluster:
    def __init__(self, space: Workspace) -> None:
        self.space = space
        self.threads = max(1, len(os.sched_getaffinity(0)) // 2)
        self.processes: list[subprocess.Popen[str]] = []
        self.address = ""

    def start(self, *arguments: str) -> str:
        """Return the address on which the new process listens."""
        process = subprocess.Popen([self.space.binary, *arguments], stderr=subprocess.PIPE, text=True)
        self.processes.append(process)
        assert process.stderr is not None
        line = process.stderr.readline()
        if "listening on" not in line:
            raise CommandError(f"warcgraph {arguments[0]} did not start: {line}")
        return line.split()[-1]

    def fill(self) -> None:
        """Start whichever of the scheduler and the two executors is missing."""
        self.address = self.address or self.start("scheduler", "--listen=127.0.0.1:0")
        options = f"--threads={self.threads}", MEMORY, f"--temp-dir={self.space.output('executors')}"
        while len(self.processes) < 3:
            self.start("executor", f"--scheduler={self.address}", *options)

    def executor_peak_megabytes(self) -> float:
        statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in self.processes[1:])
        return max(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) * 1024 / 1e6

    def with_a_kill(self, command: Callable[[], Run], seconds: float) -> Run:
        """Run the command, and kill an executor after so many seconds."""
        victim = self.processes[-1]
        timer = threading.Timer(seconds, victim.kill)
        timer.start()
        try:
            result = command()
        finally:
            timer.cancel()
        if victim.poll() is None:
            raise CommandError("the command ended before the executor was killed")
        self.processes.remove(victim)
        self.fill()
        return result

    def close(self) -> None:
        for process in reversed(self.processes):
            process.terminate()
            process.wait()


def digest(space: Workspace, dataset: Path, *tables: str) -> str:
    """Return the number of each table's rows and a sum of their hashes, which no order changes."""

    def of(table: str) -> str:
        header = run(space.binary, "sql", dataset, "-c", f"select * from {table} limit 0").output
        text = ", ".join(f'cast("{column}" as varchar)' for column in header.strip().split(","))
        query = f"select count(*), sum(domain_hash(concat_ws('|', {text}))) from {table}"
        return run(space.binary, "sql", dataset, "-c", query).output

    return "".join(map(of, tables))


def compare(
    cluster: Cluster, name: str, command: Callable[..., Run], rows: Callable[[Run], str]
) -> Iterator[Figure]:
    """`command` takes further flags, and `rows` describes what its latest run has made."""
    here = partial(command, f"--threads={2 * cluster.threads}", f"--memory={2 * MEMORY_MEGABYTES}MB")
    there = partial(command, f"--cluster={cluster.address}")
    expected = rows(here())
    local, remote = interleave(cluster.space.repeats, here, there)
    is_same, ratio = rows(remote[-1]) == expected, median_seconds(remote) / median_seconds(local)
    peak = cluster.executor_peak_megabytes()
    yield Figure(
        f"{name} on two executors",
        f"{median_seconds(remote):.1f} s, locally {median_seconds(local):.1f} s: {ratio:.2f} times; "
        f"{'the same' if is_same else 'other'} rows; an executor's peak so far {peak:.0f} MB",
        f"at most {MOST_RATIO} times, the same rows, under {MEMORY_MEGABYTES} MB",
        ratio <= MOST_RATIO and is_same and peak < MEMORY_MEGABYTES,
    )
    disturbed = cluster.with_a_kill(there, median_seconds(remote) / 2)
    is_same = rows(disturbed) == expected
    yield Figure(
        f"{name} with one executor killed half way",
        f"{disturbed.seconds:.1f} s, {'the same' if is_same else 'other'} rows",
        "the same rows",
        is_same,
    )


def cluster(space: Workspace) -> Iterator[Figure]:
    files, graph, built = warm(space.crawl()), graph_jobs.dataset(space), space.output("cluster")
    with closing(Cluster(space)) as processes:
        processes.fill()
        yield from compare(
            processes,
            f"build of {len(files)} files",
            partial(space.build, "cluster", files),
            lambda _: digest(space, built, "pages", "edges", "backlinks"),
        )
        yield from compare(
            processes,
            "a join and a grouping in `sql`",
            partial(run, space.binary, "sql", built, "-c", QUERY),
            lambda result: result.output,
        )
        yield from compare(
            processes,
            "`two_hop`, with `onward_links`,",
            partial(run, space.binary, "run", graph, "onward_links", "two_hop", "--force"),
            lambda _: digest(space, graph, "two_hop"),
        )
