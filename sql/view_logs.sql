-- One row is an hourly log. Of several for one hour only one counts: a `pageviews` file, which leaves
-- out crawlers, before a `pagecounts` file, and then the one whose name comes first.

select
    input, filename, date, hour,
    row_number() over (
        partition by date, hour
        order by regexp_like(filename, 'pagecounts-[^/]*$', 'i'), regexp_replace(filename, '.*/', ''), input
    ) = 1 as is_counted
from view_periods
where hour is not null
