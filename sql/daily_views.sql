-- One row is a part of an article's views on a day; the parts add up. A day that has logs takes
-- no daily counts, and of tables that overlap, the highest count holds.
--
-- stored: no
-- reads: pageviews

with by_table as (
    select title, date, input, sum(views) as views
    from pageviews
    where hour is null and date in (select date from complete_days where not is_logged)
    group by title, date, input
),

parts as (
    select title, date, views from day_sums('complete_logs')
    union all
    select title, date, max(views) from by_table group by title, date
)

select coalesce(true_title, title) as title, cast(date as int) as step, views
from parts left join article_redirects on redirect_title = title
where true_title is distinct from ''
