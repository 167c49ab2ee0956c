-- One row is a host of `host_graph`, ranked on the distinct arcs of all crawls without self-loops.
-- Positions count from 1 for the highest score; among equals, the first name in byte order wins.

select node as host, pagerank, pagerank_position, harmonic_centrality, harmonic_position
from graph_ranks('host_graph')
