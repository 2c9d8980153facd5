//! An index's file on disk. The core's `index_file` makes and reads its bytes.

use std::io::{Read, Seek};
use std::path::Path;

use dwindle_core::index_file::{MAGIC, PREFIX_BYTES, Prefix, Saved, VERSION};
use dwindle_core::{Batch, DecaySettings, memory};

use crate::database::{Descriptor, is_open};
use crate::error::{Error, Result};
use crate::files;
use crate::replacement::Replacement;

const KIND: &str = "a saved DrawerIndex";

pub fn save(path: &Path, saved: &Saved) -> Result<()> {
    let target = files::resolve(path)?;
    let check_replaceable = || match files::is_absent_or_empty(&target) || is_one(&target) {
        true => Ok(()),
        false => Err(Error::exists(
            &target,
            format!("it is not {KIND}; give another path, or delete the file first"),
        )),
    };
    check_replaceable()?;
    let new = Replacement::like_target(&target)?;
    saved.write_to(new.file()).map_err(Error::at(path))?;
    new.sync()?;
    // Again, as a store may have been made there meanwhile.
    check_replaceable()?;
    new.put_in_place()
}

pub fn load(path: &Path) -> Result<(DecaySettings, Batch)> {
    // Outside Linux, even reading a store's file would drop its locks.
    if path.canonicalize().is_ok_and(|path| is_open(&path)) {
        let problem = "is an open store's file, not a saved index; use that store";
        return Err(Error::Format(format!("{} {problem}", path.display())));
    }
    let descriptor = Descriptor::open(path).map_err(Error::at(path))?;
    let mut file = descriptor.file();
    let mut bytes = Vec::new();
    file.take(PREFIX_BYTES as u64).read_to_end(&mut bytes).map_err(Error::at(path))?;
    let prefix = read_prefix(&bytes, path)?;
    let size = file.metadata().map_err(Error::at(path))?.len();
    // Nothing is allocated that the file does not really hold.
    prefix.check_size(size).map_err(|error| Error::from(error).about(path, KIND))?;
    bytes = memory::with_capacity(size as usize)?;
    file.rewind()
        .and_then(|()| file.take(size).read_to_end(&mut bytes))
        .map_err(Error::at(path))?;
    read(&bytes, path)
}

/// From the bytes of a whole file, which errors call `name`.
pub fn read(bytes: &[u8], name: &Path) -> Result<(DecaySettings, Batch)> {
    read_prefix(bytes, name)?.read_file(bytes).map_err(|error| damage(error, name))
}

/// For a fault in what the file of this name holds.
pub fn damage(error: dwindle_core::Error, name: &Path) -> Error {
    Error::as_damage(error).about(name, KIND)
}

fn read_prefix(bytes: &[u8], name: &Path) -> Result<Prefix> {
    match Prefix::read(bytes) {
        Some(prefix) if prefix.is_of_known_version() => Ok(prefix),
        Some(prefix) => Err(Error::of_version(name, prefix.version.into(), VERSION.into())),
        None => Err(Error::Format(format!("{} is not {KIND}; check the path", name.display()))),
    }
}

/// Whether a file starts as a saved index does.
pub fn is_one(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    let is_unopened_file = path.is_file() && !path.canonicalize().is_ok_and(|path| is_open(&path));
    is_unopened_file
        && Descriptor::open(path).and_then(|file| file.file().read_exact(&mut start)).is_ok()
        && start == *MAGIC
}
