-- One row is a pair of hosts with the links from one to the other in one crawl: `links` counts rows
-- of `links`, and `pages` their distinct source URLs. A host's links to itself have a row too.
-- E-mail addresses, and names that have no host, are left out.

with by_page as (
    select source_host, target_host, crawl, short_key(source) as page, count(*) as links
    from links
    where source_host is not null and target_host is not null
        and not starts_with(source, 'mailto:') and not starts_with(target, 'mailto:')
    group by source_host, target_host, crawl, short_key(source)
)

select source_host as source, target_host as target, sum(links) as links, count(*) as pages, crawl
from by_page
group by source_host, target_host, crawl
