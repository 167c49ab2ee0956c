//! Paths that are not UTF-8, as text: each invalid byte is written `\xNN`. Part of the dataset format.
//!
//! A backslash is not escaped, so only the file system can tell an escape from a literal `\xNN`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// Returns the bytes of a path as the text that every location parameter accepts: bytes that are not
/// UTF-8 become `\xNN`.
pub fn escape_path(path: &[u8]) -> String {
    let mut text = String::with_capacity(path.len());
    for chunk in path.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// Decodes the escapes in each component of `path` that exists only in its decoded form.
pub fn unescape_path(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path {
        let decoded = component
            .to_str()
            .filter(|name| name.contains("\\x") && !resolved.join(name).exists())
            .map(decode_escapes)
            .filter(|name| resolved.join(name).exists());
        resolved.push(decoded.as_deref().unwrap_or(component));
    }
    resolved
}

fn decode_escapes(name: &str) -> OsString {
    let mut pieces = name.split("\\x");
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let byte = piece
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok());
        match byte.filter(|byte| !byte.is_ascii()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece[2..].bytes())),
            None => bytes.extend("\\x".bytes().chain(piece.bytes())),
        }
    }
    OsString::from_vec(bytes)
}
