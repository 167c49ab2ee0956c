"""`trends`: beside DuckDB on generated logs, and against published and independent results."""

import csv
import gzip
import io
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from harness.build_jobs import warm
from harness.figures import Figure
from harness.graph_jobs import MEMORY, beside
from harness.process import interleave, log, run
from harness.workspace import Workspace, script

DIFFERENCES = """
create external table peer stored as parquet location '{peer}';
select count(*) filter (where ours.total_views is distinct from peer.total_views) as differing,
    count(*) as titles
from trends as ours full join peer on ours.title = peer.title
"""
START = datetime.fromisoformat("2024-08-01T00:00:00Z")


def rows(space: Workspace, dataset: Path, query: str) -> list[dict[str, str]]:
    output = run(space.binary, "sql", dataset, "-c", query).output
    return list(csv.DictReader(io.StringIO(output)))


def against_duckdb(space: Workspace) -> Iterator[Figure]:
    space.generated("pageviews", lambda out: script("make_pageviews.py", out))
    folder, dataset = space.folder / "pageviews", space.output("trends")
    warm(sorted(folder.iterdir()))
    runs = interleave(
        space.repeats,
        lambda: script("peer_trends.py", folder / "*.gz", "-o", space.empty_output("peer-trends")),
        lambda: run(space.binary, "trends", space.empty_output("trends"), folder, MEMORY),
    )
    yield beside("48 hours of logs to `trends`", runs, 2)
    [found] = rows(space, dataset, DIFFERENCES.format(peer=space.output("peer-trends") / "trends.parquet"))
    measured = f"{found['differing']} of {int(found['titles']):,} differ"
    yield Figure("its totals against DuckDB's", measured, "none", found["differing"] == "0")


def published(space: Workspace, data: Path) -> Figure:
    dataset, series = space.empty_output("trends-2009"), defaultdict[str, dict[str, int]](dict)
    run(space.binary, "trends", dataset, data / "daily-2009.csv")
    for row in csv.DictReader((data / "daily-2009.csv").open()):
        series[row["title"]][row["date"]] = int(row["views"])
    days = sorted({day for views in series.values() for day in views})
    ours = {row["title"]: row for row in rows(space, dataset, "select * from trends")}
    expected, right = list(csv.DictReader((data / "daily-2009-expected.csv").open())), 0
    for row in expected:
        found, counts = ours[row["title"]], [series[row["title"]].get(day, 0) for day in days]
        daily = (counts[-1] - counts[-8]) * (1 + math.log(1 + sum(counts[-8:-1])))
        columns = ("total_views", "monthly_trend", "error")
        is_right = all(f"{float(found[name]):.6g}" == f"{float(row[name]):.6g}" for name in columns)
        right += is_right and math.isclose(float(found["daily_trend"]), daily)
    return Figure(
        "articles of 2009 as published", f"{right} of {len(expected)}", "all", right == len(expected)
    )


def counted(files: list[Path]) -> Counter[tuple[str, str]]:
    """Return the views by title and day."""
    views: Counter[tuple[str, str]] = Counter()
    for file in files:
        day = (
            datetime.fromisoformat(file.name.split("-", 1)[1][:11].replace("-", "T")) - timedelta(hours=1)
        ).date()
        for line in gzip.decompress(file.read_bytes()).decode(errors="surrogateescape").split("\n")[:-1]:
            project, title, count, _ = line.split(" ")
            title = unquote(title, errors="surrogateescape").split("#")[0].replace(" ", "_")
            is_file = re.search(r"\.(gif|ico|jpe?g|mp3|og[agv]|pdf|png|svg|tiff?|webm)$", title, re.I)
            if project in ("en", "en.m") and not re.search("[\udc80-\udcff]", title) and not is_file:
                views[title, str(day)] += int(count)
    return views


def real_hours(space: Workspace, data: Path) -> Iterator[Figure]:
    files = sorted((data / "hourly-2016").iterdir())
    whole, daily = space.empty_output("trends-2016"), space.empty_output("trends-2016-daily")
    run(space.binary, "trends", whole, *files)
    for day in sorted({file.name.split("-")[1] for file in files}):
        run(space.binary, "trends", daily, data / "hourly-2016" / f"*-{day}-*")
    views = counted(files)
    queries = {
        "select date, count(distinct title) as n, sum(views) as views from pageviews group by 1": None,
        "select 'trends' as date, count(*) as n, sum(total_views) as views from trends": "2016-08-04",
    }
    is_right = True
    for query, only in queries.items():
        for row in rows(space, whole, query):
            own = [count for (_, day), count in views.items() if day == (only or row["date"])]
            log(f"  {row}, counted: {len(own)}, {sum(own)}")
            is_right &= (int(row["n"]), int(row["views"])) == (len(own), sum(own))
    yield Figure("the hours of 2016 against a count in Python", f"{views.total():,} views", "equal", is_right)
    query = "select * from trends join daily_timelines using (title) order by title"
    is_same = rows(space, whole, query) == rows(space, daily, query)
    yield Figure("day by day against all at once", "equal" if is_same else "different", "equal", is_same)


def known_results(space: Workspace) -> Iterator[Figure]:
    if space.pageviews:
        yield published(space, space.pageviews)
        yield from real_hours(space, space.pageviews)


def spikes(space: Workspace) -> Iterator[Figure]:
    random, titles, hours = np.random.default_rng(), 500, np.arange(28 * 24)
    level, phase = 10 ** random.uniform(1.7, 4, (titles, 1)), random.uniform(0, 2 * np.pi, (titles, 1))
    means = level * (1 + 0.6 * np.sin(hours / 24 * 2 * np.pi + phase)) * np.where(hours // 24 % 7 < 2, 0.8, 1)
    means *= random.lognormal(0, random.uniform(0.05, 0.2, (titles, 1)), means.shape)
    planted, followers = set(), set()
    for title in range(titles):
        # A large spike, a small one soon after it, and three anywhere.
        first = int(random.integers(len(hours) - 30))
        later = first + int(random.integers(1, 30))
        factors = {int(hour): random.uniform(4, 10) for hour in random.choice(hours, 3)}
        for hour, factor in (factors | {first: 100, later: random.uniform(4, 10)}).items():
            means[title, hour] *= factor
            planted.add((f"T{title}", hour))
        followers.add((f"T{title}", later))
    folder, dataset = space.empty_output("spike-logs"), space.empty_output("spikes")
    folder.mkdir()
    for hour, views in enumerate(np.transpose(random.poisson(means))):
        text = "".join(f"en T{title} {count} 0\n" for title, count in enumerate(views) if count)
        (folder / f"pageviews-{START + timedelta(hours=hour + 1):%Y%m%d-%H%M%S}").write_text(text)
    run(space.binary, "trends", dataset, folder)
    found = {
        (row["title"], (datetime.fromisoformat(row["time"]) - START) // timedelta(hours=1))
        for row in rows(space, dataset, "select * from spikes")
    }
    share, after = len(found & planted) / len(planted), len(found & followers) / len(followers)
    false = len(found - planted) / len(found)
    yield Figure(
        f"{len(planted):,} planted spikes",
        f"{share:.1%} found, {after:.1%} of those that follow a large one; {false:.2%} of alarms are false",
        "95%; under 1%",
        min(share, after) >= 0.95 and false < 0.01,
    )
