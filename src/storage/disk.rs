//! What a dataset on disk needs beyond `object_store`: durability, locks and atomic replacement.
//!
//! Every function here blocks.

use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tempfile::TempPath;
use walkdir::WalkDir;

use crate::{Error, Result};

/// Fewer bytes if the file ends before the range does.
pub fn read_range(path: &Path, range: Range<u64>) -> io::Result<Bytes> {
    let (mut file, length) = (File::open(path)?, range.end - range.start);
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(range.start))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

/// A journalling file system commits the syncs that wait together in one step.
const SYNC_THREADS: usize = 32;

/// Makes these files below `root` durable, with the directories that lead to them. Fails if one
/// of the files is missing.
pub fn sync(root: &Path, relative_paths: &[String]) -> Result<()> {
    let files = Vec::from_iter(relative_paths.iter().map(|path| root.join(path)));
    let describe = |path: &Path, error| Error::io(path.display(), error);
    #[cfg(target_os = "linux")]
    if files.len() > linux::MANY_FILES {
        for file in &files {
            file.metadata().map_err(|error| describe(file, error))?;
        }
        return linux::sync_file_system(root).map_err(|error| describe(root, error));
    }
    let directories: BTreeSet<PathBuf> = relative_paths
        .iter()
        .flat_map(|path| Path::new(path).ancestors().skip(1))
        .map(|path| root.join(path))
        .chain(root.parent().map(Into::into))
        .collect();
    let sync_entry = |path: &PathBuf| {
        let synced = if directories.contains(path) {
            sync_directory(path)
        } else {
            File::open(path).and_then(|file| file.sync_all())
        };
        synced.map_err(|error| describe(path, error))
    };
    let paths = Vec::from_iter(files.iter().chain(&directories));
    std::thread::scope(|scope| {
        let workers: Vec<_> = paths
            .chunks(paths.len().div_ceil(SYNC_THREADS).max(1))
            .map(|chunk| scope.spawn(move || chunk.iter().copied().try_for_each(sync_entry)))
            .collect();
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().expect("does not panic"))
    })
}

fn sync_directory(path: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(path).and_then(|directory| directory.sync_all()) {
        // Some file systems cannot sync a directory, and a dataset's parent may be unreadable.
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => {
            Ok(())
        }
        outcome => outcome,
    }
}

/// Opens the file at `path` with `open`, and locks it with `lock`.
///
/// The previous holder may have deleted or replaced the file between the two steps. A lock on that
/// file would exclude nobody, so the steps are repeated until `path` names the locked file.
pub fn open_locked(
    path: &Path,
    open: impl Fn(&Path) -> io::Result<File>,
    lock: impl Fn(&File) -> io::Result<()>,
) -> io::Result<File> {
    let get_identity = |metadata: Metadata| (metadata.dev(), metadata.ino());
    loop {
        let file = open(path)?;
        lock(&file)?;
        if path.metadata().ok().map(get_identity) == Some(get_identity(file.metadata()?)) {
            return Ok(file);
        }
    }
}

/// Atomically and durably replaces the file's content if it equals `expected`, or creates the file
/// if `expected` is `None`. Returns whether it did.
pub fn replace_if_equal(path: &Path, expected: Option<&[u8]>, content: &[u8]) -> io::Result<bool> {
    let directory = path.parent().unwrap_or(path);
    std::fs::create_dir_all(directory)?;
    // Named like the staging files of `object_store`, so that it is skipped and removed like them.
    let staged = format!(
        "{}#{}",
        path.file_name().unwrap_or_default().display(),
        rand::random::<u64>()
    );
    let staged = TempPath::try_from_path(directory.join(staged))?;
    let mut file = File::create_new(&staged)?;
    file.write_all(content)?;
    file.sync_all()?;
    let replace = || {
        let Some(expected) = expected else {
            return Ok(staged.persist_noclobber(path).map(|()| true)?);
        };
        // Over NFS an exclusive lock needs a file that is open for writing.
        let open = |path: &Path| File::options().read(true).write(true).open(path);
        let mut current_file = open_locked(path, open, File::lock)?;
        let mut current = Vec::new();
        current_file.read_to_end(&mut current)?;
        if current == expected {
            staged.persist(path)?;
        }
        io::Result::Ok(current == expected)
    };
    match replace() {
        Ok(true) => sync_directory(directory).map(|()| true),
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::AlreadyExists | io::ErrorKind::NotFound
            ) =>
        {
            Ok(false)
        }
        outcome => outcome,
    }
}

