//! `warcgraph get`.

use std::io::{self, IsTerminal, Write};

use indicatif::DecimalBytes;
use warcgraph::{Error, Get, Result, Session};

use super::report::Report;
use warcgraph::export::Escaping;

#[derive(clap::Args)]
pub struct Args {
    /// A folder or s3://bucket/prefix
    dataset: String,
    /// Without a scheme, both http and https
    url: String,
    /// The capture nearest to this time (UTC), such as 2025-07-01 or 20250701120000 [default: the latest]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
}

pub async fn run(args: &Args, session: &mut Session, report: &Report) -> Result<()> {
    session.attach(&args.dataset).await?;
    let fetched = session
        .cached_reader()
        .get(&Get {
            url: args.url.clone(),
            at: args.at.clone(),
        })
        .await?;
    let mut out: Box<dyn Write> = match io::stdout() {
        out if out.is_terminal() => Box::new(Escaping(out)),
        out => Box::new(out),
    };
    out.write_all(&fetched.payload)
        .and_then(|()| out.flush())
        .map_err(Error::Output)?;

    let facts = [
        fetched.fetch_time.map(|time| time.to_string()),
        fetched.status.map(|status| format!("status {status}")),
        fetched.mime,
        Some(DecimalBytes(fetched.payload.len() as u64).to_string()),
        (fetched.captures > 1)
            .then(|| format!("one of {} captures (--at chooses)", fetched.captures)),
    ];
    let line_end = if io::stdout().is_terminal() {
        out.write_all(b"\n")
    } else {
        Ok(())
    };
    line_end.map_err(Error::Output)?;
    report.say(format!(
        "{}: {}",
        fetched.url,
        Vec::from_iter(facts.into_iter().flatten()).join(", ")
    ));
    if fetched.is_truncated {
        report.error("the archive has only the first part of this payload");
    }
    Ok(())
}
