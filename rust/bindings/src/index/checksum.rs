//! The checksum of saved files: zlib's CRC-32, several times as fast.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::runtime::detached_if_large;

/// The CRC of `data`, carried on from that of the bytes before it.
#[pyfunction]
pub fn crc32(data: PyReadonlyArray1<u8>, before: u32) -> PyResult<u32> {
    let (bytes, mut hasher) = (data.as_slice()?, crc32fast::Hasher::new_with_initial(before));
    detached_if_large(data.py(), bytes.len(), || hasher.update(bytes));
    Ok(hasher.finalize())
}
