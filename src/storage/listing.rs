//! From what the user names (a file, folder, prefix or glob) to the files behind it, in name order.

use std::path::Path;
use std::time::UNIX_EPOCH;

use globset::{GlobBuilder, GlobMatcher};
use object_store::{ObjectMeta, ObjectStoreExt};
use walkdir::WalkDir;

use super::path_escape::unescape_path;
use super::{DATASET_MARKER, Location, Storage, network, redact_location};
use crate::{Error, Result};

/// A file to be read, with what the listing told about it.
#[derive(Clone, Debug)]
pub struct Input {
    pub location: Location,
    /// Unknown over HTTP, which has no listing.
    pub size: Option<u64>,
    /// Changes whenever the file does: a modification time or an entity tag.
    pub revision: Option<String>,
    /// Named by the user, as opposed to found in a folder.
    pub is_named: bool,
}

impl Input {
    /// A file of which only the place is known.
    pub fn at(location: Location) -> Self {
        Self {
            location,
            size: None,
            revision: None,
            is_named: true,
        }
    }

    /// Whether it is no error if this file is in no known format. Content decides what is read, but
    /// a file that is called an archive and is none must not go by unnoticed.
    pub fn may_be_passed_over(&self) -> bool {
        !self.is_named && !ends_in(&self.location.file_name(), &ARCHIVE_ENDINGS)
    }

    /// Whether its name suggests that it can be read.
    pub fn looks_readable(&self) -> bool {
        self.is_named || names_input(&self.location.file_name())
    }

    fn of_object(location: Location, meta: &ObjectMeta, is_named: bool) -> Self {
        let revision = meta
            .e_tag
            .as_deref()
            .map(|tag| tag.trim_matches('"').to_owned());
        Self {
            location,
            size: Some(meta.size),
            revision: revision.or_else(|| Some(meta.last_modified.to_rfc3339())),
            is_named,
        }
    }
}

const ARCHIVE_ENDINGS: [&str; 5] = ["warc", "arc", "wacz", "wat", "wet"];

fn ends_in(name: &str, endings: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    let ending = name
        .split('.')
        .skip(1)
        .filter(|ending| !["gz", "zst", "open"].contains(ending))
        .last();
    ending.is_some_and(|ending| endings.contains(&ending))
}

pub(super) fn names_input(name: &str) -> bool {
    ends_in(name, &ARCHIVE_ENDINGS) || ends_in(name, &["dat", "csv", "tsv", "parquet"])
}

impl Storage {
    /// The files that `pattern` stands for; of a list of paths, those that it names.
    pub async fn list(&self, pattern: &str) -> Result<Vec<Input>> {
        let files = self.list_files(pattern).await?;
        // A list that merely lies in a folder is not followed, and a known archive costs no request.
        if let [file] = files.as_slice()
            && file.is_named
            && !ends_in(&file.location.file_name(), &ARCHIVE_ENDINGS)
            && let Some(listed) = self.read_path_list(&file.location).await?
        {
            return Ok(listed);
        }
        Ok(files)
    }

    /// Fails if `pattern` stands for no file. Datasets inside a folder are left out.
    pub async fn list_files(&self, pattern: &str) -> Result<Vec<Input>> {
        let location = Location::parse(pattern)?;
        let mut inputs = match &location {
            Location::Web(_) => return Ok(vec![Input::at(location)]),
            Location::Local(path) if path.exists() => walk(path, None)?,
            Location::Local(_) => match split_glob(&location.to_string())? {
                Some((folder, glob)) => {
                    walk(&unescape_path(&Path::new("/").join(folder)), Some(&glob))?
                }
                None => {
                    return Err(Error::io(
                        redact_location(pattern),
                        std::io::ErrorKind::NotFound.into(),
                    ));
                }
            },
            Location::S3 { bucket, key } => match split_glob(key)? {
                Some((prefix, glob)) => {
                    let prefix = Location::S3 {
                        bucket: bucket.clone(),
                        key: prefix.into(),
                    };
                    self.list_prefix(&prefix, Some(&glob)).await?
                }
                None => self.list_object_or_prefix(&location).await?,
            },
        };
        if inputs.is_empty() {
            return Err(Error::NotFound {
                location: redact_location(pattern),
                cause: "no file found there".into(),
            });
        }
        inputs.sort_by_cached_key(|input| input.location.to_string());
        Ok(inputs)
    }

    /// A name that is both stands for the prefix. Some servers fail when asked for a prefix as an object.
    async fn list_object_or_prefix(&self, location: &Location) -> Result<Vec<Input>> {
        let object = self.object(location)?;
        if object.path.is_root() {
            return self.list_prefix(location, None).await;
        }
        let send_head = || {
            let object = object.clone();
            network::spawn(async move { object.store.head(&object.path).await })
        };
        let head = send_head();
        let listed = self.list_prefix(location, None).await;
        if listed.as_ref().is_ok_and(|inputs| !inputs.is_empty()) {
            return listed;
        }
        let head = match head.await {
            // A response to HEAD may not name the bucket's region, which the listing has found by now.
            Err(object_store::Error::Generic { .. }) if listed.is_ok() => send_head().await,
            head => head,
        };
        if let Ok(meta) = head
            && meta.size > 0
        {
            return Ok(vec![Input::of_object(location.clone(), &meta, true)]);
        }
        // An answer to HEAD has no body, so the listing is also what explains a refusal.
        listed
    }

