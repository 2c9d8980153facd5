//! The winners of a query over several tenants, and how they came to their scores.

use std::cmp::Reverse;

use super::filter::TenantView;
use crate::error::Result;
use crate::formulas::blend::{Blend, Metric};
use crate::index::{Config, Found, Index};
use crate::input::time::Moment;
use crate::input::{Column, Keys};
use crate::memory;
use crate::scan::Candidate;
use crate::table::{Explanation, Relevance};

#[derive(Clone, Copy, Default)]
pub struct Hit {
    /// Its position is the drawer's number, so that ties break alike in and across tenants.
    pub candidate: Candidate,
    /// The tenant's place among those of the query.
    pub tenant: usize,
    pub row: u32,
    /// The steps of a recall's relevance. Each is 0 where the drawer or the query lacks that part.
    pub cosine: f32,
    pub meaning: f32,
    pub keywords: f32,
    pub relevance: f32,
}

/// Sorts hits, best first, and keeps `k` of them.
pub(super) fn keep_best(hits: &mut Vec<Hit>, k: usize) {
    hits.sort_unstable_by_key(|hit| Reverse(hit.candidate));
    hits.truncate(k);
}

/// Hits as a ranking.
pub fn found(
    tenants: &[TenantView],
    hits: &[Hit],
    explanation: Option<Explanation>,
) -> Result<Found> {
    let mut ids = Keys::Unset;
    hits.iter().try_for_each(|hit| ids.try_push(tenants[hit.tenant].tenant.id_at(hit.row)))?;
    let winners = memory::collect(hits.iter().map(|hit| hit.candidate))?;
    Ok(Found { winners, ids, skipped: 0, explanation, saw_everything: false })
}

/// The steps by which each hit came to its score. With a `blend`, that includes its relevance.
pub fn explain_hits(
    config: Config,
    tenants: &[TenantView],
    hits: &[Hit],
    blend: Option<Blend>,
    moment: Moment,
) -> Result<Explanation> {
    let steps = |index: &Index, rows: &[u32], relevance: &[f32]| {
        let relevance = blend.map(|blend| Relevance {
            values: Column::F32(relevance),
            metric: Metric::Relevance,
            blend,
        });
        index.explain(rows, relevance, moment)
    };
    // An empty index gives the names of the steps, also when there are no hits.
    let mut all = steps(&Index::new(config), &[], &[])?;
    for hit in hits {
        let own = steps(&tenants[hit.tenant].tenant.index, &[hit.row], &[hit.relevance])?;
        for ((_, column), (_, step)) in all.iter_mut().zip(own) {
            memory::push(column, step[0])?;
        }
    }
    Ok(all)
}
