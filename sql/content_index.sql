-- One row is a capture whose payload is in the content store, with the place of that payload.
--
-- order by: url, page_id

select url, page_id, is_cut, content.hash, size, pack, pack_offset, pack_length
from page_content join content on content.hash = page_content.hash
