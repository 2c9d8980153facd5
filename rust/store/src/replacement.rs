//! Replacing a file whole or not at all, so that a crash or a full disk leaves the old one as it was.
//!
//! The new file is written in a private folder beside the target, and then renamed over the target. The
//! folder has a file that is locked for as long as its process lives. So the next replacement in the same
//! place can tell what a killed process left, and deletes it.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use tempfile::TempDir;

use crate::error::{Error, Result};
use crate::files::{FileId, make_private};

const PREFIX: &str = ".dwindle-";
const SUFFIX: &str = ".tmp";
const LOCK: &str = "lock";
const NEW_FILE: &str = "new";

pub struct Replacement {
    /// It is from [`resolve`](crate::files::resolve).
    target: PathBuf,
    file: File,
    /// The permissions that the new file gets once it has been written.
    permissions: Option<fs::Permissions>,
    _lock: File,
    folder: TempDir,
}

impl Replacement {
    /// The new file gets the owner and permissions of the old one, as far as the system allows.
    pub fn like_target(target: &Path) -> Result<Self> {
        let old = fs::metadata(target).ok();
        let mut replacement = Self::new(target, old.as_ref()).map_err(Error::at(target))?;
        replacement.permissions = old.map(|old| old.permissions());
        Ok(replacement)
    }

    /// Only its owner can read the new file. That is the owner of the old one, or else of `source`.
    pub fn private(target: &Path, source: Option<&Path>) -> Result<Self> {
        let model =
            [Some(target), source].into_iter().flatten().find_map(|path| fs::metadata(path).ok());
        let replacement = Self::new(target, model.as_ref()).map_err(Error::at(target))?;
        make_private(&replacement.path()).map_err(Error::at(target))?;
        Ok(replacement)
    }

    fn new(target: &Path, owner: Option<&Metadata>) -> io::Result<Self> {
        let place = target.parent().unwrap_or(target);
        delete_leftovers(place);
        let (folder, lock) = locked_folder(place)?;
        let file = File::create_new(folder.path().join(NEW_FILE))?;
        owner.into_iter().for_each(|owner| give_away(&file, owner));
        Ok(Self { target: target.to_owned(), file, permissions: None, _lock: lock, folder })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join(NEW_FILE)
    }

    pub fn sync(&self) -> Result<()> {
        if let Some(permissions) = &self.permissions {
            _ = self.file.set_permissions(permissions.clone());
        }
        self.file.sync_all().map_err(Error::at(&self.target))
    }

    /// Call [`sync`](Self::sync) first.
    pub fn put_in_place(&self) -> Result<()> {
        rename(&self.path(), &self.target).map_err(Error::at(&self.target))?;
        // This makes the rename durable, where a folder can be synced.
        _ = File::open(self.target.parent().unwrap_or(&self.target))
            .and_then(|folder| folder.sync_all());
        Ok(())
    }
}

fn locked_folder(place: &Path) -> io::Result<(TempDir, File)> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX).suffix(SUFFIX).rand_bytes(12);
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    // Until the lock is taken, another process may take the folder for a leftover and delete it.
    loop {
        let folder = builder.tempdir_in(place)?;
        match lock_of(folder.path()) {
            Ok(Some(lock)) => return Ok((folder, lock)),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
}

/// Takes a folder's lock. `None` if another process has it, or had it and deleted the folder.
fn lock_of(folder: &Path) -> io::Result<Option<File>> {
    let path = folder.join(LOCK);
    let lock = File::options().append(true).create(true).read(true).open(&path)?;
    let is_free = !matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
    Ok((is_free && FileId::at(&path) == Some(FileId::of(&lock.metadata()?))).then_some(lock))
}

fn delete_leftovers(place: &Path) {
    for entry in fs::read_dir(place).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let is_ours =
            name.to_str().is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX));
        if is_ours
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && let Ok(Some(_lock)) = lock_of(&entry.path())
        {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// Only root may give a file away, but a member of a group may still keep that group.
#[cfg(unix)]
fn give_away(file: &File, owner: &Metadata) {
    use std::os::unix::fs::{MetadataExt, fchown};
    _ = fchown(file, Some(owner.uid()), Some(owner.gid()))
        .or_else(|_| fchown(file, None, Some(owner.gid())));
}

#[cfg(not(unix))]
fn give_away(_: &File, _: &Metadata) {}

fn rename(file: &Path, target: &Path) -> io::Result<()> {
    // Windows refuses to replace a file while a reader, or a virus scanner, has it open.
    let pauses: &[u64] = if cfg!(windows) { &[10, 30, 100, 300, 1000, 3000] } else { &[] };
    for &pause in pauses {
        match fs::rename(file, target) {
            Err(refusal) if refusal.kind() == ErrorKind::PermissionDenied => {
                thread::sleep(Duration::from_millis(pause))
            }
            outcome => return outcome,
        }
    }
    fs::rename(file, target)
}
