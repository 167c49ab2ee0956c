//! `warcgraph subset`.

use std::num::NonZeroU64;
use std::process::ExitCode;

use warcgraph::{Result, Session, Subset};

use super::report::{Report, counted};

#[derive(clap::Args)]
pub struct Args {
    /// A folder or s3://bucket/prefix
    dataset: String,
    /// A condition on pages; or on links, for the pages that have such a link
    #[arg(long = "where", value_name = "SQL", required_unless_present = "sample")]
    filter: Option<String>,
    /// Take N of those captures at random; with --by, N for each value
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroU64>,
    /// A column of pages, or an expression, by which the sample is stratified
    #[arg(long, value_name = "COLUMN", requires = "sample")]
    by: Option<String>,
    /// The same seed gives the same sample
    #[arg(long, value_name = "S", default_value = "0", requires = "sample")]
    seed: u64,
    /// A file that ends in .warc.gz, .warc.zst or .warc, or a folder for a new dataset; on disk or S3
    #[arg(short, long, value_name = "PATH")]
    output: String,
}

pub async fn run(args: &Args, session: &mut Session, report: &Report) -> Result<ExitCode> {
    session.attach(&args.dataset).await?;
    let request = Subset {
        filter: args.filter.clone(),
        sample: args.sample,
        by: args.by.clone(),
        seed: args.seed,
        path: args.output.clone(),
    };
    let summary = report.watch(session.subset(&request)).await?;
    if summary.captures > 0 {
        let originals = match summary.originals {
            0 => String::new(),
            count => format!(
                ", among them {} that revisits refer to",
                counted(count, "original")
            ),
        };
        report.say(format!(
            "Wrote {} to {}{originals}.",
            counted(summary.captures, "capture"),
            args.output
        ));
    }
    report.errors(&summary.failures);
    Ok(ExitCode::from(u8::from(!summary.failures.is_empty())))
}
