-- One row is a URL whose latest capture redirects, by `Location` or a refresh, with its next URL.
--
-- Answers that say nothing of the page (408, 429 and 5xx) are passed over, as in `broken_links`.
-- Among captures of one time, a redirect to another URL wins, and one to the URL itself loses.
--
-- stored: no

with captures as (
    select page_id, url, dataset_url(url) as source, status, fetch_time
    from pages
    where format <> 'wet' and coalesce(status < 500 and status not in (408, 429), true)
        and not exists (select 1 from repeated_captures as repeated where repeated.page_id = pages.page_id)
),

moves as (
    select page_id, min(target) as target
    from links
    where kind = 'redirect'
    group by page_id
),

outcomes as (
    select
        source, fetch_time,
        -- A page that refreshes to itself only reloads, also where a 304 stands for it.
        case when target <> source or (status between 300 and 399 and status <> 304) then target end as target
    from captures left join moves on moves.page_id = captures.page_id
    -- Where `--urls` makes one URL of both ends, the redirect says nothing about that URL.
    where target is null or target <> source or url = source
),

latest as (
    select
        source,
        first_value(target order by fetch_time desc nulls last, coalesce(target = source, false), target nulls last) as target
    from outcomes
    group by source
)

select source, target
from latest
where target is not null
