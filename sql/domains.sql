-- One row is a domain that was crawled, links or is linked to.
--
-- `pages` counts its distinct captured URLs. The link counts are rows of `backlinks`: from other
-- domains, to other domains, and within it. `category` is the user's (`domain_categories`), or else
-- follows from the name.

with arcs as (
    select source_domain, target_domain, count(*) as links, bool_and(starts_with(target, 'mailto:')) as is_mail
    from backlinks
    group by source_domain, target_domain
),

captured as (
    select domain, count(*) as pages
    from (select distinct host_domain(host) as domain, dataset_url(url) from pages)
    group by domain
),

mentions as (
    select
        target_domain as domain, 0 as pages,
        case when source_domain is distinct from target_domain then links else 0 end as in_links,
        0 as out_links,
        case when source_domain = target_domain then links else 0 end as internal_links,
        case when source_domain <> target_domain then 1 else 0 end as referring_domains,
        is_mail
    from arcs
    union all
    select source_domain, 0, 0, count(*) filter (where source_domain is distinct from target_domain), 0, 0, false
    from backlinks
    group by source_domain
    union all
    select domain, pages, 0, 0, 0, 0, false
    from captured
),

counted as (
    select
        domain, sum(pages) as pages, sum(in_links) as in_links, sum(out_links) as out_links,
        sum(internal_links) as internal_links, sum(referring_domains) as referring_domains,
        bool_and(is_mail) as is_only_mail,
        url_tld('http://' || domain) as tld
    from mentions
    where domain is not null
    group by domain
),

named as (
    select
        *,
        -- Under a country's domain, the label before it may say what kind of body this is: ac.uk, gov.br.
        case when length(tld) = 2 and split_part(domain, '.', 3) <> '' then split_part(domain, '.', -2) else tld end as sector
    from counted
)

select
    named.domain, pages, in_links, out_links, internal_links, referring_domains, tld,
    coalesce(own.category, case
        when regexp_like(named.domain, '^(\d+\.\d+\.\d+\.\d+|\[.*\])$') then 'address'
        when not regexp_like(named.domain, '^([a-z0-9_-]+\.)+[a-z0-9-]+\.?$') then 'malformed'
        when not has_known_tld(named.domain) and tld not in ('example', 'test') then 'malformed'
        when is_only_mail then 'e-mail'
        when sector = tld and length(tld) = 2 then 'country'
        when sector in ('gov', 'gouv', 'gob', 'go', 'govt', 'gv', 'gc') then 'government'
        when sector = 'mil' then 'military'
        when sector in ('edu', 'ac', 'sch') then 'education'
        when sector in ('org', 'or', 'int', 'ngo', 'asso') then 'organisation'
        when length(tld) = 2 or starts_with(tld, 'xn--') then 'country'
        else 'commercial'
    end) as category
from named left join domain_categories as own on own.domain = named.domain
