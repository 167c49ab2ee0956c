"""The rows of the job `matrix`: each thing that warcgraph does, beside a peer or a stated baseline."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from harness.graph_jobs import OTHER_MODELS
from harness.interface_jobs import fetch, peak_megabytes_of, serving
from harness.process import Run, run
from harness.workspace import Workspace, script

Timed = Callable[[], Run]
SHAPES = {
    "warc": "WARC",
    "one-file": "one large file",
    "tiny": "a file for each page",
    "whole-gzip": "whole-file gzip",
    "plain": "uncompressed WARC",
    "legacy": "pages not in UTF-8",
    "1990s": "small 1990s pages",
    "farms": "link farms",
    "one-domain": "one dominant domain",
    "wat": "WAT",
}
OTHER_FORMATS = {"arc": "ARC", "wacz": "WACZ", "zstd": "WARC in zstd", "dat": "DAT", "list": "page list"}
SORTS = ("redirects", "host_ranks", "domain_ranks", "outlinks", "backlink_changes")
URL_FUNCTIONS = (
    "url_host(target)",
    "url_domain(target)",
    "host_domain(target_host)",
    "url_tld(target)",
    "url_path(target)",
    "url_query(target)",
    "url_surt(target)",
    "reverse_host(target_host)",
    "url_strip_query(target)",
    "url_clean(target)",
    "url_resolve(source, target)",
    "url_addresses(target)",
    "url_rebase(target, '/', source)",
    "url_project(target)",
    "url_article(target)",
    "has_known_tld(target_host)",
    "domain_hash(target_domain)",
    "short_key(target)",
    "words(anchor)",
)
DUCKDB = "import duckdb, sys; duckdb.execute(sys.argv[1]).to_arrow_table()"
PAGE = "http://www.site5.com/~user5/page5.html"
LINK_PAGES = {
    "overview": "/",
    "a URL": f"/links?hops=3&url={PAGE}",
    "a domain as JSON": "/api/links?domain=site5.com",
    "backlinks as CSV": "/backlinks.csv?domain=site5.com",
    "a payload": f"/payload?url={PAGE}",
}


@dataclass(frozen=True)
class Row:
    name: str
    baseline_name: str
    ours: Timed
    baseline: Timed


@dataclass
class Inputs:
    """Those of one size. The rows come in an order in which each finds the datasets that it reads."""

    space: Workspace
    folder: Path

    def files(self, shape: str) -> list[Path]:
        return sorted((self.folder / shape).iterdir())

    def ours(self, *arguments: str | Path) -> Timed:
        return partial(run, self.space.binary, *arguments, "--memory=1GB")

    def building(self, shape: str, *options: str, name: str = "matrix") -> Timed:
        return partial(self.space.build, name, [self.folder / shape], "--memory=1GB", *options)

    def peer(self, name: str, *arguments: str | Path) -> Timed:
        return lambda: script(name, *arguments, "-o", self.space.empty_output("matrix-peer"))

    def duckdb(self, query: str, dataset: str = "matrix-links") -> Timed:
        tables = ("edges", "backlinks", "pages", "page_words", "host_graph", "trends")
        globs = {name: f"'{self.space.output(dataset)}/{name}/**/*.parquet'" for name in tables}
        return partial(run, sys.executable, "-c", DUCKDB, query.format(**globs))

    def python(self, program: str) -> Timed:
        return partial(run, sys.executable, "-I", "-c", f"import warcgraph; {program}")

    def afresh(self, output: str, timed: Timed) -> Timed:
        def empty_and_run() -> Run:
            self.space.empty_output(output)
            return timed()

        return empty_and_run

    def storing(self, dataset: Path, *models: str) -> Timed:
        return self.ours("run", dataset, *models, "--force")

    def visits(self, dataset: Path, pages: dict[str, str], peer_name: str, peer: Timed) -> Iterator[Row]:
        with serving(self.space, dataset) as (address, process):

            def visit(page: str) -> Run:
                is_ok, seconds = fetch(address, page)
                return Run(seconds, peak_megabytes_of(process), int(not is_ok), "")

            for name, page in pages.items():
                yield Row(f"web: {name}", peer_name, partial(visit, page), peer)

    def builds(self) -> Iterator[Row]:
        for shape, name in SHAPES.items():
            peer = self.peer("peer.py", "build", *self.files(shape))
            yield Row(f"`build`: {name}", "peer", self.building(shape), peer)
        peer = self.peer("peer.py", "build", *self.files("warc"))
        for shape, name in OTHER_FORMATS.items():
            yield Row(f"`build`: {name}", "peer on the WARC", self.building(shape), peer)
        yield Row("`build --with content`", "peer on the WARC", self.building("warc", "--with=content"), peer)
        counting = self.peer("peer_words.py", *self.files("warc"))
        yield Row(
            "`build --with words`: WET", "peer on the WARC", self.building("wet", "--with=words"), counting
        )
        words = self.building("warc", "--with=words", name="matrix-words")
        yield Row("`build --with words`", "peer", words, counting)
        program = f"warcgraph.build('{self.folder}/warc', '{self.space.output('matrix-python')}')"
        yield Row("Python: `build`", "peer", self.afresh("matrix-python", self.python(program)), peer)

    def commands(self) -> Iterator[Row]:
        dataset, out = self.space.output("matrix-links"), self.space.output("matrix-out")
        self.building("1990s", "--crawl=first", name="matrix-links")()
        self.ours("build", self.folder / "1990s-later", "-o", dataset, "--crawl=later")()
        for ending in ("csv", "jsonl", "parquet"):
            copy = self.duckdb(f"copy (from {{backlinks}}) to '{out}-peer.{ending}'")
            export = self.ours("export", dataset, "backlinks", "-o", f"{out}.{ending}")
            yield Row(f"`export` to {ending}", "DuckDB", export, copy)
        sort = self.duckdb(
            f"copy (select distinct * from {{backlinks}} order by source) to '{out}-peer.parquet'"
        )
        for ending in ("csv", "parquet"):
            listed = partial(self.space.build, "matrix", [Path(f"{out}.{ending}")])
            pairs = f"select distinct target, source, anchor from '{out}.{ending}' order by 1, 2"
            peer = self.duckdb(f"copy ({pairs}) to '{out}-peer.parquet'")
            yield Row(f"`build`: edge list in {ending}", "DuckDB", listed, peer)
        for model in OTHER_MODELS:
            peer = partial(script, "peer_models.py", dataset, model, "-o", f"{out}-peer.parquet")
            yield Row(f"`run {model}`", "DuckDB", self.storing(dataset, model), peer)
            if model == "anchors":
                program = f"warcgraph.open('{dataset}').run('{model}', force=True)"
                yield Row(f"Python: `run {model}`", "DuckDB", self.python(program), peer)
        peer = partial(
            script, "peer.py", "two-hop", dataset / "backlinks/*.parquet", "-o", f"{out}-peer.parquet"
        )
        yield Row("`run two_hop`", "DuckDB", self.storing(dataset, "onward_links", "two_hop"), peer)
        for model in SORTS:
            yield Row(f"`run {model}`", "DuckDB sorting backlinks", self.storing(dataset, model), sort)
        copy = self.duckdb(f"copy (from {{host_graph}}) to '{out}-peer.jsonl'")
        for ending in ("gexf", "graphml", "edges.txt"):
            export = self.ours("export", dataset, "host_graph", "-o", f"{out}.{ending}")
            yield Row(f"`export` to {ending}", "DuckDB to jsonl", export, copy)

    def lookups(self) -> Iterator[Row]:
        dataset, out = self.space.output("matrix-links"), self.space.output("matrix-out")
        lookup = self.duckdb(f"from {{backlinks}} where target = '{PAGE}'")
        yield Row("`backlinks`", "DuckDB", self.ours("backlinks", dataset, PAGE), lookup)
        yield Row(
            "`backlinks --hops 3`",
            "DuckDB, one hop",
            self.ours("backlinks", dataset, PAGE, "--hops=3"),
            lookup,
        )
        program = f"print(warcgraph.open('{dataset}').backlinks('{PAGE}'))"
        yield Row("Python: `backlinks`", "DuckDB", self.python(program), lookup)
        program = f"warcgraph.open('{dataset}').sql('select * from edges').to_arrow()"
        yield Row("Python: `sql` to Arrow", "DuckDB", self.python(program), self.duckdb("from {edges}"))
        yield from self.visits(dataset, LINK_PAGES, "DuckDB, one lookup", lookup)
        finding = self.duckdb(f"from {{pages}} where url = '{PAGE}'")
        yield Row("`get`", "DuckDB, finding the record", self.ours("get", dataset, PAGE), finding)
        program = f"warcgraph.open('{dataset}').get('{PAGE}')"
        yield Row("Python: `get`", "DuckDB, finding the record", self.python(program), finding)
        verify = self.ours("status", dataset, "--verify")
        yield Row("`status --verify`", "DuckDB reading edges", verify, self.duckdb("from {edges}"))
        words = self.space.output("matrix-words")
        scan = self.duckdb(
            "select url from {page_words} where word = 'home' order by count desc limit 20", words.name
        )
        yield Row("`search`", "DuckDB", self.ours("search", words, "home"), scan)
        program = f"print(warcgraph.open('{words}').search('home'))"
        yield Row("Python: `search`", "DuckDB", self.python(program), scan)
        yield from self.visits(words, {"search": "/search?q=home"}, "DuckDB", scan)
        half = self.ours("subset", words, "--where=length(url) % 2 = 0", "-o", f"{out}.warc.gz")
        yield Row(
            "`subset` of half", "peer's build", half, self.peer("peer.py", "build", *self.files("warc"))
        )

    def functions(self) -> Iterator[Row]:
        dataset = self.space.output("matrix-links")
        regexp = self.duckdb("select count(regexp_extract(target, '^[a-z]+://([^/]+)', 1)) from {edges}")
        for call in URL_FUNCTIONS:
            ours = self.ours("sql", dataset, "-c", f"select count({call}) from edges")
            yield Row(f"SQL: `{call.split('(')[0]}`", "DuckDB, one regular expression", ours, regexp)
        peer = self.peer("peer.py", "extract", *self.files("warc"))
        for name, column, table in (
            ("read_edges", "target", "edges"),
            ("read_pages", "text", "pages"),
            ("read_page_words", "word", "page_words"),
            ("read_records", "payload", "records"),
            ("html_text", "html_text(html)", "records"),
            ("html_select", "html_select(html, 'a', 'href')", "records"),
        ):
            ours = self.ours("sql", "-c", f"select count({column}) from read_{table}('{self.folder}/warc')")
            yield Row(f"SQL: `{name}`", "peer's edges", ours, peer)

    def trends(self) -> Iterator[Row]:
        logs, dataset = self.folder / "logs", self.space.output("matrix-trends")
        peer = self.peer("peer_trends.py", logs / "*.gz")
        program = self.python(f"warcgraph.trends('{logs}', '{dataset}')")
        yield Row("Python: `trends`", "DuckDB", self.afresh(dataset.name, program), peer)
        yield Row("`trends`", "DuckDB", self.afresh(dataset.name, self.ours("trends", dataset, logs)), peer)
        top = self.ours("sql", dataset, "-c", "select max(title) from top_trends")().output.split()[-1]
        pages = {"trends": "/trends", "a topic": "/topic?" + urlencode({"title": top})}
        ranking = self.duckdb("from {trends} order by total_views desc limit 100", dataset.name)
        yield from self.visits(dataset, pages, "DuckDB, ranking `trends`", ranking)
        reading = self.ours("sql", "-c", f"select sum(views) from read_pageviews('{logs}')")
        yield Row("SQL: `read_pageviews`", "DuckDB's trends", reading, peer)
        for model in ("spikes", "related_topics"):
            yield Row(f"`run {model}`", "DuckDB's trends", self.storing(dataset, model), peer)

    def rows(self) -> Iterator[Row]:
        for part in (self.builds, self.commands, self.lookups, self.functions, self.trends):
            yield from part()
