-- One row is a part of an article's views in an hour; the parts add up. It has only the articles for
-- which some line has 10 views or more, since the many others cannot have a spike worth the name.
--
-- stored: no

with lines as (
    select coalesce(true_title, title) as title, cast(date as int) * 24 + hour as step, views
    from pageviews left join article_redirects on redirect_title = title
    where (true_title is distinct from '') and input in (select input from logged_hours)
)

select title, step, views
from lines
where title in (select distinct title from lines where views >= 10)
