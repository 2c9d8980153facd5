//! The drawers of some tenants in order of creation, a page at a time.

use super::filter::{DrawerFilter, RowFilter, TenantView};
use crate::error::Result;
use crate::input::time::Moment;
use crate::memory;

/// A place in the order of creation: a time, and among the drawers of that time a number.
pub type TimePlace = (i64, i64);

pub struct Listing<'a> {
    pub limit: usize,
    pub filter: &'a DrawerFilter,
    pub moment: Moment,
    /// Whether expired, superseded and future drawers are listed too.
    pub history: bool,
    pub oldest_first: bool,
}

pub struct ListedRows {
    /// The tenant and the row of each drawer.
    pub rows: Vec<(usize, u32)>,
    /// The place that the next page comes after, if more drawers follow.
    pub next: Option<TimePlace>,
}

impl Listing<'_> {
    /// The page that follows `after`.
    pub fn page(&self, tenants: &[TenantView], after: Option<TimePlace>) -> Result<ListedRows> {
        let edge = if self.oldest_first { i64::MIN } else { i64::MAX };
        let after = after.unwrap_or((edge, edge));
        let mut listed = Vec::new();
        for (place, &view) in tenants.iter().enumerate() {
            let filter = RowFilter::new(view, self.filter, self.moment)?;
            let is_listed = |row: &&u32| {
                if self.history { filter.passes(**row) } else { filter.is_ranked(**row) }
            };
            let mut rows = self.rows_to_come(view, after)?.iter();
            // One more than the limit shows whether there is a next page.
            for _ in 0..=self.limit {
                let next =
                    if self.oldest_first { rows.find(is_listed) } else { rows.rfind(is_listed) };
                let Some(&row) = next else { break };
                memory::push(&mut listed, (view.tenant.time_order(row), place, row))?;
            }
        }
        listed.sort_unstable();
        if !self.oldest_first {
            listed.reverse();
        }
        let has_more = listed.len() > self.limit;
        listed.truncate(self.limit);
        let next = has_more.then(|| listed.last().map_or(after, |&(last, ..)| last));
        let rows = memory::collect(listed.into_iter().map(|(_, tenant, row)| (tenant, row)))?;
        Ok(ListedRows { rows, next })
    }

    /// The part of a tenant's timeline that is in the filter's period, and has not been listed yet.
    fn rows_to_come<'a>(&self, view: TenantView<'a>, after: TimePlace) -> Result<&'a [u32]> {
        let timeline = view.tenant.timeline()?;
        let count_before =
            |place: TimePlace| timeline.partition_point(|&row| view.tenant.time_order(row) < place);
        let period = &self.filter.columns;
        let mut first = (period.since.unwrap_or(i64::MIN), i64::MIN);
        let mut end = (period.until.unwrap_or(i64::MAX), i64::MIN);
        if self.oldest_first {
            first = first.max((after.0, after.1.saturating_add(1)));
        } else {
            end = end.min(after);
        }
        Ok(timeline.get(count_before(first)..count_before(end)).unwrap_or_default())
    }
}
