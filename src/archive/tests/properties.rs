//! Seeded properties over generated archives.

use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;

type Writer = fn(&str, &[u8]) -> Vec<u8>;

/// The WARC or ARC records of `count` payloads: text, noise, or a whole archive of the same format,
/// plain or compressed.
fn records(count: Range<usize>) -> impl Strategy<Value = Vec<Vec<u8>>> {
    select(vec![record as Writer, arc_record]).prop_flat_map(move |write| {
        let payload = prop_oneof![
            (0..60_usize).prop_map(|lines| "<a href=x>\r\n".repeat(lines).into_bytes()),
            vec(any::<u8>(), 0..100),
            (1..4_usize, select(vec![0, 1, 4])).prop_map(move |(count, layout)| {
                layouts(&vec![write("inner", b"nested"); count], 999)[layout].clone()
            }),
        ];
        vec(payload, count.clone()).prop_map(move |payloads| {
            let numbered = payloads.iter().enumerate();
            numbered
                .map(|(n, payload)| write(&n.to_string(), payload))
                .collect()
        })
    })
}

/// What lies between a record's header and its trailer.
fn block_of(record: &[u8]) -> &[u8] {
    let trailer = Format::at_start(record).unwrap().trailer();
    let start = memchr::memmem::find(record, trailer).unwrap() + trailer.len();
    &record[start..record.len() - trailer.len()]
}

/// One member for each record, with the archives inside them there for a guess to find.
fn verbatim_members(records: &[Vec<u8>]) -> Vec<Vec<u8>> {
    records.iter().map(|record| gzip_verbatim(record)).collect()
}

fn any_layout(records: &[Vec<u8>], layout: usize) -> Vec<u8> {
    layouts(records, 150)
        .into_iter()
        .nth(layout)
        .unwrap_or_else(|| verbatim_members(records).concat())
}

fn overwrite(file: &mut [u8], place: Index, noise: &[u8]) {
    let start = place.index(file.len());
    file[start..]
        .iter_mut()
        .zip(noise)
        .for_each(|(byte, noise)| *byte = *noise);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(28500),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nested_archives_are_never_read_as_records(
        records in records(1..8),
        layout in 0..8_usize,
        segment_bytes in 20..600_u64,
    ) {
        let file = any_layout(&records, layout);
        let found = scan_with(&file, segment_bytes, Limits::default()).unwrap();
        let blocks: Vec<_> = found.records.iter().map(|seen| &seen.block[..]).collect();
        prop_assert_eq!(blocks, records.iter().map(|record| block_of(record)).collect::<Vec<_>>());
        prop_assert_eq!(found.problems, []);
    }

    #[test]
    fn segment_size_changes_nothing_whatever_the_damage(
        records in records(2..8),
        layout in 0..8_usize,
        segment_bytes in 20..600_u64,
        damage in vec((any::<Index>(), vec(any::<u8>(), 1..40)), 0..4),
        cut in proptest::option::of(any::<Index>()),
    ) {
        let intact = any_layout(&records, layout);
        let mut file = intact.clone();
        damage.iter().for_each(|(place, noise)| overwrite(&mut file, *place, noise));
        file.truncate(cut.map_or(usize::MAX, |cut| cut.index(file.len())));
        let scan = |bytes| scan_with(&file, bytes, Limits::default()).map_err(|error| error.to_string());
        let expected = scan(1 << 20);
        prop_assert_eq!(&scan(segment_bytes), &expected);
        prop_assert!(expected.is_ok() || file != intact, "{expected:?}");
        // A file that does not open has no segments, so it does not count as a passed case.
        prop_assume!(expected.is_ok());
    }

    #[test]
    fn damage_costs_only_the_members_it_touches_and_is_accounted_for(
        records in records(8..12),
        layout in 0..4_usize,
        place in any::<Index>(),
        noise in vec(any::<u8>(), 1..200),
    ) {
        let parts = match layout {
            0 => records.clone(),
            1 => verbatim_members(&records),
            2 => records.iter().map(|record| zstd_frame(record)).collect(),
            _ => records.iter().map(|record| gzip(record)).collect(),
        };
        let mut file = parts.concat();
        overwrite(&mut file, place, &noise);
        let found = scan_with(&file, 500, Limits::default()).unwrap();

        let mut start = 0;
        for (part, block) in parts.iter().zip(records.iter().map(|record| block_of(record))) {
            let seen = found.records.iter().find(|seen| seen.position.offset == start as u64);
            if file[start..].starts_with(part) {
                prop_assert_eq!(seen.map(|seen| &seen.block[..]), Some(block));
            } else if layout > 0 {
                prop_assert!(seen.is_none_or(|seen| seen.is_cut || seen.block == *block), "{seen:?} {:?}", found.problems);
            }
            start += part.len();
        }
        let mut is_covered: Vec<_> = file.iter().map(|byte| layout == 0 && b"\r\n".contains(byte)).collect();
        let kept = found.records.iter().map(|seen| (seen.position.offset, seen.position.length));
        for (offset, length) in kept.chain(found.problems.iter().map(|p| (p.offset, p.bytes_skipped))) {
            is_covered[offset as usize..][..length as usize].fill(true);
        }
        prop_assert!(!is_covered.contains(&false));
    }
}
