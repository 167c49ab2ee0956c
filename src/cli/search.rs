//! `warcgraph search`.

use std::num::NonZeroUsize;

use warcgraph::{Result, Search, Session, Subject};

use super::output::{self, Format};
use super::report::Report;

#[derive(clap::Args)]
pub struct Args {
    /// A folder or s3://bucket/prefix that was built --with words
    dataset: String,
    /// All of these must be in the page, or in anchors that point to it
    #[arg(required = true, value_name = "WORD")]
    words: Vec<String>,
    /// Only pages that link to this URL or e-mail address; a bare name means any page of that domain
    #[arg(long, value_name = "URL|DOMAIN")]
    links_to: Option<String>,
    /// Print at most N pages
    #[arg(long, value_name = "N", default_value = "20")]
    limit: NonZeroUsize,
}

pub async fn run(
    args: &Args,
    session: &mut Session,
    format: Format,
    report: &Report,
) -> Result<()> {
    let subject = |text: &String| match text.contains(['/', ':', '@']) {
        true => Subject::Url(text.clone()),
        false => Subject::Domain(text.clone()),
    };
    session.attach(&args.dataset).await?;
    let search = Search {
        text: args.words.join(" "),
        links_to: args.links_to.as_ref().map(subject),
        limit: args.limit.get(),
    };
    let pages = session.cached_reader().search(&search).await?;
    if output::print_batch(pages, format).await? == 0 {
        let condition = if args.links_to.is_some() {
            " that links there"
        } else {
            ""
        };
        report.say(format!("No page{condition} holds all of these words."));
    }
    Ok(())
}
