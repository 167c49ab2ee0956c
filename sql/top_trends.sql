-- One row is a row of `trends` that is among the 1,000 highest by monthly trend, or among the 1,000
-- that rise most by daily trend. Where the history is too short for a trend, the next measure decides.
--
-- order by: monthly_trend desc nulls last, daily_trend desc nulls last, total_views desc, title

(select * from trends order by monthly_trend desc nulls last, daily_trend desc nulls last, total_views desc, title limit 1000)
union
(select * from trends where daily_trend > 0 order by daily_trend desc, title limit 1000)
