//! Files as the system sees them: which one a path names, and what may be done to it.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// Tells a file from another that has taken its path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileId(u64, u64);

impl FileId {
    #[cfg(unix)]
    pub fn of(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self(metadata.dev(), metadata.ino())
    }

    /// Windows lets no other file take the path of one that is open.
    #[cfg(not(unix))]
    pub fn of(_: &Metadata) -> Self {
        Self(0, 0)
    }

    pub fn inode(self) -> u64 {
        self.1
    }

    pub fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }
}

/// For paths that [`resolve`] gave.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    a == b || cfg!(unix) && FileId::at(a).is_some_and(|id| FileId::at(b) == Some(id))
}

/// The path with a suffix, as of the files that SQLite keeps beside a database.
pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(suffix);
    name.into()
}

/// The absolute path, with no symbolic links, of a regular file that need not exist yet.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let is_folder = || Error::at(path)(ErrorKind::IsADirectory.into());
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => Err(is_folder()),
        Ok(found) if !found.is_file() => Err(Error::input(
            "path",
            format!("({path:?}) is not a regular file, and would be replaced; give another"),
        )),
        Ok(_) => path.canonicalize().map_err(Error::at(path)),
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::at(path)(cause)),
        Err(_) => {
            let ends_in_name = !path.to_string_lossy().ends_with(std::path::is_separator);
            let name = path.file_name().filter(|_| ends_in_name).ok_or_else(is_folder)?;
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
            let folder = folder.unwrap_or(Path::new("."));
            match fs::read_link(path) {
                Ok(target) => resolve(&folder.join(target)),
                Err(_) => Ok(folder.canonicalize().map_err(Error::at(path))?.join(name)),
            }
        }
    }
}

/// The files that SQLite keeps beside a database in WAL mode.
pub fn log_files(path: &Path) -> [PathBuf; 2] {
    ["-wal", "-shm"].map(|suffix| beside(path, suffix))
}

pub fn is_absent_or_empty(path: &Path) -> bool {
    !fs::metadata(path).is_ok_and(|found| found.len() > 0)
}

/// Whether a file has contents, and either it or its folder cannot be written.
pub fn is_read_only(path: &Path) -> bool {
    let Some(found) = fs::metadata(path).ok().filter(|found| found.len() > 0) else { return false };
    // Root could write to a file that is marked read-only, but the mark says that nobody should.
    found.permissions().readonly() || !path.ancestors().take(2).all(may_write)
}

#[cfg(unix)]
fn may_write(path: &Path) -> bool {
    use rustix::fs::{Access, AtFlags, CWD, accessat};
    accessat(CWD, path, Access::WRITE_OK, AtFlags::EACCESS).is_ok()
}

#[cfg(not(unix))]
fn may_write(_: &Path) -> bool {
    true
}

#[cfg(unix)]
pub fn has_second_name(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| std::os::unix::fs::MetadataExt::nlink(&found) > 1)
}

#[cfg(not(unix))]
pub fn has_second_name(_: &Path) -> bool {
    false
}

/// Makes an empty file that only its owner can read, or makes the one that is there so.
pub fn make_private(path: &Path) -> io::Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    if let Err(error) = options.write(true).create_new(true).open(path)
        && error.kind() != ErrorKind::AlreadyExists
    {
        return Err(error);
    }
    // This fails for a file of another owner's, who has then chosen who may read it.
    #[cfg(unix)]
    let _ = fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600));
    Ok(())
}
