-- One row is an hour, by its start, in which an article had far more views than its own daily and weekly
-- rhythm gives (`expected`). `score` is the distance in standard deviations; see functions/spikes.rs.
--
-- order by: title, time

with found as (
    select title, unnest(find_spikes(steps, views)) as spike
    from series('hourly_views', 'logged_hours')
)

select
    title, arrow_cast(cast(spike['hour'] as bigint) * 3600000000, 'Timestamp(Microsecond, Some("UTC"))') as time,
    spike['views'] as views, round(spike['expected'], 1) as expected, round(spike['score'], 1) as score
from found