    async fn list_prefix(
        &self,
        prefix: &Location,
        glob: Option<&GlobMatcher>,
    ) -> Result<Vec<Input>> {
        let object = self.object(prefix)?;
        let (Location::S3 { bucket, .. }, Some(store)) = (prefix, &object.bucket) else {
            unreachable!("only S3 has prefixes");
        };
        let listing = store
            .list_prefix(&object.path)
            .await
            .map_err(|error| object.describe(error))?;
        let to_entry = |key: &str, meta: Option<&ObjectMeta>| {
            let location = Location::S3 {
                bucket: bucket.clone(),
                key: key.into(),
            };
            let input = match meta {
                Some(meta) => Input::of_object(location, meta, false),
                // Opening it reports the key.
                None => Input {
                    is_named: false,
                    ..Input::at(location)
                },
            };
            let relative_key = key
                .trim_prefix(object.path.as_ref())
                .trim_start_matches('/');
            (relative_key.to_owned(), input)
        };
        let supported = listing
            .objects
            .iter()
            .map(|meta| to_entry(meta.location.as_ref(), Some(meta)));
        let unsupported = listing
            .unsupported_keys
            .iter()
            .map(|key| to_entry(key, None));
        let objects: Vec<_> = supported.chain(unsupported).collect();
        let marker = format!("{DATASET_MARKER}/");
        let mut datasets: Vec<&str> = objects
            .iter()
            .filter_map(|(key, _)| Some(key.split_once(&marker)?.0))
            .collect();
        datasets.dedup();
        let is_wanted = |key: &str| {
            let is_of = |dataset: &&str| match *dataset {
                "" => key.starts_with(&marker) || is_table_file(Path::new(key)),
                inner => key.starts_with(inner),
            };
            is_chosen(glob, Path::new(key)) && !datasets.iter().any(is_of)
        };
        let wanted = objects.iter().filter(|(key, _)| is_wanted(key));
        Ok(wanted.map(|(_, input)| input.clone()).collect())
    }
}

/// The folder before the first wildcard, and a matcher for paths relative to it.
fn split_glob(path: &str) -> Result<Option<(&str, GlobMatcher)>> {
    let Some(wildcard) = path.find(['*', '?', '[', '{']) else {
        return Ok(None);
    };
    let start = path[..wildcard].rfind('/').map_or(0, |slash| slash + 1);
    let glob = GlobBuilder::new(&path[start..])
        .literal_separator(true)
        .build();
    let glob = glob.map_err(|error| Error::invalid(redact_location(path), error.kind()))?;
    Ok(Some((
        path[..start].trim_end_matches('/'),
        glob.compile_matcher(),
    )))
}

/// A glob that matches a folder chooses all that is in it, as it would through a shell.
fn is_chosen(glob: Option<&GlobMatcher>, relative: &Path) -> bool {
    let mut paths = relative
        .ancestors()
        .filter(|path| !path.as_os_str().is_empty());
    glob.is_none_or(|glob| paths.any(|path| glob.is_match(path)))
}

/// In a folder that holds both archives and their dataset, the tables are no edge lists to be read.
fn is_table_file(relative: &Path) -> bool {
    relative.iter().count() > 1
        && relative
            .extension()
            .is_some_and(|ending| ending == "parquet")
}

fn walk(root: &Path, glob: Option<&GlobMatcher>) -> Result<Vec<Input>> {
    let glob_depth = match glob.map(|glob| glob.glob().glob()) {
        Some(text) if !text.contains("**") => text.split('/').count(),
        _ => usize::MAX,
    };
    let is_dataset = |folder: &Path| folder.join(DATASET_MARKER).exists();
    let is_worth_entering = |entry: &walkdir::DirEntry| {
        let relative = entry.path().strip_prefix(root).unwrap_or(entry.path());
        let is_ours = entry.file_name() == DATASET_MARKER
            || (entry.depth() > 0 && entry.file_type().is_dir() && is_dataset(entry.path()))
            || (is_table_file(relative) && is_dataset(root));
        !is_ours && (entry.depth() != glob_depth || is_chosen(glob, relative))
    };
    let mut inputs = Vec::new();
    for entry in WalkDir::new(root)
        .follow_links(true)
        .into_iter()
        .filter_entry(is_worth_entering)
    {
        let (path, is_named) = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => (entry.path().to_owned(), entry.depth() == 0),
            Err(error) if error.loop_ancestor().is_some() => continue,
            // Opening it reports the cause, without keeping the other files from being read.
            Err(error) => (error.path().unwrap_or(root).to_owned(), true),
        };
        if is_chosen(glob, path.strip_prefix(root).unwrap_or(&path)) {
            let metadata = path.metadata().ok();
            let modified = metadata
                .as_ref()
                .and_then(|metadata| metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok());
            inputs.push(Input {
                location: Location::Local(path.canonicalize().unwrap_or(path)),
                size: metadata.map(|metadata| metadata.len()),
                revision: modified.map(|time| time.as_nanos().to_string()),
                is_named,
            });
        }
    }
    Ok(inputs)
}
