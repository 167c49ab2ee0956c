-- One row is a word and a URL whose page or title, or an anchor that points to it, holds that word.
-- `page` is the URL's key in `search_pages`. Of several captures the highest numbers count.
-- `anchors` counts the backlinks from other pages whose anchor has the word.
--
-- order by: word, page

with anchor_words as (
    select unnest(array_distinct(words(anchor))) as word, short_key(target) as page
    from backlinks
    where anchor <> '' and source <> target
),

mentions as (
    select word, short_key(dataset_url(url)) as page, count, page_length, cast(0 as int) as anchors
    from page_words
    union all
    select unnest(words(title)), short_key(dataset_url(url)), cast(1 as int), cast(0 as int), cast(0 as int)
    from pages
    union all
    select word, page, cast(0 as int), cast(0 as int), cast(least(count(*), 2000000000) as int)
    from anchor_words
    group by word, page
)

select word, page, max(count) as count, max(page_length) as page_length, max(anchors) as anchors
from mentions
group by word, page
