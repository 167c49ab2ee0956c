//! Parquet's hybrid of runs and packed bits, which holds a page's nulls and dictionary indices.

use datafusion::arrow::array::{Array, ArrayRef, BooleanBufferBuilder};

/// A run starts with a varint: its length, doubled, for one repeated
/// value; or its number of groups of eight, doubled, plus one, for packed values.
fn write_run_header(length: usize, is_packed: bool, out: &mut Vec<u8>) {
    let mut header = length * 2 + usize::from(is_packed);
    while header >= 0x80 {
        out.push(header as u8 | 0x80);
        header >>= 7;
    }
    out.push(header as u8);
}

/// Definition levels of one bit, which packed are Arrow's bitmap.
pub fn write_validity(parts: &[ArrayRef], rows: usize, nulls: usize, out: &mut Vec<u8>) {
    let mut levels = Vec::new();
    write_run_header(
        if nulls == 0 { rows } else { rows.div_ceil(8) },
        nulls > 0,
        &mut levels,
    );
    if nulls == 0 {
        levels.push(1);
    } else {
        let mut bits = BooleanBufferBuilder::new(rows);
        for part in parts {
            match part.nulls() {
                Some(nulls) => bits.append_buffer(nulls.inner()),
                None => bits.append_n(part.len(), true),
            }
        }
        levels.extend_from_slice(bits.as_slice());
    }
    out.extend_from_slice(&(levels.len() as u32).to_le_bytes());
    out.extend(levels);
}

/// Indices take whole bytes, which need no packing and which zstd shrinks as well.
pub fn write_indices(indices: &[u16], width_bytes: usize, out: &mut Vec<u8>) {
    let write = |indices: &[u16], out: &mut Vec<u8>| match width_bytes {
        1 => out.extend(indices.iter().map(|&index| index as u8)),
        _ => out.extend(indices.iter().flat_map(|index| index.to_le_bytes())),
    };
    let starts_run = |rest: &[u16]| {
        rest.first_chunk::<16>()
            .is_some_and(|first| *first == [first[0]; 16])
    };
    out.push(8 * width_bytes as u8);
    let mut rest = indices;
    while !rest.is_empty() {
        let length = if starts_run(rest) {
            let length = rest.iter().take_while(|&&index| index == rest[0]).count();
            write_run_header(length, false, out);
            write(&rest[..1], out);
            length
        } else {
            let groups = (1..).find(|groups| {
                rest.get(groups * 8..)
                    .is_none_or(|next| next.is_empty() || starts_run(next))
            });
            let groups = groups.expect("the indices end");
            let length = rest.len().min(groups * 8);
            write_run_header(groups, true, out);
            write(&rest[..length], out);
            write(&[0; 8][..groups * 8 - length], out);
            length
        };
        rest = &rest[length..];
    }
}
