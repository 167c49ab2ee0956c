-- One row is a row of `link_changes`, sorted and indexed as `backlinks` is.
--
-- order by: domain_hash(target_domain), target_domain nulls first, target_host nulls first, target, source, crawl

select
    target, source, url_host(target) as target_host, url_domain(target) as target_domain,
    url_host(source) as source_host, url_domain(source) as source_domain, change, crawl, previous_crawl
from link_changes
