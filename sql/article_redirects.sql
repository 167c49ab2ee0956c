-- One row is a title whose views count for another: the one at which its chain of redirects ends, which
-- is empty if that is no article. A title in or before a loop has no row, and so keeps its views.

select source as redirect_title, last as true_title
from follow_chains('redirect_titles')
where not is_loop
