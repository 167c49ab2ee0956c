//! `find_spikes(hours, views)`: the hours of a series that stand far above its own rhythm.
//!
//! The logarithm of the views is fitted as a level for each day, plus a share for each hour of the
//! day and of the week. Every part is a median, so spikes move neither the fit nor the noise that is
//! measured around it. The score is the distance from the fit in standard deviations, on a scale on
//! which both Poisson noise and noise in proportion to the views have the same size everywhere.

use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, Float64Array, Int32Array, Int64Array, StructArray};
use datafusion::arrow::datatypes::{DataType, Field, Fields, Int32Type, Int64Type};
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};

const MIN_SCORE: f64 = 4.5;
const MIN_RATIO: f64 = 1.5;
const MIN_VIEWS: i64 = 20;
/// With fewer hours, a spike cannot be told from the rhythm.
const MIN_HOURS: usize = 72;
/// A day's level is the median over this many days on either side, so a spike may last for three.
const LEVEL_DAYS: i32 = 3;
const MIN_NOISE: f64 = 0.05;
/// Turns a median absolute deviation into the standard deviation of a normal distribution.
const DEVIATION_SCALE: f64 = 1.4826;

struct Spike {
    hour: i32,
    views: i64,
    expected: f64,
    score: f64,
}

fn spike_fields() -> Fields {
    let columns = [
        ("hour", DataType::Int32),
        ("views", DataType::Int64),
        ("expected", DataType::Float64),
        ("score", DataType::Float64),
    ];
    columns
        .into_iter()
        .map(|(name, kind)| Field::new(name, kind, true))
        .collect()
}

pub fn function() -> ScalarUDF {
    let list = |kind| DataType::new_list(kind, true);
    let arguments = vec![list(DataType::Int32), list(DataType::Int64)];
    create_udf(
        "find_spikes",
        arguments,
        list(DataType::Struct(spike_fields())),
        Volatility::Immutable,
        Arc::new(of_columns),
    )
}

fn of_columns(arguments: &[ColumnarValue]) -> Result<ColumnarValue> {
    let columns = ColumnarValue::values_to_arrays(arguments)?;
    let (mut spikes, mut counts) = (Vec::new(), Vec::new());
    for (hours, views) in columns[0]
        .as_list::<i32>()
        .iter()
        .zip(columns[1].as_list::<i32>().iter())
    {
        let before = spikes.len();
        if let Some((hours, views)) = hours.zip(views) {
            let has_null = hours.null_count() + views.null_count() > 0;
            let (hours, views) = (
                hours.as_primitive::<Int32Type>().values(),
                views.as_primitive::<Int64Type>().values(),
            );
            if has_null || hours.len() != views.len() || !hours.is_sorted() {
                return exec_err!(
                    "find_spikes takes rising hours since 1970, and a number of views for each"
                );
            }
            spikes.extend(find(hours, views));
        }
        counts.push(spikes.len() - before);
    }
    let rows = StructArray::new(
        spike_fields(),
        vec![
            Arc::new(Int32Array::from_iter_values(
                spikes.iter().map(|spike| spike.hour),
            )),
            Arc::new(Int64Array::from_iter_values(
                spikes.iter().map(|spike| spike.views),
            )),
            Arc::new(Float64Array::from_iter_values(
                spikes.iter().map(|spike| spike.expected),
            )),
            Arc::new(Float64Array::from_iter_values(
                spikes.iter().map(|spike| spike.score),
            )),
        ],
        None,
    );
    Ok(ColumnarValue::Array(super::kernels::lists(
        Arc::new(rows),
        counts,
    )))
}

