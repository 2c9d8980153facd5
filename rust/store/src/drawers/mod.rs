//! Whole drawers in an SQLite file that processes share.
//!
//! The file has one plain row for each drawer, and is the only truth: every write is checked against
//! it. A process keeps in memory only the groups that it has ranked, and brings each up to date when
//! it next uses it.
//!
//! `store.rs` has the store itself, and each of its calls is in the file of that name. Beneath those,
//! `file/` has the tables, `writer.rs` changes their rows, and `cache/` has the groups in memory.

mod add;
mod backup;
mod cache;
mod copies;
mod cursor;
mod embedding;
mod file;
mod format;
mod groups;
mod items;
mod list;
mod look_up;
mod model;
mod names;
mod old_formats;
mod prune;
mod read_whole;
mod recall;
mod record_access;
mod remove;
mod rerank;
mod restore;
mod store;
#[cfg(test)]
mod tests;
mod top;
mod update;
mod whole;
mod writer;

pub use add::{Addition, Skip};
pub use embedding::{Embedded, Embedding};
pub use groups::Groups;
pub use list::Page;
pub use model::{Model, Samples};
pub use recall::Recalled;
pub use remove::Earlier;
pub use store::DrawerStore;
pub use update::Update;
pub use whole::{MOST_TEXT_BYTES, Texts, Vectors, WholeDrawers};
