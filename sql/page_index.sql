-- One row is a capture, with the record that holds its payload: its own, or its original's. `holder_id`
-- is NULL for a revisit whose original is absent, or whose payload `is_empty`. `key` is the URL as
-- the dataset's `--urls` spells it.
--
-- order by: key, page_id

with captures as (
    select * from pages
    where not exists (select 1 from repeated_captures as repeated where repeated.page_id = pages.page_id)
)

select
    dataset_url(url) as key, url, page_id, fetch_time, status, mime, false as is_empty,
    page_id as holder_id, url as holder_url, format, is_truncated,
    warc_filename, warc_entry, warc_record_offset, warc_inner_offset, warc_record_length
from captures
where not is_revisit
union all
select
    dataset_url(own.url), own.url, own.page_id, own.fetch_time, own.status, coalesce(holder.mime, own.mime),
    revisits.page_id is null,
    holder.page_id, holder.url, holder.format, holder.is_truncated,
    holder.warc_filename, holder.warc_entry, holder.warc_record_offset, holder.warc_inner_offset, holder.warc_record_length
from captures as own
left join revisits on revisits.page_id = own.page_id
left join pages as holder on holder.page_id = revisits.original_id
where own.is_revisit and dataset_has_revisits()
