-- One row is an article. With c as its daily views, up to the last complete day:
--
--   monthly_trend = the sum of the last 15 days - the sum of the 15 before
--   daily_trend = (c[last] - c[7 days earlier]) * (1 + ln(1 + the sum of the 7 days before the last))
--   error = 1 / sqrt(total_views)
--
-- In a sum, a gap counts as the mean of the other days. `monthly_trend` is NULL without 30 days of
-- history or if most of either half is gaps, and `daily_trend` if the day a week earlier is unknown.

with ages as (
    select max(step) over () - step as age from complete_days
),

-- Timelines have just the complete days, so these counts are places in them.
spans as (
    select
        count(*) as last, max(age) >= 29 as has_month, bool_or(age = 7) as has_week,
        count(*) filter (where age < 15) as recent,
        count(*) filter (where age between 15 and 29) as earlier,
        count(*) filter (where age between 1 and 7) as week
    from ages
)

select
    title, total_views,
    case when has_month and recent > 7 and earlier > 7 then cast(round(
        array_sum(array_slice(views, last - recent + 1, last)) * 15 / recent
        - array_sum(array_slice(views, last - recent - earlier + 1, last - recent)) * 15 / earlier
    ) as bigint) end as monthly_trend,
    case when has_week then
        (views[last] - views[last - week]) * (1 + ln(1 + array_sum(array_slice(views, last - week, last - 1)) * 7 / week))
    end as daily_trend,
    1 / sqrt(cast(total_views as double)) as error
from spans cross join daily_timelines
