-- One row is an hour that has a log, counted from 1970 as a `step` of `series`.
--
-- stored: no

select input, cast(date as int) * 24 + hour as step
from view_logs
where is_counted
