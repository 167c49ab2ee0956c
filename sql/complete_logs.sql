-- One row is a log that counts, of a day that has all its hours.
--
-- stored: no

select input, date
from view_logs
where is_counted and date in (select date from complete_days where is_logged)
