//! Tables of daily counts, with dates and numbers as people and spreadsheets write them.

use std::io;

use chrono::{Datelike, Days, NaiveDate, Utc};

use super::{Collector, Period, Site};
use crate::tables::cells::{CellTable, Names};

pub const NAMES: Names = ["title", "date", "views"];
/// Only those in which day and month cannot be mistaken for each other.
const DATE_FORMATS: [&str; 10] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y%m%d",
    "%d.%m.%Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%d-%B-%y",
    "%B %d, %Y",
    "%B %d %Y",
];

pub(super) fn read(
    table: CellTable,
    project: Option<&str>,
    collector: &mut Collector,
) -> io::Result<()> {
    let site = Site::new(project.map(Into::into), false);
    table.read(|cells, &line| {
        collector.line_count += 1;
        let Some([title, date, views]) = cells else {
            return Ok(collector.skip("more cells than the header", line));
        };
        Ok(match (day_of(date), count_of(views)) {
            // One mistyped year would otherwise be the last day of every trend.
            (Ok(Some(day)), _) if day > Utc::now().date_naive() + Days::new(1) => {
                collector.skip("a date in the future", line)
            }
            (Ok(Some(day)), Ok(Some(views))) if !title.is_empty() => {
                let period = Period::new(day, None);
                collector.periods.insert(period);
                collector.add(&site, title.as_bytes(), period, views, line)
            }
            (Err(cause), _) | (_, Err(cause)) => return Err(line.fault(cause)),
            (Ok(None), _) => collector.skip("no date such as 2009-04-01", line),
            (_, Ok(None)) => collector.skip("no whole number of views", line),
            _ => collector.skip("no title", line),
        })
    })?;
    match collector.bad_lines.first_key_value() {
        Some((cause, (line, ..))) if collector.periods.is_empty() => Err(io::Error::other(
            format!("no row can be read: line {} has {cause}", line.number),
        )),
        _ => Ok(()),
    }
}

/// An error is a spelling that is open to doubt, and that the other rows will share.
fn day_of(text: &str) -> Result<Option<NaiveDate>, String> {
    let parse = |format: &&str| {
        NaiveDate::parse_and_remainder(text, format)
            .ok()
            .filter(|(day, _)| (1990..2200).contains(&day.year()))
    };
    match DATE_FORMATS.iter().find_map(parse) {
        // What follows may be midnight, as in Wikimedia's 2009040100 or a spreadsheet's 00:00:00.
        Some((day, time)) if time.chars().all(|sign| "0:.+TZUCAM ".contains(sign)) => Ok(Some(day)),
        Some(_) => Err(format!(
            "has the time '{text}', and this table is for whole days in UTC"
        )),
        None if text.split(['/', '-']).count() == 3
            && text
                .split(['/', '-'])
                .next()
                .is_some_and(|first| first.len() <= 2) =>
        {
            Err(format!(
                "has the date '{text}', whose order is not known; write the year first, as in 2009-04-01"
            ))
        }
        None => Ok(None),
    }
}

fn count_of(text: &str) -> Result<Option<i64>, String> {
    let groups: Vec<&str> = text
        .split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}'])
        .collect();
    let is_grouped = groups.len() > 1
        && groups[0].len() <= 3
        && groups[1..].iter().all(|group| group.len() == 3);
    let number: Option<f64> = match groups[..] {
        [_, "000"] if is_grouped && text.contains('.') => {
            return Err(format!(
                "has '{text}' views, in which the point may or may not mark thousands; leave it out"
            ));
        }
        // Views are whole, so three digits after a mark are no fraction.
        _ if is_grouped && !text.starts_with('0') => groups.concat().parse().ok(),
        _ if text.contains('.') => text.replace(',', "").parse().ok(),
        _ => text.replace(',', ".").parse().ok(),
    };
    Ok(number
        .filter(|number| number.fract() == 0.0 && (0.0..1e12).contains(number))
        .map(|number| number as i64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_and_counts_are_read_or_called_doubtful() {
        for text in [
            "2009-04-01",
            "2009/4/1",
            "20090401",
            "2009040100",
            "2009-04-01T00:00:00Z",
            "01.04.2009",
            "1 Apr 2009",
            "1-Apr-09",
            "April 1, 2009",
        ] {
            assert_eq!(
                day_of(text),
                Ok(NaiveDate::from_ymd_opt(2009, 4, 1)),
                "{text}"
            );
        }
        assert!(
            day_of("04/01/2009").is_err()
                && day_of("01-04-09").is_err()
                && day_of("2009-04-01 13:00").is_err()
        );
        assert_eq!(
            (day_of("2009-02-30"), day_of("Total")),
            (Ok(None), Ok(None))
        );
        for text in [
            "5621", "5,621", "5.621", "5 621", "5621.0", "5621,00", "5,621.00", "5.621e3",
        ] {
            assert_eq!(count_of(text), Ok(Some(5621)), "{text}");
        }
        assert!(count_of("5.000").is_err());
        assert!(
            ["-1", "1.5", "NaN", "", "0.500"]
                .iter()
                .all(|text| count_of(text) == Ok(None))
        );
    }
}
