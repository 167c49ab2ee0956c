//! The flags that every command takes.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;

use bytesize::ByteSize;
use clap::builder::{OsStringValueParser, TypedValueParser};
use warcgraph::{BucketOptions, Limits, LinkScope, NetworkOptions, Options, Progress, S3Access};

use super::output::Format;

#[derive(clap::Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Shared {
    /// Most memory that the process may take, such as 2GB [default: half of the machine's]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<usize>,
    /// Threads to work on [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Where sorts and joins spill [default: the system's temporary folder]
    #[arg(long, global = true, value_name = "DIR")]
    temp_dir: Option<PathBuf>,
    /// Edges sorted between two points from which backlinks can resume [default: 128000000]
    #[arg(long, global = true, value_name = "N")]
    run_edges: Option<NonZeroU64>,
    /// How results are printed [default: table on a terminal, otherwise csv]
    #[arg(long, global = true, ignore_case = true)]
    pub format: Option<Format>,
    /// Print no progress, summary or hints
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Read S3 without credentials
    #[arg(long, global = true, conflicts_with = "instance_credentials")]
    anonymous: bool,
    /// Let S3 credentials come from the instance or container metadata service
    #[arg(long, global = true)]
    instance_credentials: bool,
    /// Take this bucket's endpoint, region and credentials from this AWS profile; may be repeated
    #[arg(long, global = true, value_name = "BUCKET=PROFILE", value_parser = parse_bucket_profile)]
    bucket_profile: Vec<(String, String)>,
    /// Accept the charges of Requester Pays buckets
    #[arg(long, global = true, value_name = "PAYER", value_parser = ["requester"])]
    request_payer: Option<String>,
    /// Most requests in flight to one host [default: 16 for S3, 8 for a web server]
    #[arg(long, global = true, value_name = "N")]
    connections: Option<NonZeroUsize>,
    /// How often a request that meets a passing fault is sent again [default: 10]
    #[arg(long, global = true, value_name = "N")]
    retries: Option<usize>,
    /// The folder, s3:// prefix or URL from which the paths in a list count
    #[arg(long, global = true, value_name = "PREFIX", help_heading = READING)]
    base: Option<String>,
    /// Which links are read: those a reader follows, or also images, scripts and the like [default: navigation]
    #[arg(long, global = true, ignore_case = true, help_heading = READING)]
    links: Option<Links>,
    /// Most decoded payload read from one record [default: 64MiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_limit, help_heading = READING)]
    pub max_html_bytes: Option<usize>,
    /// Most headers in one record [default: 2MiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_limit, help_heading = READING)]
    pub max_header_bytes: Option<usize>,
    /// Longest URL [default: 32KiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_limit, help_heading = READING)]
    pub max_url_bytes: Option<usize>,
}

/// The flag of the commands that a cluster can carry out.
#[derive(clap::Args)]
pub struct Placement {
    /// Have a cluster do the work: its scheduler, as HOST:PORT or a URL
    #[arg(long, value_name = "ADDR")]
    pub cluster: Option<String>,
}

const READING: &str = "Options for reading archives";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Links {
    Navigation,
    All,
}

/// Accepts a file name that is not UTF-8, as a shell's glob may produce.
pub fn location_parser() -> impl TypedValueParser<Value = String> {
    OsStringValueParser::new().map(|path| warcgraph::escape_path(path.as_encoded_bytes()))
}

fn parse_bucket_profile(text: &str) -> Result<(String, String), &'static str> {
    BucketOptions::parse_profile_entry(text).ok_or("expected BUCKET=PROFILE, such as links=r2")
}

pub fn parse_size(text: &str) -> Result<usize, String> {
    let size = text
        .parse::<ByteSize>()
        .map_err(|_| "write a size such as 512MB or 2GB")?;
    Ok(size.as_u64() as usize)
}

/// Offsets within one record's data are kept in 32 bits.
fn parse_limit(text: &str) -> Result<usize, String> {
    Some(parse_size(text)?)
        .filter(|size| (1..=1 << 30).contains(size))
        .ok_or_else(|| "a limit lies between 1 byte and 1GiB".into())
}

impl Shared {
    pub fn links(&self) -> Option<LinkScope> {
        self.links.map(|links| match links {
            Links::Navigation => LinkScope::Navigation,
            Links::All => LinkScope::All,
        })
    }

    pub fn options(&self, progress: Arc<Progress>) -> Options {
        let limits = Limits::default();
        Options {
            memory_bytes: self.memory.map(|bytes| bytes as u64),
            threads: self.threads.map(Into::into),
            temp_dir: self.temp_dir.clone(),
            run_edges: self.run_edges.map(Into::into),
            cluster: None,
            base: self.base.clone(),
            s3_access: match (self.anonymous, self.instance_credentials) {
                (true, _) => S3Access::Anonymous,
                (_, true) => S3Access::Instance,
                _ => S3Access::Configured,
            },
            buckets: BucketOptions {
                profiles: self.bucket_profile.iter().cloned().collect(),
                request_payer: self.request_payer.is_some(),
            },
            network: NetworkOptions {
                connections: self.connections,
                retries: self.retries,
            },
            limits: Limits {
                max_html_bytes: self.max_html_bytes.unwrap_or(limits.max_html_bytes),
                max_header_bytes: self.max_header_bytes.unwrap_or(limits.max_header_bytes),
                max_url_bytes: self.max_url_bytes.unwrap_or(limits.max_url_bytes),
            },
            links: self.links().unwrap_or_default(),
            progress,
        }
    }
}
