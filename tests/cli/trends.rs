//! `trends`: logs and daily counts to timelines, trends, spikes and related topics.

use std::collections::BTreeMap;

use chrono::{Days, NaiveDate, TimeDelta};

use crate::support::graphs::Random;
use crate::support::servers::S3Server;
use crate::support::{Sandbox, files_below, gzip, linking};

const TRENDS: &str = "select title, total_views, monthly_trend, round(daily_trend, 3), round(error, 6) from trends order by 1";
const TIMELINES: &str = "select title, views from daily_timelines";

fn day(number: u64) -> NaiveDate {
    NaiveDate::from_ymd_opt(2024, 8, 1).unwrap() + Days::new(number)
}

/// The name of the log of an hour that is counted from the start of day 0.
fn log_name(hour: u64) -> String {
    let end =
        day(0).and_hms_opt(0, 0, hour as u32 % 3).unwrap() + TimeDelta::hours(hour as i64 + 1);
    format!("pageviews-{}.gz", end.format("%Y%m%d-%H%M%S"))
}

fn write_logs(
    sandbox: &Sandbox,
    folder: &str,
    hours: impl IntoIterator<Item = u64>,
    mut text: impl FnMut(u64) -> String,
) {
    hours
        .into_iter()
        .for_each(|hour| sandbox.write(&format!("{folder}/{}", log_name(hour)), gzip(text(hour))));
}

fn daily_csv(
    days: impl IntoIterator<Item = u64>,
    views: impl Fn(u64) -> Vec<(String, u64)>,
) -> String {
    let rows = |number| {
        views(number)
            .into_iter()
            .map(move |(title, views)| format!("{title},{},{views}\n", day(number)))
    };
    "title,date,views\n".to_owned() + &days.into_iter().flat_map(rows).collect::<String>()
}

#[test]
fn trends_follow_their_formulas_from_csv_and_parquet() {
    let (sandbox, mut random) = (Sandbox::new(), Random::new(7));
    let series: BTreeMap<String, Vec<u64>> = (0..20)
        .map(|title| {
            (
                format!("T{title}"),
                (0..40)
                    .map(|_| (random.below(3) * random.below(500) + usize::from(title == 0)) as u64)
                    .collect(),
            )
        })
        .collect();
    let of_day = |day: u64| {
        series
            .iter()
            .map(|(title, views)| (title.clone(), views[day as usize]))
            .filter(|(_, views)| *views > 0)
            .collect()
    };
    sandbox.write("daily.csv", daily_csv(0..40, of_day));
    let printed = sandbox.ok(&["trends", "out", "daily.csv", "--top=3"]);
    assert_eq!(
        printed.stdout,
        sandbox.ok(&["trends", "out", "--top=3"]).stdout
    );
    assert!(
        printed.stdout.lines().count() == 4 && printed.stdout.contains('█'),
        "{printed:?}"
    );

    let expected = |(title, views): (&String, &Vec<u64>)| {
        let sum = |days: std::ops::Range<usize>| views[days].iter().sum::<u64>() as f64;
        let daily = (sum(39..40) - sum(32..33)) * (1.0 + sum(32..39).ln_1p());
        let (daily, error) = (
            (daily * 1e3).round() / 1e3,
            (1e6 / sum(0..40).sqrt()).round() / 1e6,
        );
        format!(
            "{title} {} {} {daily:?} {error:?}",
            sum(0..40),
            sum(25..40) - sum(10..25)
        )
    };
    assert_eq!(
        sandbox.rows("out", TRENDS),
        Vec::from_iter(series.iter().map(expected))
    );
    assert_eq!(
        sandbox.rows(
            "out",
            "select views from daily_timelines where title = 'T3'"
        ),
        [format!("{:?}", series["T3"]).replace(' ', "")]
    );

    sandbox.ok(&[
        "sql",
        "out",
        "-c",
        "copy (select title, date, views from pageviews) to 'daily.parquet'",
    ]);
    sandbox.ok(&["trends", "other", "daily.parquet"]);
    assert_eq!(sandbox.rows("other", TRENDS), sandbox.rows("out", TRENDS));
    // The same counts from a second file are no further views.
    sandbox.ok(&["trends", "other", "daily.csv"]);
    assert_eq!(sandbox.rows("other", TRENDS), sandbox.rows("out", TRENDS));
}

