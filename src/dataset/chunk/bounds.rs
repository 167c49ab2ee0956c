//! The min and max statistics of a text chunk, truncated so that long values keep the footer small.

use datafusion::parquet::data_type::ByteArray;
use datafusion::parquet::file::statistics::ValueStatistics;

/// The library's default of 64 bytes is too short to tell the URLs of one site apart.
pub const MAX_BOUND_BYTES: usize = 256;

/// Returns the statistics of `texts`. A truncated bound is marked inexact.
pub fn compute_text_statistics<'a>(
    mut texts: impl Iterator<Item = &'a str>,
    null_count: u64,
) -> ValueStatistics<ByteArray> {
    let Some(first) = texts.next() else {
        return ValueStatistics::new(None, None, None, Some(null_count), false);
    };
    // In ascending runs, which key columns mostly are, a value takes one comparison.
    let (min, max) = texts.fold((first, first), |(min, max), text| {
        if text >= max {
            (min, text)
        } else {
            (min.min(text), max)
        }
    });
    let lower_bound = &min[..min.floor_char_boundary(MAX_BOUND_BYTES)];
    let upper_bound = truncate_upper_bound(max);
    ValueStatistics::new(
        Some(lower_bound.into()),
        Some(upper_bound.as_deref().unwrap_or(max).into()),
        None,
        Some(null_count),
        false,
    )
    .with_min_is_exact(lower_bound.len() == min.len())
    .with_max_is_exact(upper_bound.is_none())
}

/// Returns a prefix of `max` with its last character incremented, or `None` if `max` is short
/// enough or has no character that can be incremented.
fn truncate_upper_bound(max: &str) -> Option<String> {
    if max.len() <= MAX_BOUND_BYTES {
        return None;
    }
    let prefix = &max[..max.floor_char_boundary(MAX_BOUND_BYTES)];
    prefix.char_indices().rev().find_map(|(offset, character)| {
        let successor = (character..=char::MAX).nth(1)?;
        Some(format!("{}{successor}", &prefix[..offset]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the min and the max, each with whether it is exact.
    fn compute_bounds(texts: &[&str]) -> [(String, bool); 2] {
        let statistics = compute_text_statistics(texts.iter().copied(), 0);
        let to_text = |bound: Option<&ByteArray>| bound.unwrap().as_utf8().unwrap().to_owned();
        [
            (to_text(statistics.min_opt()), statistics.min_is_exact()),
            (to_text(statistics.max_opt()), statistics.max_is_exact()),
        ]
    }

    #[test]
    fn short_bounds_are_exact() {
        let expected = [("a".into(), true), ("é".into(), true)];
        assert_eq!(compute_bounds(&["b", "é", "a", "c"]), expected);
    }

    #[test]
    fn long_bounds_are_truncated_at_a_character_and_inexact() {
        let expected = [("潮".repeat(85), false), ("潮".repeat(84) + "潯", false)];
        assert_eq!(compute_bounds(&[&"潮".repeat(100)]), expected);
    }

    #[test]
    fn upper_bound_skips_characters_without_successor() {
        let suffix = char::MAX.to_string().repeat(100);
        assert_eq!(
            compute_bounds(&[&format!("a{suffix}")])[1],
            ("b".into(), false)
        );
        assert_eq!(compute_bounds(&[&suffix])[1], (suffix, true));
    }
}
