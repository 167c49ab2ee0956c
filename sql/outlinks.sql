-- One row is a row of `backlinks`, sorted and indexed by its source in place of its target.
--
-- order by: domain_hash(source_domain), source_domain nulls first, source_host nulls first, source, target

select source, target, source_host, source_domain, target_host, target_domain, kind, anchor, nofollow, first_seen, last_seen
from backlinks
