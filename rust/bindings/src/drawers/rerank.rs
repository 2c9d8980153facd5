//! Ranking a search's candidates, which an index and a store each do with their own drawers.

use dwindle_core::{
    Column, Error as CoreError, Field, Found, Keys, Moment, Relevance, Rerank, memory,
};
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::arguments::if_unknown;
use super::results::to_ranked;
use crate::error::{Result, wrong_length};
use crate::input::column::Given;
use crate::input::keys::{read_id_column, read_names};
use crate::runtime::whole_number;
use crate::table::gathered::Gathered;
use crate::table::ranked::{Ranked, RankedHits};
use crate::table::scoring::{read_blend, read_metric};

/// Gives an error the row that the caller knows its candidate by.
pub type Renumber<'a> = &'a (dyn Fn(CoreError) -> CoreError + Sync);

#[derive(FromPyObject)]
pub struct RerankArguments<'py> {
    k: Bound<'py, PyAny>,
    /// If there is one, the scores are distances under it. Otherwise they are relevances.
    metric: Option<String>,
    blend: Bound<'py, PyAny>,
    now: i64,
    groups: Option<Bound<'py, PyList>>,
    skip_unknown: bool,
    explain: bool,
}

impl<'py> RerankArguments<'py> {
    /// Ranks the candidates with these ids and scores, by way of `rerank`.
    pub fn rank_ids(
        &self,
        ids: &Bound<PyAny>,
        scores: Option<Given>,
        rerank: impl FnOnce(&Rerank, Renumber) -> Result<Found>,
    ) -> Result<Ranked<'py>> {
        let ids = read_id_column(ids)?;
        if let Some(scores) = &scores {
            let input = read_metric(self.metric.as_deref())?.input();
            input.require_column(&scores.column(), scores.len)?;
            if scores.len != ids.len() {
                return Err(wrong_length(input.name, scores.len, ids.len()));
            }
        }
        let found = self
            .run(&ids, scores.as_ref().map(Given::column), |call| rerank(call, &|error| error))?;
        to_ranked(self.k.py(), found, true)
    }

    /// Ranks a search's hits.
    pub fn rank_hits(
        &self,
        hits: &Gathered,
        rerank: impl FnOnce(&Rerank, Renumber) -> Result<Found>,
    ) -> Result<RankedHits<'py>> {
        let field = if self.metric.is_some() { Field::Distance } else { Field::Relevance };
        let rows = &hits.rows;
        let scores =
            memory::collect(rows.iter().map(|&row| hits.number(field, row).unwrap_or(f64::NAN)))?;
        let renumber = |error: CoreError| error.renumbered(|place| Some(rows[place]));
        let mut found =
            self.run(&hits.ids, Some(Column::F64(&scores)), |call| rerank(call, &renumber))?;
        found.winners.iter_mut().for_each(|winner| *winner = winner.at(rows[winner.position()]));
        found.skipped += hits.len - rows.len();
        let saw_everything = found.saw_everything;
        Ok(RankedHits { ranking: to_ranked(self.k.py(), found, true)?, saw_everything })
    }

    fn run(
        &self,
        ids: &Keys,
        scores: Option<Column>,
        rerank: impl FnOnce(&Rerank) -> Result<Found>,
    ) -> Result<Found> {
        let metric = read_metric(self.metric.as_deref())?;
        let blend = read_blend(&self.blend)?;
        rerank(&Rerank {
            ids,
            relevance: scores.map(|values| Relevance { values, metric, blend }),
            within: read_names("group", self.groups.as_ref())?.as_ref(),
            unknown: if_unknown(self.skip_unknown),
            k: whole_number("k", &self.k, 0)?,
            moment: Moment::now(self.now),
            explain: self.explain,
        })
    }
}