/// `hours` count from 1970 and rise. One that is left out is unknown, not 0.
fn find(hours: &[i32], views: &[i64]) -> Vec<Spike> {
    if hours.len() < MIN_HOURS || views.iter().all(|&count| count < MIN_VIEWS) {
        return Vec::new();
    }
    let logs: Vec<f64> = views
        .iter()
        .map(|&count| (count.max(0) as f64).ln_1p())
        .collect();
    let fitted = fit(hours, &logs);
    let deviation = DEVIATION_SCALE
        * quantile(
            &mut Vec::from_iter(logs.iter().zip(&fitted).map(|(log, fit)| (log - fit).abs())),
            0.5,
        );
    // Medians follow the noise a little, the more so the fewer days there are.
    let variance = deviation.powi(2) * (1.0 + 96.0 / hours.len() as f64);
    let of_counting = quantile(
        &mut Vec::from_iter(fitted.iter().map(|fit| (-fit).exp())),
        0.5,
    );
    let noise = (variance - of_counting).max(MIN_NOISE.powi(2)).sqrt();
    let stabilised = |count: f64| 2.0 / noise * (noise * (count + 0.375).sqrt()).asinh();
    let judge = |((&hour, &views), fit): ((&i32, &i64), &f64)| {
        let expected = fit.exp_m1().max(0.0);
        let is_high = views >= MIN_VIEWS && views as f64 >= MIN_RATIO * expected;
        let score = is_high.then(|| stabilised(views as f64) - stabilised(expected))?;
        (score >= MIN_SCORE).then_some(Spike {
            hour,
            views,
            expected,
            score,
        })
    };
    hours
        .iter()
        .zip(views)
        .zip(&fitted)
        .filter_map(judge)
        .collect()
}

fn fit(hours: &[i32], logs: &[f64]) -> Vec<f64> {
    let minus = |values: &[f64], part: &[f64]| {
        Vec::from_iter(values.iter().zip(part).map(|(value, part)| value - part))
    };
    let mut rest = logs.to_vec();
    // The second round corrects the levels for the rhythm, and the rhythm for those.
    for _ in 0..2 {
        rest = minus(&rest, &levels(hours, &rest));
        rest = minus(
            &rest,
            &shares(
                hours,
                &rest,
                24,
                |hour| hour,
                |values| quantile(values, 0.5),
            ),
        );
        // A weekday has a share of its own only if it has come three times.
        let of_weekday = |values: &mut [f64]| {
            if values.len() > 60 {
                quantile(values, 0.5)
            } else {
                0.0
            }
        };
        rest = minus(
            &rest,
            &shares(hours, &rest, 7, |hour| hour.div_euclid(24), of_weekday),
        );
    }
    // Such as a weekly broadcast. Two spikes that happen to lie a week apart are not yet a rhythm.
    let recurring = |values: &mut [f64]| {
        if values.len() >= 3 {
            quantile(values, 0.2).max(0.0)
        } else {
            0.0
        }
    };
    minus(
        logs,
        &minus(&rest, &shares(hours, &rest, 168, |hour| hour, recurring)),
    )
}

/// For each hour, the median of the daily medians around it.
fn levels(hours: &[i32], values: &[f64]) -> Vec<f64> {
    let (mut days, mut rest) = (Vec::new(), values);
    for run in hours.chunk_by(|left, right| left.div_euclid(24) == right.div_euclid(24)) {
        let own = rest.split_off(..run.len()).expect("a value for each hour");
        days.push((
            run[0].div_euclid(24),
            quantile(&mut own.to_vec(), 0.5),
            run.len(),
        ));
    }
    // At the ends the window keeps its width, or a spike on the last days would be their level.
    let (first, last) = (days[0].0, days[days.len() - 1].0);
    let level = |&(day, _, count): &(i32, f64, usize)| {
        let start = (day - LEVEL_DAYS).min(last - 2 * LEVEL_DAYS).max(first);
        let near = days[days.partition_point(|other| other.0 < start)..]
            .iter()
            .take_while(|other| other.0 <= start + 2 * LEVEL_DAYS);
        std::iter::repeat_n(
            quantile(&mut Vec::from_iter(near.map(|other| other.1)), 0.5),
            count,
        )
    };
    days.iter().flat_map(level).collect()
}

