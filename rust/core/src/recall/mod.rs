//! What a store's queries run on, in memory: `recall`, `top` and `list` over one or more tenants.
//!
//! A [`Tenant`] has the scoring columns, facts and episodes of one group. What only some queries need
//! lies beside it: [`Codes`] for its vectors, a [`WordIndex`] for its contents, and [`MetadataColumns`]
//! for filters. A [`TenantView`] borrows whichever of those a query uses.

mod diversity;
mod filter;
mod hits;
mod insertion_order;
mod list;
mod metadata;
mod prune;
mod query;
mod relevance;
mod scan;
mod scorer;
mod sequences;
mod tenant;
mod top;
mod vectors;
mod words;

pub use filter::{DrawerFilter, TenantView};
pub use hits::{Hit, explain_hits, found};
pub use list::{ListedRows, Listing, TimePlace};
pub use metadata::{Condition, MOST_NESTING, MetadataColumns, MetadataObject};
pub use prune::Pruned;
pub use query::{Originals, Recall};
pub use tenant::{Arrival, Arrivals, Tenant};
pub use top::top;
pub use vectors::{Codes, VectorSum, check_vector_length, cosine, read_vector};
pub use words::{WordIndex, WordWriter};
