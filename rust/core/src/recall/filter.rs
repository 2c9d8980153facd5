//! Which of a tenant's drawers a query is about. `recall`, `top` and `list` all ask here.

use super::metadata::{Condition, Matcher, MetadataColumns};
use super::sequences::{NameHash, Sequences};
use super::tenant::Tenant;
use super::vectors::Codes;
use super::words::WordIndex;
use crate::error::Result;
use crate::index::{Filter, Selection};
use crate::input::Keys;
use crate::input::time::Moment;
use crate::memory;

/// A tenant, with whichever of its other parts the query needs.
#[derive(Clone, Copy)]
pub struct TenantView<'a> {
    pub tenant: &'a Tenant,
    pub codes: Option<&'a Codes>,
    pub words: Option<&'a WordIndex>,
    pub metadata: Option<&'a MetadataColumns>,
}

/// The filters of a store's query, but for its groups: those decide which tenants it is given.
#[derive(Default)]
pub struct DrawerFilter {
    /// The domains and the period.
    pub columns: Filter,
    pub episodes: Option<Keys>,
    pub fact_keys: Option<Keys>,
    pub metadata: Option<Condition>,
}

/// A [`DrawerFilter`] in the terms of one tenant, at one moment.
pub(super) struct RowFilter<'a> {
    tenant: &'a Tenant,
    moment: Moment,
    columns: Selection<'a>,
    /// A row must be in a sequence of one of these sorted names, for each entry.
    names: Vec<(&'a Sequences, Vec<NameHash>)>,
    metadata: Option<Matcher<'a>>,
}

impl<'a> RowFilter<'a> {
    pub fn new(view: TenantView<'a>, filter: &'a DrawerFilter, moment: Moment) -> Result<Self> {
        let tenant = view.tenant;
        let mut names = Vec::new();
        for (wanted, sequences) in
            [(&filter.episodes, &tenant.episodes), (&filter.fact_keys, &tenant.facts)]
        {
            if let Some(wanted) = wanted {
                let mut hashes =
                    memory::collect(wanted.iter().map(|name| name.with_text(NameHash::of)))?;
                hashes.sort_unstable();
                names.push((sequences, hashes));
            }
        }
        let matcher = |condition| {
            view.metadata.expect("the caller read the filter's keys").matcher(condition)
        };
        let metadata = filter.metadata.as_ref().map(matcher).transpose()?;
        Ok(Self {
            tenant,
            moment,
            columns: tenant.index.select(&filter.columns, moment)?,
            names,
            metadata,
        })
    }

    /// Whether a row passes the filters, be it expired, superseded or dated in the future.
    #[inline]
    pub fn passes(&self, row: u32) -> bool {
        self.tenant.index.is_live(row)
            && self.columns.holds(row, false)
            && self.passes_store_filters(row)
    }

    #[inline]
    pub fn is_ranked(&self, row: u32) -> bool {
        self.passes(row)
            && !self.is_hidden_version(row)
            && !self.tenant.index.is_expired(row, self.moment.now)
    }

    /// Whether every row is ranked.
    pub fn ranks_all(&self) -> bool {
        self.columns.is_everything()
            && self.is_known_to_index()
            && self.tenant.index.is_all_live_for_good()
    }

    /// Whether an index's own filters decide everything, so that no row needs [`adds_to_index`](Self::adds_to_index).
    pub fn is_known_to_index(&self) -> bool {
        self.names.is_empty() && self.metadata.is_none() && self.tenant.facts.is_empty()
    }

    /// The tests that an index cannot make by itself.
    #[inline]
    pub fn adds_to_index(&self, row: u32) -> bool {
        self.passes_store_filters(row) && !self.is_hidden_version(row)
    }

    #[inline]
    fn is_hidden_version(&self, row: u32) -> bool {
        self.tenant.is_hidden_version(row, self.moment.fact_horizon())
    }

    #[inline]
    fn passes_store_filters(&self, row: u32) -> bool {
        let is_listed = |(sequences, wanted): &(&Sequences, Vec<NameHash>)| {
            sequences.key(row).is_some_and(|(_, name)| wanted.binary_search(&name).is_ok())
        };
        self.names.iter().all(is_listed)
            && self.metadata.as_ref().is_none_or(|matcher| matcher.holds(row))
    }
}
