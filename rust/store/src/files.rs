//! Files as the system sees them: which one a path names, and replacing one safely.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use tempfile::{NamedTempFile, TempPath};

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

    #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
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

/// Has `write` fill a new file beside `target`, syncs that, and renames it over `target`. A crash or
/// a full disk therefore leaves the old file whole.
///
/// The new file has the owner and permissions of the old one, or else of `like`, as far as the system
/// allows. `target` is from [`resolve`].
pub fn replace(
    target: &Path,
    like: Option<&Path>,
    write: impl FnOnce(&mut NamedTempFile) -> Result<()>,
) -> Result<()> {
    let folder = target.parent().unwrap_or(target);
    let model = [Some(target), like].into_iter().flatten().find_map(|path| fs::metadata(path).ok());
    let mut builder = tempfile::Builder::new();
    builder.prefix(".dwindle-").suffix(".tmp").rand_bytes(12);
    let create = |path: &Path| create_like(path, model.as_ref());
    let mut file = builder.make_in(folder, create).map_err(Error::at(target))?;
    write(&mut file)?;
    file.as_file()
        .sync_all()
        .and_then(|()| rename(file.into_temp_path(), target))
        .map_err(Error::at(target))?;
    // This makes the rename durable, where a folder can be synced.
    _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

#[cfg(unix)]
fn create_like(path: &Path, model: Option<&Metadata>) -> io::Result<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
    let mode = model.map_or(0o666, |model| model.mode() & 0o777);
    // SQLite opens it again, to write.
    let file = File::options().write(true).create_new(true).mode(mode | 0o600).open(path)?;
    if let Some(model) = model {
        // Only root may give a file away, but a member may still keep its group.
        _ = fchown(&file, Some(model.uid()), Some(model.gid()))
            .or_else(|_| fchown(&file, None, Some(model.gid())));
        _ = file.set_permissions(fs::Permissions::from_mode(mode | 0o600));
    }
    Ok(file)
}

#[cfg(not(unix))]
fn create_like(path: &Path, _: Option<&Metadata>) -> io::Result<File> {
    File::create_new(path)
}

fn rename(mut file: TempPath, target: &Path) -> io::Result<()> {
    if let Ok(old) = fs::metadata(target) {
        _ = fs::set_permissions(&file, old.permissions());
    }
    // Windows refuses to replace a file while a reader, or a virus scanner, has it open.
    let pauses: &[u64] = if cfg!(windows) { &[10, 30, 100, 300, 1000, 3000] } else { &[] };
    for &pause in pauses {
        match file.persist(target) {
            Err(refusal) if refusal.error.kind() == ErrorKind::PermissionDenied => {
                file = refusal.path
            }
            outcome => return Ok(outcome?),
        }
        thread::sleep(Duration::from_millis(pause));
    }
    Ok(file.persist(target)?)
}
