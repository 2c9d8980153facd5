//! The drawers of some tenants that have the highest effective importance.

use super::filter::{DrawerFilter, RowFilter, TenantView};
use super::hits::{Hit, keep_best};
use crate::error::Result;
use crate::input::time::Moment;
use crate::input::{BLOCK, Rows};
use crate::memory;
use crate::table::Scratch;

/// The best `k`, best first.
pub fn top(
    tenants: &[TenantView],
    filter: &DrawerFilter,
    k: usize,
    moment: Moment,
) -> Result<Vec<Hit>> {
    let mut hits = Vec::new();
    for (place, &view) in tenants.iter().enumerate() {
        let tenant = view.tenant;
        let rows = RowFilter::new(view, filter, moment)?;
        let test = |row| rows.adds_to_index(row);
        let mut selection = tenant.index.select(&filter.columns, moment)?;
        if !rows.is_known_to_index() {
            selection.also = Some(&test);
        }
        let table = tenant.index.table(moment);
        let mut winners = tenant.index.best_of(&table, &selection, k)?;

        // The index breaks ties by row, which is unfair only to late rows. So all of those compete.
        let late = Vec::from_iter(tenant.order.late_rows().filter(|&row| rows.is_ranked(row)));
        if !late.is_empty() {
            winners.retain(|winner| late.binary_search(&(winner.position() as u32)).is_err());
            winners.try_reserve(late.len())?;
            for late in late.chunks(BLOCK) {
                let mut scratch = Scratch::default();
                let scored = table.score(Rows::Listed(late), &mut scratch)?;
                winners.extend((0..late.len()).filter_map(|slot| scored.candidate(slot)));
            }
        }
        for winner in winners {
            let row = winner.position() as u32;
            let candidate = winner.at(tenant.number_at(row) as usize);
            memory::push(&mut hits, Hit { candidate, tenant: place, row, ..Hit::default() })?;
        }
    }
    keep_best(&mut hits, k);
    Ok(hits)
}
