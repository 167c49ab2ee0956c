-- One row is a calendar day, from the first to the last for which anything was given. It is complete
-- if it has a log for each of its `hours`, or daily counts and no log. Any other day is a gap.
--
-- order by: date

with given as (
    select date, count(distinct hour) as hours, bool_or(hour is null) as has_daily_counts
    from view_periods
    group by date
),

calendar as (
    select cast(cast(day as int) as date) as date
    from (select unnest(generate_series(first, last)) as day from (
        select cast(min(date) as bigint) as first, cast(max(date) as bigint) as last from given
    ))
)

select
    calendar.date, coalesce(hours, 0) as hours,
    coalesce(hours = 24 or (hours = 0 and has_daily_counts), false) as is_complete
from calendar left join given on given.date = calendar.date
