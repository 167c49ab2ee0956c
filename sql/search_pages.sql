-- One row is a URL that was captured or is linked to, with what a search shows of it. `title` is the
-- latest, and `referring_domains` leaves out its own.
--
-- order by: page, url

with by_domain as (
    select target, source_domain, count(*) as links, bool_or(source_domain <> target_domain) as is_external
    from backlinks
    group by target, source_domain
),

facts as (
    select target as url, null as title, null as fetch_time, links, case when is_external then 1 else 0 end as domains
    from by_domain
    union all
    select dataset_url(url), title, case when title is not null then fetch_time end, 0, 0
    from pages
)

select
    short_key(url) as page, url,
    first_value(title order by fetch_time desc nulls last, title) as title,
    sum(links) as backlinks, sum(domains) as referring_domains
from facts
group by url
