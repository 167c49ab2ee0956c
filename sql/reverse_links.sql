-- One row is a target with its sorted sources. A target with more than 10,000 has several rows,
-- whose `part` counts from 0.
--
-- `array_agg` would hold a popular target's whole list. `source_lists` cuts the lists as it reads
-- `backlinks`, which is in order already.

select target, part, sources
from source_lists(10000)
