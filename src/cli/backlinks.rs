//! `warcgraph backlinks`.

use std::num::NonZeroU32;
use std::sync::Arc;

use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::StreamExt;
use warcgraph::export::shell_word;
use warcgraph::{BacklinkQuery, Result, Session, Subject};

use super::output::{self, Format};
use super::report::{Report, counted};

/// What fits a screen. The other formats have every column.
const TABLE_COLUMNS: [&str; 8] = [
    "target",
    "source",
    "distance",
    "via",
    "anchor",
    "kind",
    "nofollow",
    "last_seen",
];

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
#[command(
    override_usage = "warcgraph backlinks [OPTIONS] <DATASET> <URL | --host HOST | --domain DOMAIN>"
)]
pub struct Args {
    /// A folder or s3://bucket/prefix
    dataset: String,
    /// A URL or an e-mail address; without a scheme, both http and https
    #[arg(group = "subject")]
    url: Option<String>,
    /// Links to any page of this host
    #[arg(long, group = "subject")]
    host: Option<String>,
    /// Links to any page of this domain, subdomains included
    #[arg(long, group = "subject")]
    domain: Option<String>,
    /// Only links from another domain
    #[arg(long)]
    external: bool,
    /// Every page within N links, once, with its distance and the page it leads through
    #[arg(long, value_name = "N")]
    hops: Option<NonZeroU32>,
    /// Also credit links that arrive through redirects, which cost no hop
    #[arg(long)]
    follow_redirects: bool,
    /// Print at most N rows
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
}

pub async fn run(
    args: &Args,
    session: &mut Session,
    format: Format,
    report: &Report,
) -> Result<()> {
    let subject = (args.url.clone().map(Subject::Url))
        .or(args.host.clone().map(Subject::Host))
        .or(args.domain.clone().map(Subject::Domain))
        .expect("clap requires one");
    session.attach(&args.dataset).await?;
    let reader = session.cached_reader();
    let mut rows = reader.backlinks(&BacklinkQuery {
        subject,
        external: args.external,
        hops: args.hops,
        follow_redirects: args.follow_redirects,
    })?;
    if matches!(format, Format::Table) {
        rows = narrowed(rows)?;
    }
    let printed = output::print_first(rows, format, args.limit.unwrap_or(u64::MAX)).await?;

    if printed.has_more {
        report.say(format!(
            "Cut at {} by --limit; there are more.",
            counted(printed.rows, "row")
        ));
    } else if printed.rows == 0 {
        report.say("No backlinks found.");
    }
    if let Some(url) = &args.url {
        for near in reader.near_spellings(url).await? {
            report.say(format!(
                "This spelling has backlinks of its own: {}",
                shell_word(&near)
            ));
        }
    }
    Ok(())
}

fn narrowed(rows: SendableRecordBatchStream) -> Result<SendableRecordBatchStream> {
    let columns: Vec<usize> = TABLE_COLUMNS
        .iter()
        .filter_map(|name| rows.schema().index_of(name).ok())
        .collect();
    let schema = Arc::new(rows.schema().project(&columns)?);
    Ok(Box::pin(RecordBatchStreamAdapter::new(
        schema,
        rows.map(move |batch| Ok(batch?.project(&columns)?)),
    )))
}
