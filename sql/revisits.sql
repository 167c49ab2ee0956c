-- One row is a revisit, with the capture whose payload it has: `original_id`, which is NULL while the
-- dataset lacks that capture. Unless it `is_redirect`, it may have that capture's links too.
--
-- The original is the first of these that exists: the record that the revisit names; the capture of
-- the URL and time that it names, with its digest before any other; a capture with its digest, of its
-- own URL before any other. One that names nothing and has no digest, or is a 304, refers to the latest
-- earlier capture of its URL.

with captures as (
    select
        page_id, url, fetch_time, status, is_revisit, is_truncated, format, record_id,
        refers_to_id, refers_to_url, refers_to_time, warc_filename, warc_record_offset, crawl,
        coalesce(status between 200 and 299, true) as is_success,
        -- The digest of an empty payload identifies nothing.
        coalesce(digest in (
            'md5:2QOYZWMPACZAJ2MABGMOZ6CCPY',
            'sha1:3I42H3S6NNFQ2MSVX7XZKYAYSCX5QBYJ',
            'sha256:4OYMIQUY7QOBJGX36TEJS35ZEQT24QPEMSNZGTFESWMRW6CSXBKQ',
            'sha512:Z6B6CNL6564L34KUFBINM3MAA7LCBZAFBNLRLXED6SUSDU3M5HHEPUGRHROYL4VQ76BRRUUHP3WC6Y5ZGG6UOQL2QGSTQMT27ET5UPQ'
        ), false) as is_empty,
        digest
    from pages
    where not exists (select 1 from repeated_captures as repeated where repeated.page_id = pages.page_id)
),

wanting as (
    select *, coalesce(status <> 304 and status between 300 and 399, false) as is_redirect from captures where is_revisit
),

originals as (
    select * from captures where not is_revisit and format <> 'wet'
),

-- Each way of naming an original is a text key, which sorts by how much it is trusted.
wanted_keys as (
    select page_id, unnest([
        '1 ' || refers_to_id,
        '2a ' || coalesce(refers_to_url, url) || ' ' || cast(to_unixtime(refers_to_time) as varchar) || ' ' || digest,
        '2b ' || coalesce(refers_to_url, url) || ' ' || cast(to_unixtime(refers_to_time) as varchar),
        case when not is_empty then '3 ' || digest || ' ' || url end,
        case when not is_empty then '4 ' || digest end
    ]) as key
    from wanting
),

offered_keys as (
    select page_id, is_success, is_truncated, format in ('wat', 'dat') as is_derived, unnest([
        '1 ' || record_id,
        '2a ' || url || ' ' || cast(to_unixtime(fetch_time) as varchar) || ' ' || digest,
        '2b ' || url || ' ' || cast(to_unixtime(fetch_time) as varchar),
        '3 ' || digest || ' ' || url,
        '4 ' || digest
    ]) as key
    from originals
),

best_offers as (
    select
        key,
        first_value(page_id order by is_success desc, is_truncated, is_derived, page_id) as original_id,
        bool_or(is_success) as is_success
    from offered_keys
    where key in (select key from wanted_keys)
    group by key
),

matches as (
    select wanted_keys.page_id, key, null as fetch_time, original_id, is_success
    from wanted_keys join best_offers using (key)
    union all
    select wanting.page_id, '5', originals.fetch_time, originals.page_id, originals.is_success
    from wanting join originals on originals.url = wanting.url and originals.fetch_time <= wanting.fetch_time
    -- Under --where the latest capture may be one that was not kept.
    where dataset_is_whole() and originals.is_success and not wanting.is_redirect
        and wanting.refers_to_id is null and wanting.refers_to_time is null
        and (wanting.digest is null or wanting.status = 304 or (wanting.status is null and wanting.is_empty))
),

resolved as (
    select
        page_id,
        first_value(original_id order by key, fetch_time desc, original_id) as original_id,
        first_value(is_success order by key, fetch_time desc, original_id) as is_success
    from matches
    group by page_id
)

select
    wanting.page_id, url, fetch_time, crawl, original_id, is_redirect,
    -- An error page has no links, and a page is no redirect just because one has the same body.
    status is null or status = 304 or (wanting.is_success and resolved.is_success) as has_links,
    warc_filename, warc_record_offset
from wanting left join resolved on resolved.page_id = wanting.page_id
-- Nothing is missing where the payload is known to be empty.
where (original_id is not null or not is_empty or status is null or status = 304)
    -- Spares a dataset without revisits all the scans above.
    and dataset_has_revisits()
