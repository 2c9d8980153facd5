//! The caller's data, borrowed as it is: columns, their cells, and what each argument may hold.

mod block;
mod cell;
mod column;
mod keys;
mod layouts;
mod read;
mod rules;
mod texts;
pub mod time;

pub(crate) use block::{BLOCK, Buffer, Rows, blocks};
pub use cell::Cell;
pub(crate) use cell::Problem;
pub use column::Column;
pub use keys::{Key, Keys, MAX_KEY_BYTES, NOT_TEXT};
pub use layouts::{Axis, Bits, Element, Nulls, Strided, Text};
pub use rules::{Input, Rule};

pub(crate) use crate::error::{Error, Result};

pub(crate) use layouts::Short;
