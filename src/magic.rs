//! The first bytes of the compressed formats that archives, payloads and lists come in.

pub const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";
pub const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
