//! The account of what could not be used.

/// Something skipped, cut or repaired.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Where it starts in the file, or in the zip entry that the message names. For anything inside
    /// a compressed member, where the member starts.
    pub offset: u64,
    /// Stored bytes passed over, or decoded bytes inside a shared member. 0 if the record was kept.
    pub bytes_skipped: u64,
    /// The cause.
    pub kind: ProblemKind,
    /// The cause and its consequence, in words.
    pub message: String,
}

/// The causes of a [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProblemKind {
    /// A gzip member, zstd frame or deflated zip entry does not decode, or fails its checksum.
    CorruptMember,
    /// Bytes that belong to no record.
    Garbage,
    /// The file ends inside a record or a member.
    TruncatedFile,
    /// A record's `Content-Length` is missing or wrong.
    WrongLength,
    /// A zip entry is named as an archive, but cannot be read as one.
    UnreadableEntry,
    /// A WAT record's JSON is malformed.
    InvalidMetadata,
    /// A capture's target is missing or no valid URL.
    InvalidTarget,
    /// A payload's transfer or content coding breaks off or is corrupt.
    UndecodablePayload,
    /// Archive or HTTP headers exceed `max_header_bytes`.
    HeaderLimit,
    /// A page exceeds `max_html_bytes`.
    HtmlLimit,
    /// A payload exceeds `max_html_bytes`, which matters only to words or the content store.
    PayloadLimit,
    /// A URL exceeds `max_url_bytes`.
    UrlLimit,
    /// A line of a list, table or log is not what it should be.
    InvalidRow,
}

impl ProblemKind {
    /// The name in the `problems` table.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::CorruptMember => "corrupt_member",
            Self::Garbage => "garbage",
            Self::TruncatedFile => "truncated_file",
            Self::WrongLength => "wrong_length",
            Self::UnreadableEntry => "unreadable_entry",
            Self::InvalidMetadata => "invalid_metadata",
            Self::InvalidTarget => "invalid_target",
            Self::UndecodablePayload => "undecodable_payload",
            Self::HeaderLimit => "header_limit",
            Self::HtmlLimit => "html_limit",
            Self::PayloadLimit => "payload_limit",
            Self::UrlLimit => "url_limit",
            Self::InvalidRow => "invalid_row",
        }
    }
}
