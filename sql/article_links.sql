-- One row is a page that links to an article of the project, under any of its URLs or redirects.
-- `source_title` is set if that page is such an article too.
--
-- stored: no

with found as (
    select
        url_article(target) as title, source, source_domain,
        case when url_project(source) = url_project(target) then url_article(source) end as source_title
    from backlinks
    where url_project(target) in (select project from view_periods) and target_domain in (
        'wikipedia.org', 'wikibooks.org', 'wiktionary.org', 'wikimedia.org', 'wikinews.org', 'wikiquote.org',
        'wikisource.org', 'wikiversity.org', 'wikivoyage.org', 'mediawiki.org', 'wikidata.org'
    )
)

select distinct
    coalesce(to_target.true_title, title) as title, source, source_domain,
    coalesce(to_source.true_title, source_title) as source_title
from found
left join article_redirects as to_target on to_target.redirect_title = title
left join article_redirects as to_source on to_source.redirect_title = source_title
where coalesce(to_target.true_title, title) <> ''