/// Has the system start to write a large file out, so that a later [`sync`] finds little to wait for.
pub fn start_write_back(#[cfg_attr(not(target_os = "linux"), expect(unused))] path: &Path) {
    #[cfg(target_os = "linux")]
    linux::start_write_back(path);
}

/// Lists the staging files `NAME#NUMBER` below `directory` of `root`, as `(NAME, NUMBER)` with
/// `NAME` relative to `root`.
pub fn list_staged_files(root: &Path, directory: &str) -> Vec<(String, String)> {
    let split_name = |path: &Path| {
        let (name, number) = path.strip_prefix(root).ok()?.to_str()?.rsplit_once('#')?;
        number
            .parse::<u64>()
            .is_ok()
            .then(|| (name.into(), number.into()))
    };
    let entries = WalkDir::new(root.join(directory)).into_iter().flatten();
    entries
        .filter(|entry| entry.file_type().is_file())
        .filter_map(|entry| split_name(entry.path()))
        .collect()
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    /// Beyond this, one sync of everything is faster than one for each file.
    pub const MANY_FILES: usize = 2000;

    pub fn sync_file_system(folder: &Path) -> io::Result<()> {
        let folder = File::open(folder)?;
        // SAFETY: it takes only a descriptor, which is open.
        match unsafe { libc::syncfs(folder.as_raw_fd()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Only a hint: the sync that follows reports any failure.
    pub fn start_write_back(path: &Path) {
        if let Ok(file) = File::open(path) {
            // SAFETY: it takes only numbers and a descriptor, which is open.
            unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;
    use std::cell::Cell;

    use super::*;

    #[test]
    fn sync_fails_on_a_missing_file() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("present"), "").unwrap();
        // The larger count takes the path that syncs the whole file system.
        for file_count in [1, 3000] {
            let mut paths = vec!["present".to_owned(); file_count];
            sync(root.path(), &paths).unwrap();
            paths.push("absent".into());
            assert_matches!(
                sync(root.path(), &paths),
                Err(Error::NotFound { location, .. }) if location.ends_with("absent")
            );
        }
    }

    #[test]
    fn open_locked_reopens_a_file_that_was_deleted_before_the_lock() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("lock");
        let is_first_attempt = Cell::new(true);
        let delete_then_lock = |file: &File| {
            if is_first_attempt.replace(false) {
                std::fs::remove_file(&path)?;
            }
            file.lock()
        };
        let _locked = open_locked(&path, |path| File::create(path), delete_then_lock).unwrap();
        assert!(File::open(&path).unwrap().try_lock().is_err());
    }

    #[test]
    fn replace_if_equal_loses_no_concurrent_update() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("counter");
        assert!(!replace_if_equal(&path, Some(b""), b"").unwrap());
        assert!(replace_if_equal(&path, None, b"").unwrap());
        assert!(!replace_if_equal(&path, None, b"other").unwrap());
        let append_byte = || loop {
            let current = std::fs::read(&path).unwrap();
            if replace_if_equal(&path, Some(&current), &[&current, &b"x"[..]].concat()).unwrap() {
                break;
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..10).for_each(|_| append_byte()));
            }
        });
        assert_eq!(std::fs::read(&path).unwrap().len(), 40);
        assert_eq!(root.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn list_staged_files_returns_only_numbered_files_of_the_directory() {
        let root = tempfile::tempdir().unwrap();
        for name in ["t/x/staged#1", "t/complete", "t/other#note", "u/staged#1"] {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        let expected = [("t/x/staged".to_owned(), "1".to_owned())];
        assert_eq!(list_staged_files(root.path(), "t"), expected);
    }
}
