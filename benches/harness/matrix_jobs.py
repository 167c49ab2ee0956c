"""Everything at two sizes, on inputs from a fresh seed. The worst ratio comes first."""

import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness.figures import Figure
from harness.matrix_rows import Inputs, Row
from harness.process import Run, interleave, log
from harness.workspace import Workspace, script

SCALES = (1, 10)
MEGABYTES = 6
# A sort of ten times the rows takes somewhat over ten times as long.
MAX_GROWTH = 13
# One run can take twice as long as the next, so a lead below this is measured again.
CLEAR_RATIO = 2


def generate(space: Workspace, scale: int, seed: int, out: Path) -> None:
    space.make_crawl(out / "crawl", f"--megabytes={MEGABYTES * scale}", "--files=2", f"--seed={seed}")
    files = sorted((out / "crawl").iterdir())
    script("make_formats.py", *files, "-o", out)
    script("make_shapes.py", *files, "-o", out, f"--scale={scale}", f"--seed={seed}")
    script("make_pageviews.py", out / "logs", "--hours=96", f"--lines={10_000 * scale}", f"--seed={seed}")


def measure(row: Row, repeats: int) -> tuple[Run, Run]:
    """Return the median run of warcgraph, and that of the baseline."""
    log(f"  {row.name}")
    ours, baseline = interleave(1, row.ours, row.baseline)
    if baseline[0].seconds < CLEAR_RATIO * ours[0].seconds:
        more_ours, more_baseline = interleave(repeats - 1, row.ours, row.baseline)
        ours, baseline = ours + more_ours, baseline + more_baseline
    return median_run(ours), median_run(baseline)


def median_run(runs: list[Run]) -> Run:
    return sorted(runs, key=lambda each: each.seconds)[len(runs) // 2]


def matrix(space: Workspace) -> Iterator[Figure]:
    seed = random.randrange(10**6) if space.seed is None else space.seed
    log(f"  seed {seed}")
    runs: dict[tuple[str, str], list[tuple[Run, Run]]] = {}
    for scale in SCALES:
        name = f"matrix-{seed}-{scale}"
        space.generated(name, partial(generate, space, scale, seed))
        for row in Inputs(space, space.folder / name).rows():
            runs.setdefault((row.name, row.baseline_name), []).append(measure(row, space.repeats))
    figures = []
    for (name, baseline_name), ((small, small_peer), (large, large_peer)) in runs.items():
        ratios = small_peer.seconds / small.seconds, large_peer.seconds / large.seconds
        growth = large.seconds / small.seconds
        measured = (
            f"{large.seconds:.2f} s, {large.peak_megabytes:.0f} MB; "
            f"{ratios[0]:.1f} and {ratios[1]:.1f} times; grows {growth:.1f}"
        )
        is_met = min(ratios) >= 1 and growth <= MAX_GROWTH and large.status == 0
        figures.append((min(ratios), Figure(name, measured, baseline_name, is_met)))
    yield from (figure for _, figure in sorted(figures, key=lambda pair: pair[0]))
