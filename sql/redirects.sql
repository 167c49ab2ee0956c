-- One row is a URL whose latest capture redirects to `target`. After `hops` redirects its chain ends
-- at `final_url`, the first URL that is not known to redirect. A chain that runs in or into a circle
-- has `is_loop`, and NULL for both.

select source, target, last as final_url, hops, is_loop
from follow_chains('redirect_steps')
