-- The one row has the number of words in a capture that has any, on average. Its first column is
-- only a key, so that a search finds the row through an index and plans no query.

select cast('all' as varchar) as pages, coalesce(sum(count) / sum(cast(count as double) / page_length), 1) as mean_page_length
from page_words
