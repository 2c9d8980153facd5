//! What a search's scores say: which way they run, and how well an unfetched hit could do.

use super::{DrawerRules, Fields, Relevance, Table};
use crate::error::Result;
use crate::formulas::blend::{Blend, Metric};
use crate::input::Column;
use crate::input::time::{Instants, Moment, TimeField};

/// How scores change from hit to hit. Missing ones are passed over.
#[derive(Default)]
pub struct Trend {
    pub rises: usize,
    pub falls: usize,
    /// The first row by which they have done both.
    pub turn: Option<usize>,
}

impl Trend {
    pub fn of(scores: &[f64]) -> Self {
        let mut trend = Self::default();
        let mut last = f64::NAN;
        for (row, &score) in scores.iter().enumerate().filter(|(_, score)| !score.is_nan()) {
            trend.rises += usize::from(score > last);
            trend.falls += usize::from(score < last);
            if trend.rises > 0 && trend.falls > 0 {
                trend.turn.get_or_insert(row);
            }
            last = score;
        }
        trend
    }
}

/// The most that a hit beyond these could score: that of the worst of them, on a new drawer of
/// importance 1. This is the bound of Fagin's threshold algorithm. NaN if none has a score.
pub fn best_unfetched(
    scores: &[f64],
    metric: Metric,
    blend: Blend,
    rules: &DrawerRules,
) -> Result<f32> {
    let worse = if metric == Metric::Relevance { f64::min } else { f64::max };
    let worst = [scores.iter().copied().fold(f64::NAN, worse)];
    let fields = Fields {
        len: 1,
        created_at: Some(Instants::of_micros(TimeField::CreatedAt, &[0])),
        relevance: Some(Relevance { values: Column::F64(&worst), metric, blend }),
        ..Fields::default()
    };
    let mut best = [0.0];
    Table::new(fields, rules, Moment::now(0)).fill(&mut best)?;
    Ok(best[0])
}
