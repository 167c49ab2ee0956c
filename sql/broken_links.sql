-- One row is a backlink whose target was last captured as 404 or 410. Answers that say nothing of
-- the page (408, 429 and 5xx) are passed over. A resource record has no status, and shows that the
-- page is there.

with captures as (
    select dataset_url(url) as url, status, fetch_time
    from pages
    where coalesce(status < 500 and status not in (408, 429), not is_revisit and format <> 'wet')
),

latest as (
    select url, first_value(status order by fetch_time desc nulls last, status) as status, max(fetch_time) as fetch_time
    from captures
    where url in (select url from captures where status in (404, 410))
    group by url
)

select target, source, status, fetch_time, kind, anchor, source_domain, target_domain, last_seen
from latest join backlinks on target = url
where status in (404, 410)
