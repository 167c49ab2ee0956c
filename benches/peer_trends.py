#!/usr/bin/env python3
"""Hourly logs of whole days to daily timelines and trends, in DuckDB.

It does less than warcgraph: it keeps no hourly rows, sorts nothing, and its timelines skip
days without views.
"""

import argparse
from pathlib import Path

import duckdb

NAMESPACES = (
    "book|category|draft|education_program|event|file|gadget|gadget_definition|help|https?|image|media|"
    "mediawiki|module|mos|portal|project|special|talk|template|timedtext|topic|user|wikipedia|wp"
)
MEDIA = "gif|ico|jpe?g|mp3|og[agv]|pdf|png|svg|tiff?|webm"
# Titles are cleaned after the first grouping, which is the faster order.
DAILY = f"""
create temp table daily as
with requested as (
    select title, filename, views from read_csv(
        $logs, delim = ' ', quote = '', escape = '', header = false, auto_detect = false, filename = true,
        columns = {{project: varchar, title: varchar, views: bigint, bytes: bigint}}, ignore_errors = true
    )
    where project in ('en', 'en.m')
),
by_day as (
    select title, date, sum(views)::bigint as views from requested join hours using (filename) group by all
),
cleaned as (
    select replace(split_part(try(url_decode(title)), '#', 1), ' ', '_') as title, date, views from by_day
)
select title, date, sum(views)::bigint as views from cleaned
where title not in ('', '-', 'Main_Page', '404_error/')
    and not regexp_matches(title, '^:*({NAMESPACES})(_talk)?:|.\\.({MEDIA})$', 'i')
group by all
"""
HOURS = """
create temp table hours as
select file as filename,
    (strptime(regexp_extract(file, '\\d{8}-\\d\\d'), '%Y%m%d-%H') - interval 1 hour)::date as date
from glob($logs)
"""
TIMELINES = (
    "select title, list(date) as dates, list(views) as views, sum(views) as total_views from daily group by 1"
)
TRENDS = """
with aged as (select title, views, (select max(date) from hours) - date as age from daily),
span as (select max(date) - min(date) as days from hours)
select
    title, sum(views)::bigint as total_views,
    case when (select days from span) >= 29 then
        sum(case when age < 15 then views when age < 30 then -views else 0 end)::bigint end as monthly_trend,
    case when (select days from span) >= 7 then sum(case age when 0 then views when 7 then -views else 0 end)
        * (1 + ln(1 + sum(case when age between 1 and 7 then views else 0 end))) end as daily_trend,
    1 / sqrt(sum(views)) as error
from aged group by title
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", help="a glob")
    parser.add_argument("-o", "--out", type=Path, required=True)
    args = parser.parse_args()
    args.out.mkdir(parents=True)
    database = duckdb.connect(
        config={"preserve_insertion_order": False, "temp_directory": str(args.out / "tmp")}
    )
    database.execute("set enable_progress_bar = false")
    for statement in (HOURS, DAILY):
        database.execute(statement, {"logs": args.logs})
    for name, query in (("daily_timelines", TIMELINES), ("trends", TRENDS)):
        database.sql(query).write_parquet(str(args.out / f"{name}.parquet"), compression="zstd")


if __name__ == "__main__":
    main()
