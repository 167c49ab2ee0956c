-- One row is a (source, target) that is 'new' or 'lost' in a crawl, against the crawl before it.
-- Crawls are ordered by their earliest capture.
--
-- A link is lost only on evidence: its page was fetched again, whole, without it, or is gone (404,
-- 410). A 503, a truncated page or a revisit loses nothing, and a redirect only an earlier redirect.

with crawls as (
    select crawl, min(fetch_time) as began
    from (select crawl, fetch_time from pages union all select crawl, null from inputs where state <> 'failed')
    group by crawl
),

steps as (
    select * from (select crawl, lag(crawl) over (order by began, crawl) as previous_crawl from crawls)
    where previous_crawl is not null
),

-- A crawl's links take part in the step to it, and in the step from it.
roles as (
    select crawl as member, crawl, previous_crawl, true as is_now from steps
    union all
    select previous_crawl as member, crawl, previous_crawl, false as is_now from steps
),

one_sided as (
    select roles.crawl, previous_crawl, source, target, bool_or(is_now) as is_new, bool_and(kind = 'redirect') as is_redirect
    from roles join links on links.crawl = member
    group by roles.crawl, previous_crawl, source, target
    having bool_or(is_now) = bool_and(is_now)
),

refetched as (
    select crawl, dataset_url(url) as url, bool_or(status is null or status not between 300 and 399) as is_page
    from pages
    where status in (404, 410) or (
        not is_revisit and not is_truncated and format <> 'wet'
        and (status is null or status in (200, 203, 204, 301, 302, 303, 307, 308))
    )
    group by crawl, dataset_url(url)
)

select
    one_sided.crawl, previous_crawl,
    case when is_new then 'new' else 'lost' end as change,
    source, target
from one_sided left join refetched on refetched.crawl = one_sided.crawl and url = source
where is_new or is_page or (is_redirect and url is not null)
