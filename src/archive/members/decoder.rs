//! Decodes a gzip member or a zstd frame of any size, piece by piece, and yields what precedes a fault.
//!
//! Where the pieces end depends only on the member.

use std::io;
use std::sync::Arc;

use flate2::{Decompress, FlushDecompress, Status};
use zstd::zstd_safe::{DCtx, DParameter, InBuffer, OutBuffer, ResetDirective};

use crate::archive::source::Window;
use crate::magic::{GZIP_MAGIC, ZSTD_MAGIC};

/// 128 MiB, which is what `zstd --long` and `zstd --ultra` write.
pub(in crate::archive) const MAX_ZSTD_WINDOW_LOG: u32 = 27;
const GZIP_PIECE_STORED_BYTES: usize = 32 << 10;
/// A frame's header and its largest block.
const ZSTD_PIECE_STORED_BYTES: usize = 129 << 10;
/// No frame is shorter.
const ZSTD_FIRST_PIECE_BYTES: usize = 8;
const PIECE_DECODED_BYTES: usize = 256 << 10;

/// How the members of a file are compressed.
#[derive(Clone)]
pub(in crate::archive) enum Codec {
    Gzip,
    /// With the file's dictionary, which is empty if there is none.
    Zstd(Arc<[u8]>),
}

impl Codec {
    pub fn magic(&self) -> &'static [u8] {
        match self {
            Self::Gzip => GZIP_MAGIC,
            Self::Zstd(_) => ZSTD_MAGIC,
        }
    }

    /// What the format calls a member.
    pub fn member_name(&self) -> &'static str {
        match self {
            Self::Gzip => "gzip member",
            Self::Zstd(_) => "zstd frame",
        }
    }

    /// Enough of a member to yield its first lines.
    pub fn opening_bytes(&self) -> usize {
        match self {
            Self::Gzip => 2 << 10,
            Self::Zstd(_) => ZSTD_PIECE_STORED_BYTES,
        }
    }

    /// A decoder that stands at the start of the file.
    pub fn decoder(&self) -> Decoder {
        let engine = match self {
            Self::Gzip => Engine::Gzip(None),
            Self::Zstd(dictionary) => {
                let mut context = DCtx::create();
                // The limit is in range, and frames that need a bad dictionary turn out corrupt.
                _ = context.set_parameter(DParameter::WindowLogMax(MAX_ZSTD_WINDOW_LOG));
                _ = context.load_dictionary(dictionary);
                Engine::Zstd(context, ZSTD_FIRST_PIECE_BYTES)
            }
        };
        Decoder { engine, offset: 0 }
    }
}

/// The state of a member after a piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::archive) enum State {
    Open,
    Intact,
    /// The file ends first.
    Cut,
    Corrupt,
}

enum Engine {
    /// Made when first needed, since most members are inflated whole.
    Gzip(Option<Decompress>),
    /// With the number of bytes that it asks for. Given no more, it decodes one block at a time,
    /// so that a fault does not take earlier output with it.
    Zstd(DCtx<'static>, usize),
}

pub(in crate::archive) struct Decoder {
    engine: Engine,
    offset: u64,
}

impl Decoder {
    /// Starts on the member at `offset`.
    pub fn restart(&mut self, offset: u64) {
        self.offset = offset;
        match &mut self.engine {
            Engine::Gzip(inflater) => *inflater = None,
            Engine::Zstd(context, wanted) => {
                // Resetting only the session cannot fail.
                _ = context.reset(ResetDirective::SessionOnly);
                *wanted = ZSTD_FIRST_PIECE_BYTES;
            }
        }
    }

    /// The file offset up to which input has been used.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Appends the next piece to `output`.
    pub fn decode(&mut self, window: &mut Window, output: &mut Vec<u8>) -> io::Result<State> {
        Ok(self.step(window.get(self.offset, self.piece_bytes())?, output))
    }

    /// Up to `max_bytes` from the members that `stored` opens with, and the state of the last.
    pub fn decode_start(&mut self, stored: &[u8], max_bytes: usize) -> (Vec<u8>, State) {
        let (mut decoded, mut state) = (Vec::new(), State::Open);
        self.restart(0);
        while decoded.len() < max_bytes {
            state = self.step(&stored[self.offset as usize..], &mut decoded);
            match state {
                State::Open => {}
                State::Intact if self.offset < stored.len() as u64 => self.restart(self.offset),
                _ => break,
            }
        }
        decoded.truncate(max_bytes);
        (decoded, state)
    }

    fn piece_bytes(&self) -> usize {
        match self.engine {
            Engine::Gzip(_) => GZIP_PIECE_STORED_BYTES,
            Engine::Zstd(_, wanted) => wanted.min(ZSTD_PIECE_STORED_BYTES),
        }
    }

    fn step(&mut self, stored: &[u8], output: &mut Vec<u8>) -> State {
        let stored = &stored[..stored.len().min(self.piece_bytes())];
        let before = output.len();
        output.reserve(PIECE_DECODED_BYTES);
        let (used, state) = match &mut self.engine {
            Engine::Gzip(inflater) => {
                let inflater = inflater.get_or_insert_with(|| Decompress::new_gzip(15));
                inflate(inflater, stored, output, PIECE_DECODED_BYTES)
            }
            Engine::Zstd(context, wanted) => {
                let mut input = InBuffer::around(stored);
                match context
                    .decompress_stream(&mut OutBuffer::around_pos(output, before), &mut input)
                {
                    Ok(0) => (input.pos(), State::Intact),
                    Ok(hint) => {
                        *wanted = hint;
                        (input.pos(), State::Open)
                    }
                    Err(_) => (stored.len(), State::Corrupt),
                }
            }
        };
        self.offset += used as u64;
        match state {
            State::Open if used > 0 || output.len() > before => State::Open,
            State::Open if stored.is_empty() => State::Cut,
            State::Open => State::Corrupt,
            ended => ended,
        }
    }
}

/// Appends at most `max_bytes` to `output`, and returns how much of `stored` that used.
pub(in crate::archive) fn inflate(
    inflater: &mut Decompress,
    stored: &[u8],
    output: &mut Vec<u8>,
    max_bytes: usize,
) -> (usize, State) {
    let (read, written) = (inflater.total_in(), inflater.total_out());
    output.reserve(max_bytes);
    let room = &mut output.spare_capacity_mut()[..max_bytes];
    let status = inflater.decompress_uninit(stored, room, FlushDecompress::None);
    // SAFETY: `total_out` grows by the number of bytes written to the start of `room`.
    unsafe { output.set_len(output.len() + (inflater.total_out() - written) as usize) };
    let state = match status {
        Ok(Status::StreamEnd) => State::Intact,
        Ok(_) => State::Open,
        Err(_) => State::Corrupt,
    };
    ((inflater.total_in() - read) as usize, state)
}
