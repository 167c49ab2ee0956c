//! Compares 64 bytes at once, giving one bit a byte.

use crate::lanes::Lanes;

pub const WIDTH: usize = 64;

/// The next [`WIDTH`] bytes of the input, padded with zeros at its end.
#[derive(Clone, Copy)]
pub struct Window([u8; WIDTH]);

impl Window {
    #[inline(always)]
    pub fn at(input: &[u8], at: usize) -> Self {
        let rest = input.get(at..).unwrap_or_default();
        rest.first_chunk()
            .map_or_else(|| Self::padded(rest), |bytes| Self(*bytes))
    }

    #[cold]
    fn padded(rest: &[u8]) -> Self {
        let mut bytes = [0; WIDTH];
        bytes[..rest.len()].copy_from_slice(rest);
        Self(bytes)
    }

    /// Bit `n` is set where byte `n` equals `byte`.
    #[inline(always)]
    pub fn matches(&self, byte: u8) -> u64 {
        let add = |bits, &part| bits << 16 | u64::from(Lanes::new(part).is(byte).to_bitmask());
        self.0.as_chunks().0.iter().rev().fold(0, add)
    }
}

/// The first position from `from` on that holds `byte`, which must not be zero.
#[inline(always)]
pub fn find(input: &[u8], from: usize, byte: u8) -> Option<usize> {
    let near = Window::at(input, from).matches(byte);
    if near != 0 {
        return Some(from + near.trailing_zeros() as usize);
    }
    let far = from + WIDTH;
    memchr::memchr(byte, input.get(far..)?).map(|offset| far + offset)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_at_every_distance() {
        for distance in 0..100 {
            let input = [b"<".as_slice(), &vec![b' '; distance], b"<"].concat();
            assert_eq!(find(&input, 1, b'<'), Some(distance + 1));
            assert_eq!(find(&input, 1, b'>'), None);
        }
    }
}
