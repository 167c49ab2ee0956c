-- One row is a link of a capture, ready for analysis. It is `edges` with four changes: revisits have
-- their originals' links; a capture that came in twice counts once; a mailto has a target for each
-- address; and both ends are spelled as the dataset's `--urls` says. Rows that these changes make
-- equal stay separate rows.
--
-- stored: no

with found as (
    select page_id, source, target, kind, anchor, rel, occurrences, nofollow, source_host, target_host, fetch_time, crawl
    from edges
    where not exists (select 1 from repeated_captures as repeated where repeated.page_id = edges.page_id)
    union all
    select page_id, source, target, kind, anchor, rel, occurrences, nofollow, source_host, target_host, fetch_time, crawl
    from revisit_edges
),

addressed as (
    select
        page_id, source, unnest(url_addresses(target)) as target,
        kind, anchor, rel, occurrences, nofollow, source_host, target_host, fetch_time, crawl
    from found
),

spelled as (
    select
        page_id, dataset_url(source) as source, dataset_url(target) as target,
        kind, anchor, rel, occurrences, nofollow, source_host,
        case when starts_with(target, 'mailto:') then url_host(target) else target_host end as target_host,
        fetch_time, crawl
    from addressed
)

-- Domains are not taken from `edges`, whose files may date from an older Public Suffix List.
select
    page_id, source, target, kind, anchor, rel, occurrences, nofollow,
    source_host, host_domain(source_host) as source_domain,
    target_host, host_domain(target_host) as target_domain,
    fetch_time, crawl
from spelled
