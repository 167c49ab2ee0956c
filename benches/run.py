#!/usr/bin/env python3
"""Measure warcgraph beside its peers, and print the figures as a Markdown table.

Needs Linux and the packages in requirements.txt. Inputs are generated into --work once and then
reused. Run it on an idle machine. The exit status is 1 if a figure misses its target.
"""

import argparse
import os
import sys
from pathlib import Path

from harness import (
    build_jobs,
    cluster_jobs,
    content_jobs,
    format_jobs,
    graph_jobs,
    interface_jobs,
    matrix_jobs,
    query_jobs,
    s3_jobs,
    scale_jobs,
    standards_jobs,
    trend_jobs,
    word_jobs,
)
from harness.figures import Job, hardware, markdown
from harness.process import CommandError, log
from harness.workspace import BENCHES, Workspace

JOBS: dict[str, Job] = {
    "matrix": matrix_jobs.matrix,
    "build": build_jobs.against_peer,
    "compare": build_jobs.same_edges_as_peer,
    "one-file": build_jobs.one_file,
    "ten-times": build_jobs.ten_times,
    "lookup": query_jobs.lookup,
    "duckdb": query_jobs.duckdb_by_glob,
    "s3": s3_jobs.lookup_cost,
    "faults": s3_jobs.faults,
    "latency": s3_jobs.latency,
    "formats": format_jobs.formats,
    "limits": format_jobs.limits,
    "standards": standards_jobs.standards,
    "graph": graph_jobs.against_duckdb,
    "models": graph_jobs.other_models,
    "five-times": graph_jobs.five_times,
    "cluster": cluster_jobs.cluster,
    "words": word_jobs.words,
    "search-ten-times": word_jobs.search_at_ten_times,
    "content": content_jobs.store,
    "get": content_jobs.exact_bytes,
    "subset": content_jobs.subsets,
    "trends": trend_jobs.against_duckdb,
    "known-trends": trend_jobs.known_results,
    "spikes": trend_jobs.spikes,
    "serve": interface_jobs.explorer,
    "python": interface_jobs.python,
    "kills": scale_jobs.kills,
    "addition": scale_jobs.addition,
    "shards": scale_jobs.shards,
    "many-inputs": scale_jobs.many_inputs,
}


def parse_arguments() -> argparse.Namespace:
    binary = Path(os.environ.get("CARGO_TARGET_DIR", BENCHES.parent / "target")) / "release" / "warcgraph"
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--pages", type=Path, required=True, help="real pages: a .tar.zst pack or a folder of WARC files")
    add("--work", type=Path, required=True, help="a folder for inputs and outputs; about 50 GB for all jobs")
    add("--binary", type=Path, default=binary, help="default: %(default)s")
    add("--only", nargs="+", choices=JOBS, default=list(JOBS), metavar="NAME", help=", ".join(JOBS))
    add("--repeats", type=int, default=3, help="runs of each timed build (default: %(default)s)")
    add("--megabytes", type=float, default=1000, help="size of the crawl, if it has to be generated")
    add("--archive", type=Path, action="append", default=[], help="a further WARC file for `compare`")
    add("--corpus", type=Path, help="a folder of archives from many tools, for `get` and `subset`")
    add("--pageviews", type=Path, help="a folder with daily-2009.csv, its expected results and hourly-2016/")
    add("--minio", type=Path, help="a MinIO server binary; without it nothing on S3 is measured")
    add("--standards", type=Path, help="a folder with urltestdata.json and html5lib-tests.tar.gz")
    add("--seed", type=int, help="of the inputs of `matrix` (default: a new one each time)")
    add("--full", action="store_true", help="generate all of the tenfold crawl afresh, which is slow")
    args = parser.parse_args()
    if not args.binary.is_file():
        parser.error(f"{args.binary} does not exist: run `cargo build --release`, or give --binary")
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    return args


def main() -> int:
    args = parse_arguments()
    args.work.mkdir(parents=True, exist_ok=True)
    space = Workspace(
        folder=args.work.resolve(),
        pages=args.pages,
        binary=args.binary.resolve(),
        repeats=args.repeats,
        megabytes=args.megabytes,
        archives=args.archive,
        corpus=args.corpus,
        pageviews=args.pageviews,
        minio=args.minio and args.minio.resolve(),
        standards=args.standards,
        seed=args.seed,
        is_full=args.full,
    )
    figures, has_failed = [], False
    for name in args.only:
        log(f"== {name}")
        try:
            for figure in JOBS[name](space):
                log(f"  {figure.name}: {figure.measured}")
                figures.append(figure)
        except CommandError as error:
            log(f"{name} failed: {error}")
            has_failed = True
    print(f"{hardware()} Build times are medians of {args.repeats}.\n\n{markdown(figures)}")
    return int(has_failed or any(figure.is_met is False for figure in figures))


if __name__ == "__main__":
    sys.exit(main())
