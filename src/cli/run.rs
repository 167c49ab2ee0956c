//! `warcgraph run`.

use indicatif::DecimalBytes;
use warcgraph::export::shell_word;
use warcgraph::{Result, Run, Session};

use super::report::{Report, counted};

#[derive(clap::Args)]
pub struct Args {
    /// A folder or s3://bucket/prefix
    dataset: String,
    /// Names of models, or .sql files of your own
    #[arg(required = true, value_name = "MODEL|FILE.sql")]
    models: Vec<String>,
    /// Compute these models even if they are up to date
    #[arg(long)]
    force: bool,
    /// A CSV file of domain and category that overrides those of `domains`; the dataset remembers it
    #[arg(long, value_name = "FILE")]
    categories: Option<String>,
    #[command(flatten)]
    pub placement: super::options::Placement,
}

pub async fn run(args: &Args, session: &Session, report: &Report) -> Result<()> {
    let request = Run {
        dataset: args.dataset.clone(),
        models: args.models.clone(),
        force: args.force,
        categories: args.categories.clone(),
    };
    let outcomes = report.watch(session.run(&request)).await?;
    for outcome in &outcomes {
        let state = if outcome.was_up_to_date {
            "is up to date"
        } else {
            "stored"
        };
        report.say(format!(
            "{} {state}: {}, {}.",
            outcome.table,
            counted(outcome.rows, "row"),
            DecimalBytes(outcome.bytes)
        ));
    }
    if let Some(last) = outcomes.last() {
        report.say(format!(
            "Next: warcgraph sql {} -c 'select * from {} limit 20'",
            shell_word(&args.dataset),
            last.table
        ));
    }
    Ok(())
}
