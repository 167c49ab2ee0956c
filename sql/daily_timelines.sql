-- One row is an article with its views on every complete day, the earliest first. A day without views
-- has 0, and a gap is in neither list.
--
-- order by: title

select title, arrow_cast(steps, 'List(Date32)') as dates, views, total_views
from series('daily_views', 'complete_days')
