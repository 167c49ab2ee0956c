//! Lists of paths, such as Common Crawl's `warc.paths.gz`: one input a line.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::listing::names_input;
use super::location::MISTYPED_URL;
use super::secrets::contains_secret;
use super::text::{open_text, text_start};
use super::{Input, Location, Storage, escape_path, redact_location};
use crate::archive::ByteSource;
use crate::{Error, Result, task};

const MAX_LIST_BYTES: u64 = 128 << 20;

impl Storage {
    /// The inputs that `list` names, or `None` if it is no list.
    ///
    /// Relative paths count from `--base`. Without it they count from the list's folder, or for a
    /// local list from the working folder, whichever has the first of them.
    pub(super) async fn read_path_list(&self, list: &Location) -> Result<Option<Vec<Input>>> {
        let source = self.open(list).await?.source;
        let text = task::spawn_blocking(move || read_if_list(&source)).await;
        let Some(text) = text.map_err(|error| Error::io(list, error))? else {
            return Ok(None);
        };
        let is_local = matches!(list, Location::Local(_));
        let (mut base, mut inputs) = (self.base.clone(), Vec::new());
        let is_title = |entry: &&str| {
            let folders = [
                self.base.clone(),
                Some(list.parent()),
                Some(Location::Local(".".into())),
            ];
            let is_in = |folder: &Location| folder.join(entry).exists_locally();
            !is_path(entry) && !entry.contains(['/', '*']) && !folders.iter().flatten().any(is_in)
        };
        for entry in entries(&text).skip_while(is_title) {
            let location = if entry.contains("://")
                || (is_local && self.base.is_none() && entry.starts_with(['/', '~']))
            {
                Location::parse(entry)?
            } else {
                let known = match base.take() {
                    Some(known) => known,
                    None => self.find_base(list, entry).await?,
                };
                resolve_entry(base.insert(known), entry)?
            };
            match location {
                Location::Local(_)
                    if !is_local && !matches!(self.base, Some(Location::Local(_))) =>
                {
                    return Err(Error::invalid(
                        list,
                        format!(
                            "a remote list may not name the local file {}",
                            redact_location(entry)
                        ),
                    ));
                }
                // Opening one that cannot be listed reports why.
                Location::Local(_) => inputs.extend(
                    self.list_files(&location.address())
                        .await
                        .unwrap_or_else(|_| vec![Input::at(location)]),
                ),
                remote => inputs.push(Input::at(remote)),
            }
        }
        Ok(Some(inputs))
    }

    async fn find_base(&self, list: &Location, entry: &str) -> Result<Location> {
        let mut candidates = vec![list.parent()];
        if let Location::Local(_) = list {
            candidates.push(Location::parse(".")?);
        }
        for base in candidates {
            let Ok(first) = resolve_entry(&base, entry) else {
                continue;
            };
            let is_there = match first {
                Location::Local(_) => self.list_files(&first.address()).await.is_ok(),
                _ => self.open(&first).await.is_ok(),
            };
            if is_there {
                return Ok(base);
            }
        }
        let advice = "say where they are with --base (for Common Crawl: --base https://data.commoncrawl.org)";
        Err(Error::invalid(
            list,
            format!(
                "lists paths such as {}, which are not beside it; {advice}",
                redact_location(entry)
            ),
        ))
    }
}

/// Returns the location of the relative path `entry` below `base`.
fn resolve_entry(base: &Location, entry: &str) -> Result<Location> {
    let (path, query) = match (base, entry.split_once('?')) {
        (Location::Web(_), Some((path, query))) => (path, Some(query)),
        _ => (entry, None),
    };
    let mut location = base.join(path.trim_start_matches('/'));
    // A path is shown and recorded in full.
    if contains_secret(path) && !location.exists_locally() {
        return Err(Error::invalid(redact_location(entry), MISTYPED_URL));
    }
    if let (Location::Web(url), Some(query)) = (&mut location, query) {
        let parameters: Vec<&str> = url.query().into_iter().chain([query]).collect();
        let query = parameters.join("&");
        url.set_query(Some(&query));
    }
    Ok(location)
}

fn read_if_list(source: &Arc<dyn ByteSource>) -> io::Result<Option<String>> {
    // A title or a column name may come first.
    if !entries(&String::from_utf8_lossy(&text_start(source)?))
        .take(4)
        .any(is_path)
    {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    if open_text(source)?
        .take(MAX_LIST_BYTES)
        .read_to_end(&mut bytes)? as u64
        == MAX_LIST_BYTES
    {
        return Err(io::Error::other(
            "a list of paths may hold 128 MiB; split it",
        ));
    }
    Ok(Some(escape_path(&bytes)))
}

/// Without the quotes and the empty cells that a spreadsheet adds.
fn entries(text: &str) -> impl Iterator<Item = &str> {
    let is_padding = |character: char| character.is_whitespace() || "\",;".contains(character);
    text.split(['\n', '\r'])
        .map(move |line| line.trim_matches(is_padding))
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Lines of indexes, checksum files and edge lists may also end in an archive's name, but hold more.
fn is_path(entry: &str) -> bool {
    let path = entry.split('?').next().unwrap_or(entry);
    let is_one_field = !path.contains([',', ';', '|', '\t'])
        && path.matches("://").count() <= 1
        && !path.contains("  ")
        && !path.contains(": ");
    (names_input(path) && is_one_field && path.matches(' ').count() < 5)
        || (entry.contains('/') && Path::new(entry).is_file())
}
