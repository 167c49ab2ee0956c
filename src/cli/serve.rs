//! `warcgraph serve`.

use std::net::SocketAddr;

use warcgraph::{Result, Session, serve};

use super::report::Report;

#[derive(clap::Args)]
pub struct Args {
    /// A folder or s3://bucket/prefix
    dataset: String,
    /// Where to listen. There is no login, so whoever reaches it can read the dataset
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
}

pub async fn run(args: &Args, session: Session, report: &Report) -> Result<!> {
    let on_ready = |address: SocketAddr| {
        report.say(format!(
            "Serving {} at http://{address}/ until Ctrl-C",
            warcgraph::redact_location(&args.dataset)
        ));
        if !address.ip().is_loopback() {
            report.error("this address is open to other machines, and there is no login");
        }
    };
    serve(session, &args.dataset, &args.listen, on_ready).await
}