/// For each hour, `summary` of the values at the same place in a cycle of `length` steps.
fn shares(
    hours: &[i32],
    values: &[f64],
    length: i32,
    step: fn(i32) -> i32,
    summary: fn(&mut [f64]) -> f64,
) -> Vec<f64> {
    let place = |hour: &i32| step(*hour).rem_euclid(length) as usize;
    let mut groups = vec![Vec::new(); length as usize];
    hours
        .iter()
        .zip(values)
        .for_each(|(hour, value)| groups[place(hour)].push(*value));
    let summaries = Vec::from_iter(groups.iter_mut().map(|group| {
        if group.is_empty() {
            0.0
        } else {
            summary(group)
        }
    }));
    hours.iter().map(|hour| summaries[place(hour)]).collect()
}

/// Between two values it takes the lower, since spikes only ever add.
fn quantile(values: &mut [f64], share: f64) -> f64 {
    let rank = ((values.len() - 1) as f64 * share) as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::f64::consts::TAU;

    use proptest::prelude::RngExt;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;

    /// Means with a daily and a weekly rhythm, and a way to draw noisy counts around them.
    fn series(
        random: &mut TestRng,
        days: i32,
        level: f64,
        noise: f64,
        factor: impl Fn(i32) -> f64,
    ) -> (Vec<i32>, Vec<i64>) {
        let phase = random.random_range(0.0..TAU);
        let mut normal = || {
            (-2.0 * random.random_range(1e-12..1.0_f64).ln()).sqrt()
                * random.random_range(0.0..TAU).cos()
        };
        let count = |hour: i32| {
            let weekend = if hour / 24 % 7 < 2 { 0.8 } else { 1.0 };
            let mean = level
                * (1.0 + 0.6 * (f64::from(hour) / 24.0 * TAU + phase).sin())
                * weekend
                * factor(hour)
                * (noise * normal()).exp();
            (mean + mean.sqrt() * normal()).max(0.0).round() as i64
        };
        (
            (0..days * 24).collect(),
            (0..days * 24).map(count).collect(),
        )
    }

    fn found(hours: &[i32], views: &[i64]) -> BTreeSet<i32> {
        find(hours, views).iter().map(|spike| spike.hour).collect()
    }

    #[test]
    fn planted_spikes_are_found_with_few_false_alarms() {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]);
        for days in [7, 14, 28] {
            let (mut planted, mut hits, mut alarms) = (0, 0, 0);
            for _ in 0..100 {
                let spikes: BTreeSet<i32> =
                    (0..5).map(|_| random.random_range(0..days * 24)).collect();
                let (level, noise, factor) = (
                    10_f64.powf(random.random_range(1.7..4.0)),
                    random.random_range(0.05..0.2),
                    random.random_range(4.0..10.0),
                );
                let (hours, views) = series(&mut random, days, level, noise, |hour| {
                    if spikes.contains(&hour) { factor } else { 1.0 }
                });
                let found = found(&hours, &views);
                (planted, hits, alarms) = (
                    planted + spikes.len(),
                    hits + found.intersection(&spikes).count(),
                    alarms + found.len(),
                );
            }
            assert!(
                hits * 100 >= planted * 95 && (alarms - hits) * 100 < alarms,
                "{days} days: {hits} of {planted}, {alarms} alarms"
            );
        }
    }

    #[test]
    fn a_spike_masks_no_later_one_but_a_weekly_peak_is_none() {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[2; 32]);
        let factor = |hour: i32| match hour {
            100..148 => 200.0,
            150 | 174 | 318 | 671 => 4.0,
            _ if hour % 168 == 20 => 5.0,
            _ => 1.0,
        };
        let (mut hours, mut views) = series(&mut random, 28, 500.0, 0.1, factor);
        hours.drain(400..450);
        views.drain(400..450);
        assert_eq!(
            found(&hours, &views),
            (100..148).chain([150, 174, 318, 671]).collect()
        );
    }
}
