//! Hourly logs: a file's name gives the hour, and each line is `project title views bytes`.

use std::borrow::Cow;

use chrono::{DurationRound, NaiveDateTime, TimeDelta};

/// The start of the hour, in UTC, that a log of this name covers.
///
/// The name has the hour's end, which is some seconds or minutes off when the writer was late.
pub fn hour_of(file_name: &str) -> Option<NaiveDateTime> {
    let name = file_name.to_ascii_lowercase();
    let (_, stamp) = name
        .split_once("pagecounts-")
        .or(name.split_once("pageviews-"))?;
    let (end, _) = NaiveDateTime::parse_and_remainder(stamp, "%Y%m%d-%H%M%S").ok()?;
    Some(end.duration_round(TimeDelta::hours(1)).ok()? - TimeDelta::hours(1))
}

/// The title and the views in what follows a line's project. A title can hold spaces.
pub fn title_and_views(rest: &[u8]) -> Option<(Cow<'_, [u8]>, i64)> {
    let mut cells = rest.trim_ascii_end().rsplitn(3, |&byte| byte == b' ');
    let (bytes, views, title) = (cells.next()?, cells.next()?, cells.next()?);
    let is_number = |cell: &[u8]| !cell.is_empty() && cell.iter().all(u8::is_ascii_digit);
    // The bound keeps every sum far from overflowing.
    if !is_number(bytes) || !is_number(views) || views.len() > 12 {
        return None;
    }
    let views = views
        .iter()
        .fold(0, |number, digit| number * 10 + i64::from(digit - b'0'));
    Some((unquoted(title), views))
}

/// Newer logs put a title that holds a quotation mark in quotes, with backslashes before its own.
fn unquoted(title: &[u8]) -> Cow<'_, [u8]> {
    match title {
        [b'"', inner @ .., b'"'] if inner.windows(2).any(|pair| pair == b"\\\"") => {
            let mut bytes = inner.iter().copied();
            std::iter::from_fn(|| {
                bytes.next().and_then(|byte| {
                    if byte == b'\\' {
                        bytes.next()
                    } else {
                        Some(byte)
                    }
                })
            })
            .collect()
        }
        _ => title.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_the_end_of_its_hour() {
        for (name, start) in [
            ("pagecounts-20160801-000000.gz", "2016-07-31 23:00:00"),
            ("pagecounts-20090430-010001.gz", "2009-04-30 00:00:00"),
            ("Pageviews-20240803-055959 (1).gz", "2024-08-03 05:00:00"),
        ] {
            assert_eq!(hour_of(name).unwrap().to_string(), start);
        }
        assert_eq!(
            hour_of("pageviews-20240803-user.bz2").or(hour_of("projectviews-20240803-060000")),
            None
        );
    }

    #[test]
    fn a_line_is_read_from_its_end() {
        let read = |line: &str| {
            title_and_views(line.as_bytes())
                .map(|(title, views)| format!("{}={views}", String::from_utf8_lossy(&title)))
        };
        assert_eq!(read("Area 51 7 0\r").unwrap(), "Area 51=7");
        assert_eq!(read(r#""\"Weird_Al\"" 2 0"#).unwrap(), r#""Weird_Al"=2"#);
        assert_eq!(read(r#""Heroes" 2 0"#).unwrap(), r#""Heroes"=2"#);
        for bad in ["A 7", "A x 0", "A -1 0", "A 99999999999999999999 0", ""] {
            assert_eq!(read(bad), None, "{bad}");
        }
    }
}
