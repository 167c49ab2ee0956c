-- One row is an article and a domain that links to it, with the number of its `pages` that do. Links
-- from the project's own articles are left out.
--
-- order by: title, pages desc, domain

select title, source_domain as domain, count(distinct source) as pages
from article_links
where source_title is null and source_domain is not null
group by title, source_domain
