-- One row is a capture that the dataset also has from another record, and that `links` leaves out.
--
-- Records are of one capture if they have the same URL and second, and either differ in format (an
-- archive and its WAT: `is_lesser`) or agree in all that tells of their content.
-- `has_own_text` marks a WET's capture that otherwise only a WAT or DAT has, which have no text.
--
-- order by: page_id

with captures as (
    select
        page_id, url, to_unixtime(fetch_time) as fetch_second, format, crawl, status, title, is_revisit, is_truncated,
        case format when 'warc' then 1 when 'arc' then 2 when 'wat' then 3 when 'dat' then 4 else 5 end as format_rank,
        -- ARC has neither digests nor record ids.
        coalesce(digest, record_id, case when format = 'warc' then page_id end) as content
    from pages
    where fetch_time is not null
),

ranked as (
    select
        page_id, format, format_rank,
        first_value(format_rank) over (
            partition by url, fetch_second order by format_rank rows unbounded preceding
        ) as best_rank,
        row_number() over (
            partition by url, fetch_second, format_rank, crawl, status, title, is_revisit, content
            order by is_truncated, page_id
        ) as copy
    from captures
)

select
    page_id, format, format_rank > best_rank as is_lesser,
    format = 'wet' and best_rank > 2 and copy = 1 as has_own_text
from ranked
where format_rank > best_rank or copy > 1
