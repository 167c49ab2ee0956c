"""The work folder: inputs that are generated once, and outputs that each run makes afresh."""

import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.process import Run, log, run

BENCHES = Path(__file__).resolve().parent.parent


def script(name: str, *arguments: str | Path, statuses: Sequence[int] = (0,)) -> Run:
    return run(sys.executable, BENCHES / name, *arguments, statuses=statuses)


@dataclass
class Workspace:
    folder: Path
    pages: Path
    binary: Path
    repeats: int
    megabytes: float
    archives: list[Path]
    corpus: Path | None
    pageviews: Path | None
    minio: Path | None
    standards: Path | None
    seed: int | None
    is_full: bool
    # Outputs of an earlier run may come from another binary, so only these are reused.
    built: set[str] = field(default_factory=set)

    def generated(self, name: str, generate: Callable[[Path], object]) -> list[Path]:
        """Return the WARC files of an input. An interrupted generation is never taken for a whole one."""
        folder = self.folder / name
        if not folder.exists():
            log(f"  generating {folder}")
            partial = self.empty_output("partial")
            partial.mkdir()
            generate(partial)
            partial.rename(folder)
        return sorted(folder.glob("*.warc.gz"))

    def make_crawl(self, out: Path, *options: str) -> None:
        script("make_crawl.py", out, "--pages", self.pages, *options)

    def crawl(self) -> list[Path]:
        return self.generated("crawl", lambda out: self.make_crawl(out, f"--megabytes={self.megabytes}"))

    def output(self, name: str) -> Path:
        return self.folder / "bench-output" / name

    def empty_output(self, name: str) -> Path:
        """Return a path at which nothing exists."""
        path = self.output(name)
        path.parent.mkdir(exist_ok=True)
        if path.exists():
            shutil.rmtree(path)
        return path

    def build(self, name: str, files: Sequence[Path], *options: str) -> Run:
        result = run(self.binary, "build", *files, "-o", self.empty_output(name), *options)
        self.built.add(name)
        return result

    def build_with_peer(self, name: str, files: Sequence[Path]) -> Run:
        result = script("peer.py", "build", *files, "-o", self.empty_output(name))
        self.built.add(name)
        return result

    def dataset(self) -> Path:
        """Return the dataset of the crawl."""
        if "dataset" not in self.built:
            self.build("dataset", self.crawl())
        return self.output("dataset")
