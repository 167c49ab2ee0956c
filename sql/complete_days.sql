-- One row is a complete day, with its number as a `step` of `series`.
--
-- stored: no

select date, cast(date as int) as step, hours = 24 as is_logged
from view_days
where is_complete
