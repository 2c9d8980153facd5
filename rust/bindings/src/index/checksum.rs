//! The checksum of saved files: zlib's CRC-32, several times as fast.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::runtime::detached_if_large;

/// The CRC of `data`, carried on from that of the bytes before it.
#[pyfunction]
pub fn crc32(data: &Bound<PyAny>, before: u32) -> PyResult<u32> {
    let mut hasher = crc32fast::Hasher::new_with_initial(before);
    let mut update =
        |bytes: &[u8]| detached_if_large(data.py(), bytes.len(), || hasher.update(bytes));
    match data.cast::<PyBytes>() {
        Ok(bytes) => update(bytes.as_bytes()),
        Err(_) => update(data.extract::<PyReadonlyArray1<u8>>()?.as_slice()?),
    }
    Ok(hasher.finalize())
}
