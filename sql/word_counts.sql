-- One row is a word, with how often it occurs and in how many captures.
--
-- order by: count desc, word

select word, sum(count) as count, count(*) as pages
from page_words
where not exists (
    select 1 from repeated_captures as repeated where repeated.page_id = page_words.page_id and not has_own_text
)
group by word
