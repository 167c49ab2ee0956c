#!/usr/bin/env python3
"""Run a model's own SQL file in DuckDB, on a dataset's Parquet files, with no memory limit.

`links` is read straight from `edges`, which spares DuckDB the work of that view.
"""

import argparse
from pathlib import Path

import duckdb
from peer import quoted

SQL = Path(__file__).resolve().parent.parent / "sql"
SETUP = r"""
create view links as from read_parquet({edges});
create view pages as from read_parquet({pages});
create view inputs as from read_parquet({inputs});
create view backlinks as from read_parquet({backlinks});
create table domain_categories (domain varchar, category varchar);
create macro dataset_url(url) as url;
create macro short_key(text) as text;
create macro host_domain(host) as host;
create macro has_known_tld(host) as true;
create macro url_tld(url) as regexp_extract(url, '[^.]+$');
create macro regexp_like(text, pattern) as regexp_matches(text, pattern);
create macro source_lists(length) as table
    select target, part, list(source order by source) as sources
    from (
        select *, (row_number() over (partition by target order by source) - 1) // length as part
        from backlinks
    )
    group by target, part;
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("model")
    parser.add_argument("-o", "--out", type=Path, required=True)
    args = parser.parse_args()
    tables = {
        name: quoted(args.dataset / name / "**/*.parquet")
        for name in ("edges", "pages", "inputs", "backlinks")
    }
    connection = duckdb.connect(config={"temp_directory": f"{args.out}.spill"})
    connection.execute(SETUP.format(**tables))
    query = (SQL / f"{args.model}.sql").read_text().replace("first_value(", "first(")
    connection.execute(f"copy ({query}) to {quoted(args.out)} (compression zstd)")


if __name__ == "__main__":
    main()
