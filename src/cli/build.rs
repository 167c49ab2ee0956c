//! `warcgraph build`.

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Instant;

use indicatif::DecimalBytes;
use warcgraph::export::shell_word;
use warcgraph::{Build, BuildSummary, Extra, Result, Session, Shard, Totals, UrlSpelling};

use super::options::Shared;
use super::report::{Report, counted};

#[derive(clap::Args)]
pub struct Args {
    /// Files, folders, globs, s3:// objects or prefixes, https:// URLs, or lists of paths
    #[arg(value_name = "INPUT", value_parser = super::options::location_parser())]
    inputs: Vec<String>,
    /// The dataset: a folder or s3://bucket/prefix
    #[arg(long, short, value_name = "DATASET")]
    output: String,
    /// The crawl that new inputs belong to [default: the CC-MAIN-… name in the path, else "default"]
    #[arg(long, value_name = "NAME")]
    crawl: Option<String>,
    /// Keep only the edges that meet this condition, and their pages; the dataset remembers it
    #[arg(long = "where", value_name = "SQL")]
    filter: Option<String>,
    /// Take only the first N inputs
    #[arg(long, value_name = "N")]
    max_files: Option<NonZeroUsize>,
    /// How URLs are spelled in links and all that follows; the dataset remembers it [default: exact]
    #[arg(long, ignore_case = true)]
    urls: Option<Urls>,
    /// Also keep this of each page; the dataset remembers it
    #[arg(long, value_name = "WHAT", value_delimiter = ',', ignore_case = true)]
    with: Vec<With>,
    /// Take this input's rows out of the dataset
    #[arg(long, value_name = "FILE", value_parser = super::options::location_parser())]
    forget: Vec<String>,
    /// Reread the inputs that `status` lists as outdated, which an older reader read
    #[arg(long)]
    refresh: bool,
    /// Read only the Kth of N shares of the inputs; a last build without it derives the tables
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Exit with status 1 if the dataset has any problems
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    pub placement: super::options::Placement,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum With {
    /// Word counts, and the index for `search`
    Words,
    /// Each distinct payload once, so that `get` needs no archive
    Content,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Urls {
    /// As found
    Exact,
    /// Without tracking and session parameters
    Clean,
    /// Without the query
    NoDynamic,
}

pub async fn run(
    args: &Args,
    shared: &Shared,
    session: &Session,
    report: &Report,
) -> Result<ExitCode> {
    let request = Build {
        inputs: args.inputs.clone(),
        dataset: args.output.clone(),
        crawl: args.crawl.clone(),
        filter: args.filter.clone(),
        max_files: args.max_files.map(Into::into),
        forget: args.forget.clone(),
        refresh: args.refresh,
        shard: args.shard,
        page_views: None,
        with: Vec::from_iter(args.with.iter().map(|with| match with {
            With::Words => Extra::Words,
            With::Content => Extra::Content,
        })),
        links: shared.links(),
        urls: args.urls.map(|urls| match urls {
            Urls::Exact => UrlSpelling::Exact,
            Urls::Clean => UrlSpelling::Clean,
            Urls::NoDynamic => UrlSpelling::NoDynamic,
        }),
        max_html_bytes: shared.max_html_bytes,
        max_header_bytes: shared.max_header_bytes,
        max_url_bytes: shared.max_url_bytes,
    };
    let start = Instant::now();
    let summary = report.watch(session.build(&request)).await?;
    if let Some(totals) = &summary.totals {
        describe_work(&summary, start.elapsed().as_secs_f64(), report);
        describe_dataset(&args.output, totals, report);
    } else if args.shard.is_some() {
        describe_work(&summary, start.elapsed().as_secs_f64(), report);
        report.say(format!(
            "When all shards have ended: warcgraph build -o {}",
            shell_word(&args.output)
        ));
    }
    report.errors(&summary.failures);
    let problems = summary.totals.map_or(0, |totals| totals.problems);
    let is_too_damaged = args.strict && problems > 0;
    if is_too_damaged {
        report.error(format!(
            "{}: {} under --strict",
            args.output,
            counted(problems, "problem")
        ));
    }
    Ok(ExitCode::from(u8::from(
        is_too_damaged || !summary.failures.is_empty(),
    )))
}

pub fn describe_work(summary: &BuildSummary, seconds: f64, report: &Report) {
    let mut line = match summary.inputs_read as u64 {
        0 => "Nothing new to read".to_owned(),
        read => format!(
            "Read {} ({}) in {seconds:.1} s",
            counted(read, "file"),
            DecimalBytes(summary.bytes_read)
        ),
    };
    if summary.inputs_known > 0 {
        line += &format!(
            "; {} already in the dataset",
            counted(summary.inputs_known as u64, "file")
        );
    }
    report.say(line + ".");
    list_files(
        "Passed over, as in no known format",
        &summary.passed_over,
        report,
    );
    list_files(
        "Earlier rows removed, as the file has changed or was to be forgotten",
        &summary.removed,
        report,
    );
}

fn list_files(heading: &str, names: &[String], report: &Report) {
    const NAMES_SHOWN: usize = 20;
    if !names.is_empty() {
        report.say(format!(
            "{heading} ({}):",
            counted(names.len() as u64, "file")
        ));
    }
    names
        .iter()
        .take(NAMES_SHOWN)
        .for_each(|name| report.say(format!("  {name}")));
    if names.len() > NAMES_SHOWN {
        report.say(format!("  and {} more", names.len() - NAMES_SHOWN));
    }
}

fn describe_dataset(dataset: &str, totals: &Totals, report: &Report) {
    let [pages, edges, backlinks] = [
        (totals.pages, "page"),
        (totals.edges, "edge"),
        (totals.backlinks, "backlink"),
    ]
    .map(|(count, noun)| counted(count, noun));
    report.say(format!("{dataset} holds {pages}, {edges} and {backlinks}."));
    describe_problems(dataset, totals, report);
    let dataset = shell_word(dataset);
    match &totals.example_domain {
        Some(domain) => report.say(format!(
            "Next: warcgraph backlinks {dataset} --domain {}",
            shell_word(domain)
        )),
        None => report.say(format!("Next: warcgraph sql {dataset}")),
    }
}

pub fn describe_problems(dataset: &str, totals: &Totals, report: &Report) {
    if totals.problems > 0 {
        let (problems, dataset) = (counted(totals.problems, "problem"), shell_word(dataset));
        report.say(format!("{problems} (skipped, cut or unresolved): warcgraph sql {dataset} -c 'select * from problems'"));
    }
}
