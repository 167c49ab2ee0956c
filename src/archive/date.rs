//! A date as archive writers spell it enters; microseconds since 1970 in UTC leave.

use chrono::NaiveDate;

/// Reads ISO 8601 at any precision from a year to nanoseconds, with or without separators and
/// zone. Missing parts are the earliest possible, and a missing zone is UTC.
pub fn parse_time_micros(text: &str) -> Option<i64> {
    let mut rest = text.trim();
    let year = digits(&mut rest, 4).filter(|year| *year >= 1000)? as i32;
    let has_separators = rest.starts_with('-');
    let mut part = |separators: &[char], width| {
        let mut after = rest.trim_prefix(separators);
        let value = digits(&mut after, width)?;
        rest = after;
        Some(value)
    };
    let month = part(&['-'], 2).unwrap_or(1);
    let day = part(&['-'], if has_separators { 3 } else { 2 }).unwrap_or(1);
    let hour = part(&['T', 't', ' '], 2).unwrap_or(0);
    let minute = part(&[':'], 2).unwrap_or(0);
    let second = part(&[':'], 2).unwrap_or(0);
    let date = match day {
        // ClueWeb09 has the day of the year in place of the day of the month.
        32.. if has_separators => NaiveDate::from_yo_opt(year, day)?,
        _ => NaiveDate::from_ymd_opt(year, month, day)?,
    };
    let second = if second == 60 { 59 } else { second };
    let mut micros = date
        .and_hms_opt(hour, minute, second)?
        .and_utc()
        .timestamp_micros();
    if let Some(fraction) = rest.strip_prefix(['.', ',']) {
        rest = fraction;
        let value = digits(&mut rest, 6)?;
        micros += i64::from(value) * 10_i64.pow(6 - (fraction.len() - rest.len()) as u32);
    }
    let zone = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ');
    Some(micros - zone_minutes(zone).unwrap_or(0) * 60_000_000)
}

fn zone_minutes(zone: &str) -> Option<i64> {
    let mut rest = zone.strip_prefix(['+', '-'])?;
    let hours = digits(&mut rest, 2)?;
    let minutes = digits(&mut rest.trim_start_matches(':'), 2).unwrap_or(0);
    let sign = if zone.starts_with('-') { -1 } else { 1 };
    Some(sign * i64::from(hours * 60 + minutes))
}

/// Takes up to `max` digits from the front of `text`.
fn digits(text: &mut &str, max: usize) -> Option<u32> {
    let count = text
        .bytes()
        .take(max)
        .take_while(u8::is_ascii_digit)
        .count();
    let (number, rest) = text.split_at(count);
    *text = rest;
    number.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_precision_and_spelling() {
        for (text, expected) in [
            ("2021-03-04T05:06:07Z", "2021-03-04T05:06:07Z"),
            ("2021-03-04T05:06:07.25Z", "2021-03-04T05:06:07.250Z"),
            (
                "2021-03-04T05:06:07.123456789+01:30",
                "2021-03-04T03:36:07.123456Z",
            ),
            ("2021-03-04 05:06", "2021-03-04T05:06:00Z"),
            ("2021-03", "2021-03-01T00:00:00Z"),
            ("2021", "2021-01-01T00:00:00Z"),
            ("20210304050607", "2021-03-04T05:06:07Z"),
            ("2009-03-65T08:00:00-0800", "2009-03-06T16:00:00Z"),
        ] {
            let expected = chrono::DateTime::parse_from_rfc3339(expected).unwrap();
            assert_eq!(
                parse_time_micros(text),
                Some(expected.timestamp_micros()),
                "{text}"
            );
        }
        for text in [
            "",
            "yesterday",
            "12",
            "2021-13-01",
            "2021-02-30",
            "2021-01-01T25:00:00Z",
        ] {
            assert_eq!(parse_time_micros(text), None, "{text}");
        }
    }
}
