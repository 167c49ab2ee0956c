-- One row is a domain of `domain_graph`, ranked as hosts are in `host_ranks`. `hosts` counts its
-- hosts in `host_graph`.

with ends as (
    select unnest([source, target]) as host from host_graph
),

hosts as (
    select host from ends group by host
),

sizes as (
    select host_domain(host) as domain, count(*) as hosts
    from hosts
    group by host_domain(host)
)

select node as domain, pagerank, pagerank_position, harmonic_centrality, harmonic_position, hosts
from graph_ranks('domain_graph') as ranks left join sizes on sizes.domain = ranks.node
