-- One row is an article of `top_trends` and another that it `links_to`, is `linked_from`, or has
-- `shared_sources` with: pages that link to both. One that has no such other has a row without it.
-- `referring_domains` counts the first one's rows in `article_domains`.
--
-- order by: title, shared_sources desc, related_title

with inward as (
    select title, source, source_title from article_links where title in (select title from top_trends)
),

direct as (
    select title, source_title from inward
    where source_title in (select title from top_trends) and source_title <> title
),

ties as (
    select source_title as title, title as related_title, true as links_to, false as linked_from, 0 as shared from direct
    union all
    select title, source_title, false, true, 0 from direct
    union all
    select one.title, other.title, false, false, 1
    from inward as one join inward as other on other.source = one.source and other.title <> one.title
),

pairs as (
    select title, related_title, bool_or(links_to) as links_to, bool_or(linked_from) as linked_from, sum(shared) as shared
    from ties
    group by title, related_title
),

referred as (
    select title, count(*) as domains from article_domains group by title
)

select
    top_trends.title, related_title, coalesce(links_to, false) as links_to, coalesce(linked_from, false) as linked_from,
    coalesce(shared, 0) as shared_sources, coalesce(domains, 0) as referring_domains
from top_trends
left join pairs on pairs.title = top_trends.title
left join referred on referred.title = top_trends.title
