-- One row is a distinct (target, source) of `links`, over all crawls.
--
-- `kind`, `anchor` and `rel` come from one link: of the first kind in the alphabet, the latest;
-- among equals, the one with the last anchor and then the first rel in byte order. `redirects` says
-- whether any link of the pair is a redirect, which `kind` hides if there is an anchor as well.
-- `link_time` is when that one link was seen. With it, dataset/merge.rs can fold two such rows.
--
-- order by: domain_hash(target_domain), target_domain nulls first, target_host nulls first, target, source

with pairs as (
    select
        target_domain, target_host, target, source,
        first_value(kind order by kind, fetch_time desc nulls last, anchor desc, rel) as kind,
        first_value(anchor order by kind, fetch_time desc nulls last, anchor desc, rel) as anchor,
        first_value(rel order by kind, fetch_time desc nulls last, anchor desc, rel) as rel,
        first_value(fetch_time order by kind, fetch_time desc nulls last, anchor desc, rel) as link_time,
        bool_and(nofollow) as nofollow,
        min(fetch_time) as first_seen,
        max(fetch_time) as last_seen,
        bool_or(kind = 'redirect') as redirects
    from links
    group by target_domain, target_host, target, source
)

select
    target, source, target_host, target_domain,
    url_host(source) as source_host,
    host_domain(url_host(source)) as source_domain,
    kind, anchor, rel, nofollow, first_seen, last_seen, redirects, link_time
from pairs
