//! Tests sixteen bytes at once.
//!
//! Names, URLs and cells are a few dozen bytes long. There a call to `memchr` costs more than its
//! search, and a loop over single bytes more still.

use wide::u8x16;

pub const LANES: usize = 16;

/// All ones in each lane where a test holds. Combine with `|`, `&` and `!`.
pub type Mask = u8x16;

#[derive(Clone, Copy)]
pub struct Lanes(u8x16);

impl Lanes {
    #[inline(always)]
    pub fn new(bytes: [u8; LANES]) -> Self {
        Self(u8x16::from_array(bytes))
    }

    #[inline(always)]
    pub fn is(self, byte: u8) -> Mask {
        self.0.simd_eq(u8x16::splat(byte))
    }

    #[inline(always)]
    pub fn is_any<const N: usize>(self, bytes: &[u8; N]) -> Mask {
        let add = |mask, &byte| mask | self.is(byte);
        bytes.iter().fold(Mask::splat(0), add)
    }

    #[inline(always)]
    pub fn within(self, first: u8, last: u8) -> Mask {
        let above_first = self.0 - u8x16::splat(first);
        above_first
            .min(u8x16::splat(last - first))
            .simd_eq(above_first)
    }
}

/// The position of the first byte that `stops`, or else the length.
///
/// `stops` gets some bytes, and for each the one after it. After the last comes zero.
#[inline(always)]
pub fn span(bytes: &[u8], stops: impl Fn(Lanes, Lanes) -> Mask) -> usize {
    let mut at = 0;
    while let Some([here @ .., _]) = bytes[at..].first_chunk::<{ LANES + 1 }>() {
        let next = bytes[at + 1..].first_chunk().expect("one more is there");
        let found = stops(Lanes::new(*here), Lanes::new(*next)).to_bitmask();
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += LANES;
    }
    // The last lanes overlap those before them, which hold nothing that stops.
    let at = bytes.len().saturating_sub(LANES);
    let last = padded(&bytes[at..]);
    let [here, next] = [last, last >> 8].map(|word| Lanes::new(word.to_le_bytes()));
    bytes
        .len()
        .min(at + stops(here, next).to_bitmask().trailing_zeros() as usize)
}

#[inline(always)]
pub fn contains_any<const N: usize>(text: &(impl AsRef<[u8]> + ?Sized), wanted: &[u8; N]) -> bool {
    let bytes = text.as_ref();
    span(bytes, |here, _| here.is_any(wanted)) < bytes.len()
}

/// The first sixteen bytes as a little-endian number, with zeros for those that are missing.
#[inline(always)]
pub fn padded(bytes: &[u8]) -> u128 {
    // Two reads that overlap, since copying a number of bytes that varies would be a call.
    #[inline(always)]
    fn ends<const N: usize>(bytes: &[u8], number: impl Fn([u8; N]) -> u128) -> Option<u128> {
        let (first, last) = (*bytes.first_chunk()?, *bytes.last_chunk()?);
        Some(number(first) | number(last) << (8 * (bytes.len() - N)))
    }
    (bytes.first_chunk().copied().map(u128::from_le_bytes))
        .or_else(|| ends(bytes, |part| u64::from_le_bytes(part).into()))
        .or_else(|| ends(bytes, |part| u32::from_le_bytes(part).into()))
        .or_else(|| ends(bytes, |part| u16::from_le_bytes(part).into()))
        .unwrap_or_else(|| bytes.first().map_or(0, |&byte| byte.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_is_found_at_every_place_of_every_length() {
        let pair = |bytes: &[u8]| span(bytes, |here, next| here.is(b'a') & next.is(b'b'));
        for length in 0..50 {
            assert_eq!(pair(&vec![b'a'; length]), length);
            for at in 1..length {
                let mut bytes = vec![b'a'; length];
                bytes[at] = b'b';
                assert_eq!(pair(&bytes), at - 1);
            }
        }
    }

    #[test]
    fn ranges_include_their_ends() {
        for (first, last) in [(0, b' '), (b'a', b'z'), (0x7f, 0xff)] {
            for byte in 0..=u8::MAX {
                let is_found = span(&[byte], |here, _| here.within(first, last)) == 0;
                assert_eq!(is_found, (first..=last).contains(&byte));
            }
        }
    }

    #[test]
    fn padding_keeps_each_byte_in_its_place() {
        let bytes: Vec<u8> = (1..=20).collect();
        for length in 0..=bytes.len() {
            let mut expected = bytes[..length].to_vec();
            expected.resize(LANES, 0);
            assert_eq!(padded(&bytes[..length]).to_le_bytes().as_slice(), expected);
        }
    }
}