#[test]
fn a_gap_is_reported_and_is_no_fall_and_a_short_history_is_null() {
    let (sandbox, steady) = (Sandbox::new(), |_| vec![("A".to_owned(), 100)]);
    for (name, days, trends) in [
        (
            "gaps",
            Vec::from_iter((0..30).filter(|day| ![3, 20, 25, 26].contains(day))),
            "0 0.0",
        ),
        (
            "week-ago",
            Vec::from_iter((0..30).filter(|day| *day != 22)),
            "0 ",
        ),
        ("short", Vec::from_iter(0..29), " 0.0"),
        ("shorter", Vec::from_iter(0..7), " "),
    ] {
        sandbox.write(&format!("{name}.csv"), daily_csv(days, steady));
        let report = sandbox
            .ok(&["trends", name, &format!("{name}.csv"), "-q"])
            .stderr;
        assert_eq!(
            report.contains("2024-08-21 (0 of 24 hours)"),
            name == "gaps",
            "{report}"
        );
        assert_eq!(
            sandbox.rows(name, "select monthly_trend, daily_trend from trends"),
            [trends],
            "{name}"
        );
    }
}

#[test]
fn logs_are_cleaned_and_added_day_by_day() {
    let server = S3Server::start(true);
    let sandbox = server.sandbox();
    let text = |hour| {
        format!(
            "de C++ 50 0\nen C%2B%2B 1 0\nen C++#x 1 0\nen Main_Page 9 0\nen Special:Search 9 0\nen Star Trek:_Voyager {} 0\n\
             en broken\nen Caf%E9 1 0\nen.b C++ 50 0\nen.m C++ 1 0\nen.mw en 999 0",
            hour / 24
        )
    };
    write_logs(&sandbox, "first", 0..24, text);
    write_logs(&sandbox, "second", 24..50, text);
    sandbox.write("first/md5sums.txt", "x");
    sandbox.ok(&["trends", "daily", "first"]);
    let before = files_below(&sandbox.path("daily/pageviews"));
    let report = sandbox.ok(&["trends", "daily", "first", "second"]).stderr;
    assert!(
        report.contains("Read 26 files") && report.contains("2024-08-03 (2 of 24 hours)"),
        "{report}"
    );
    assert!(before.iter().all(|file| file.exists()));
    (0..50).for_each(|hour| server.put(&format!("logs/{}", log_name(hour)), gzip(text(hour))));
    sandbox.ok(&["trends", "s3://bucket/out", "s3://bucket/logs"]);
    for dataset in ["daily", "s3://bucket/out"] {
        assert_eq!(
            sandbox.rows(dataset, TIMELINES),
            ["C++ [72,72]", "Star_Trek:_Voyager [0,24]"]
        );
    }
    assert_eq!(
        sandbox.rows("daily", "select distinct dates from daily_timelines"),
        [r#"["2024-08-01","2024-08-02"]"#]
    );
    assert_eq!(
        sandbox.rows(
            "daily",
            "select count(*), count(distinct message) from problems"
        ),
        ["100 2"]
    );
    let by_project = "select project, date, min(hour), sum(views) from read_pageviews('first') where title = 'C++' group by 1, 2 order by 1";
    assert_eq!(
        sandbox.rows("", by_project),
        [
            "de 2024-08-01 0 1200",
            "en 2024-08-01 0 72",
            "en.b 2024-08-01 0 1200"
        ]
    );

    sandbox.write(
        "again/pagecounts-20240801-050000.gz",
        gzip("en C++ 1000 0\n"),
    );
    assert!(
        sandbox
            .ok(&["trends", "daily", "again"])
            .stderr
            .contains("1 log not counted")
    );
    assert_eq!(sandbox.rows("daily", TIMELINES)[0], "C++ [72,72]");
    sandbox.ok(&["trends", "daily", "--project", "DE"]);
    assert_eq!(sandbox.rows("daily", TIMELINES), ["C++ [1200,1200]"]);
    sandbox.ok(&["status", "daily", "--verify"]);
    sandbox.assert_tidy("daily");
}

#[test]
fn what_cannot_be_read_says_why_and_leaves_a_gap() {
    let sandbox = Sandbox::new();
    write_logs(&sandbox, "logs", 0..24, |_| "en A 1 0\n".into());
    let cut = gzip(
        (0..999)
            .map(|number| format!("en A{number} 1 0\n"))
            .collect::<String>(),
    );
    sandbox.write(&format!("logs/{}", log_name(5)), &cut[..cut.len() / 2]);
    let outcome = sandbox.run(&["trends", "out", "logs"]);
    assert!(
        outcome.status == Some(1)
            && outcome.stderr.contains("cut short")
            && outcome.stderr.contains("23 of 24 hours"),
        "{outcome:?}"
    );
    write_logs(&sandbox, "logs", [5], |_| "en A 1 0\n".into());
    sandbox.ok(&["trends", "out", "logs"]);
    assert_eq!(sandbox.rows("out", TIMELINES), ["A [24]"]);

    sandbox.write("us.csv", "title,date,views\nA,04/01/2009,1\n");
    sandbox.write("log.gz", gzip("en A 1 0\n"));
    sandbox.write("a.warc", linking("http://a.example/", &[]));
    sandbox.refused(
        &["trends", "x", "us.csv"],
        1,
        &["us.csv", "line 2", "year first"],
    );
    sandbox.refused(&["trends", "x", "log.gz"], 1, &["log.gz", "pageviews-2024"]);
    sandbox.refused(
        &["trends", "out", "--redirects", "us.csv"],
        1,
        &["us.csv", "redirect_title"],
    );
    sandbox.refused(&["trends", "out", "--project", "e n"], 2, &["no project"]);
    sandbox.ok(&["build", "a.warc", "-o", "links"]);
    sandbox.refused(
        &["trends", "links"],
        1,
        &["no page views", "warcgraph trends"],
    );
}

#[test]
fn redirects_lead_through_chains_but_not_round_loops() {
    let sandbox = Sandbox::new();
    let titles = ["Old", "Older", "O'New", "Loop_1", "Loop_2", "Home", "Alone"];
    sandbox.write(
        "daily.csv",
        daily_csv([0], |_| {
            titles
                .iter()
                .zip(0..)
                .map(|(title, bit)| (title.to_string(), 1 << bit))
                .collect()
        }),
    );
    sandbox.write("lookup.tsv", "redirect_title\ttrue_title\nOlder\tOld\nOld\tO'New#Part\nO'New\tO'New\nLoop 1\tLoop 2\nLoop 2\tLoop 1\nHome\tMain Page\n");
    let dump = |table, columns: [&str; 4], rows| {
        format!(
            "CREATE TABLE `{table}` (\n{});\nINSERT INTO `{table}` VALUES {rows};\n",
            columns.map(|name| format!("  `{name}` blob,\n")).concat()
        )
    };
    let pages = "(1,0,'Older',1),(2,0,'Old',1),(3,0,'O\\'New',0),(4,0,'Loop_1',1),(5,0,'Loop_2',1),(6,0,'Home',1),(7,1,'Alone',1)";
    let targets = "(1,0,'Old',''),(2,0,'O\\'New',NULL),(4,0,'Loop_2',''),(5,0,'Loop_1',''),(6,4,'About',''),(7,0,'Old','')";
    sandbox.write(
        "page.sql.gz",
        gzip(dump(
            "page",
            [
                "page_id",
                "page_namespace",
                "page_title",
                "page_is_redirect",
            ],
            pages,
        )),
    );
    sandbox.write(
        "redirect.sql.gz",
        gzip(dump(
            "redirect",
            ["rd_from", "rd_namespace", "rd_title", "rd_interwiki"],
            targets,
        )),
    );
    sandbox.ok(&["trends", "a", "daily.csv", "--redirects=lookup.tsv"]);
    sandbox.ok(&["trends", "b", "daily.csv"]);
    sandbox.refused(
        &["trends", "b", "--redirects=page.sql.gz"],
        2,
        &["redirect.sql.gz"],
    );
    sandbox.ok(&[
        "trends",
        "b",
        "--redirects=redirect.sql.gz",
        "--redirects=page.sql.gz",
    ]);
    sandbox.ok(&["trends", "b", "daily.csv"]);
    for dataset in ["a", "b"] {
        assert_eq!(
            sandbox.rows(dataset, TIMELINES),
            ["Alone [64]", "Loop_1 [8]", "Loop_2 [16]", "O'New [7]"]
        );
    }
}

#[test]
fn spikes_and_related_topics_join_views_and_links_in_one_dataset() {
    let sandbox = Sandbox::new();
    let text = |hour: u64| {
        let usual = 100 + 40 * (hour % 24).abs_diff(12) + hour * 7 % 11;
        format!(
            "en Tide {} 0\nen Moon {usual} 0\nen.m Sun 3 0\n",
            usual * if hour == 60 { 6 } else { 1 }
        )
    };
    write_logs(&sandbox, "logs", (0..96).filter(|hour| *hour != 30), text);
    let wiki = |title: &str| format!("https://en.wikipedia.org/wiki/{title}");
    let pages = [
        linking(
            &wiki("Tide"),
            &[&wiki("Luna"), "https://de.wikipedia.org/wiki/Sun"],
        ),
        linking(
            "http://blog.example/",
            &["http://en.m.wikipedia.org/wiki/Tide", &wiki("Sun")],
        ),
    ];
    sandbox.write("a.warc", pages.concat());
    sandbox.write("lookup.csv", "redirect_title,true_title\nLuna,Moon\n");
    sandbox.ok(&["trends", "out", "logs", "--redirects=lookup.csv"]);
    let stored = || ["out/pageviews", "out/trends"].map(|table| files_below(&sandbox.path(table)));
    let before = stored();
    sandbox.ok(&["build", "a.warc", "-o", "out", "--with=words"]);
    sandbox.ok(&["run", "out", "spikes", "related_topics"]);
    assert_eq!(stored(), before);
    assert_eq!(
        sandbox.rows(
            "out",
            "select title, time, views, expected between 95 and 115 from spikes"
        ),
        ["Tide 2024-08-03T12:00:00Z 612 true"]
    );
    assert_eq!(
        sandbox.rows("out", "select * from related_topics order by 1, 2"),
        [
            "Moon Tide false true 0 0",
            "Sun Tide false false 1 1",
            "Tide Moon true false 0 1",
            "Tide Sun false false 1 1"
        ]
    );
    assert_eq!(
        sandbox.rows("out", "select * from article_domains order by 1"),
        ["Sun blog.example 1", "Tide blog.example 1"]
    );
}

#[test]
fn nothing_but_whole_logs_of_one_project_makes_a_day_complete() {
    let sandbox = Sandbox::new();
    write_logs(&sandbox, "logs", 0..47, |_| {
        "de D 1 0\nen A 1 0\nen D 1 0\n".into()
    });
    sandbox.write(
        "daily.csv",
        "title,date,views\nA,2024-08-02,5\nA,2142-08-02,5\n",
    );
    sandbox.write("lookup.csv", "redirect_title,true_title\nD,A\n");
    sandbox.write(&log_name(47).replace(".gz", ""), "en A 1 0\nen D");
    let outcome = sandbox.run(&[
        "trends",
        "out",
        "logs",
        "daily.csv",
        &log_name(47).replace(".gz", ""),
        "--redirects=lookup.csv",
    ]);
    assert!(
        outcome.stderr.contains("cut short") && outcome.stderr.contains("2024-08-02 (23 of 24"),
        "{outcome:?}"
    );
    assert_eq!(sandbox.rows("out", TIMELINES), ["A [48]"]);

    let refused = |arguments: &[&str], words: &str| {
        let outcome = sandbox.run(arguments);
        assert!(
            outcome.status == Some(1) && outcome.stderr.contains(words),
            "{outcome:?}"
        );
    };
    refused(
        &["trends", "typo", "logs", "--project=eng"],
        "no input has an article of the project eng",
    );
    let (log, away) = (
        sandbox.path(&format!("logs/{}", log_name(3))),
        sandbox.path("away"),
    );
    std::fs::rename(&log, &away).unwrap();
    refused(&["trends", "out", "--project=de"], "cannot be read again");
    assert_eq!(sandbox.rows("out", TIMELINES), ["A [48]"]);
    std::fs::rename(&away, &log).unwrap();
    sandbox.ok(&["trends", "out", "--project=de"]);
    assert_eq!(sandbox.rows("out", TIMELINES), ["D [24]"]);

    std::fs::remove_dir_all(sandbox.path("logs")).unwrap();
    std::fs::remove_dir_all(sandbox.path("out/pageviews")).unwrap();
    refused(&["build", "-o", "out"], "is needed to repair");
}
