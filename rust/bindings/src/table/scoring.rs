//! The settings that a table is scored with.

use std::sync::Arc;

use dwindle_core::{
    Bits, Blend, DrawerRules, Field, KeyKinds, Metric, Moment, Relevance, Table, TimeParser, Trend,
    WeightedSum, copy_numbers, first_error, superseded,
};
use pyo3::intern;
use pyo3::prelude::*;

use crate::error::{Result, invalid, invalid_value};
use crate::input::column::Given;
use crate::input::fields::Columns;
use crate::input::times::TimeSettings;
use crate::kernels::decay::DecayKernels;
use crate::runtime::detached_if_large;

/// From a `Tilt` or a `WeightedSum`.
pub fn read_blend(blend: &Bound<PyAny>) -> Result<Blend> {
    let py = blend.py();
    let weight = |name| blend.getattr(name)?.extract::<f64>();
    // A class has its kind too, but is no blend.
    let kind = blend.get_type().getattr_opt(intern!(py, "_kind"))?;
    Ok(match kind.as_ref().and_then(|kind| kind.extract().ok()) {
        Some("tilt") => Blend::Tilt { weight: weight(intern!(py, "weight"))? },
        Some("weighted_sum") => Blend::WeightedSum(WeightedSum {
            relevance: weight(intern!(py, "relevance"))?,
            recency: weight(intern!(py, "recency"))?,
            importance: weight(intern!(py, "importance"))?,
        }),
        _ => {
            return Err(invalid_value(
                "blend",
                blend,
                "has the wrong type; give a Tilt or WeightedSum",
            ));
        }
    })
}

/// Scores with no metric are relevances.
pub fn read_metric(name: Option<&str>) -> Result<Metric> {
    let Some(name) = name else { return Ok(Metric::Relevance) };
    let found = Metric::NAMED.into_iter().find(|(known, _)| *known == name);
    found.map(|(_, metric)| metric).ok_or_else(|| invalid("metric", "is unknown"))
}

#[pyfunction]
pub fn metric_names() -> [&'static str; Metric::NAMED.len()] {
    Metric::NAMED.map(|(name, _)| name)
}

/// As Python passes a [`Moment`]: microseconds, and whether they were given as `as_of`.
pub fn read_moment((at, is_as_of): (i64, bool)) -> Moment {
    if is_as_of { Moment::as_of(at) } else { Moment::now(at) }
}

/// The settings of one call, and what it has learnt from the batches so far.
pub struct Scoring {
    pub rules: Arc<DrawerRules>,
    pub blend: Blend,
    pub metric: Metric,
    pub moment: Moment,
    pub parser: TimeParser,
    /// Of `per`, and of `latest_per`.
    kinds: [KeyKinds; 2],
}

/// The attributes of Python's `Scoring`.
#[derive(FromPyObject)]
struct Arguments<'py> {
    decay: Bound<'py, PyAny>,
    blend: Bound<'py, PyAny>,
    metric: Bound<'py, PyAny>,
    times: Bound<'py, TimeSettings>,
    moment: (i64, bool),
}

impl<'py> FromPyObject<'_, 'py> for Scoring {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let Arguments { decay, blend, metric, times, moment } = value.extract()?;
        Ok(Self {
            rules: Arc::clone(decay.cast::<DecayKernels>()?.get().rules()?),
            blend: read_blend(&blend)?,
            metric: read_metric(metric.extract()?)?,
            moment: read_moment(moment),
            parser: times.get().parser(),
            kinds: Default::default(),
        })
    }
}

impl Scoring {
    pub fn table<'a>(&'a self, columns: &'a Columns) -> Table<'a> {
        let mut table = Table::new(columns.of_drawers(&self.parser), &self.rules, self.moment);
        let values = columns.get(Field::Relevance).or_else(|| columns.get(Field::Distance));
        table.fields.relevance =
            values.map(|values| Relevance { values, metric: self.metric, blend: self.blend });
        table
    }

    /// Runs a scan of the table, less the rows that `latest_per` retires. Also returns how many rows it
    /// skipped for a missing value.
    pub fn scan<T: Send>(
        &mut self,
        py: Python<'_>,
        columns: &Columns,
        scan: impl FnOnce(&mut Table) -> dwindle_core::Result<T> + Send,
    ) -> Result<(T, usize)> {
        let len = columns.len;
        Ok(detached_if_large(py, len, || {
            let keys = [Field::Per, Field::LatestPer].map(|field| columns.keys(field));
            let kinds = keys.iter().zip(&mut self.kinds);
            let of_one_kind = first_error(
                kinds.filter_map(|(keys, kinds)| Some(keys.as_ref()?.check_kinds(len, kinds))),
            );
            let retired = of_one_kind.and_then(|()| {
                match (&keys, columns.instants(Field::CreatedAt, &self.parser)) {
                    ([per, Some(facts)], Some(created_at)) => superseded(
                        facts,
                        per.as_ref(),
                        &created_at,
                        self.moment.fact_horizon(),
                        len,
                    )
                    .map(Some),
                    _ => Ok(None),
                }
            });
            let retired = retired.or_else(|error| {
                let of_keys = first_error(keys.iter().flatten().map(|keys| keys.check(len)));
                first_error([self.table(columns).fields.check(), of_keys, Err(error)])
                    .map(|()| None)
            })?;
            let mut table = self.table(columns);
            table.superseded = retired.as_deref().map(|bytes| Bits { bytes, offset: 0 });
            scan(&mut table).map(|result| (result, table.skipped()))
        })?)
    }
}

fn read_scores(scores: &Given, metric: Metric) -> Result<Vec<f64>> {
    if let dwindle_core::Column::F64(scores) = scores.column()
        && scores.iter().all(|&score| metric.input().rule.allows(score))
    {
        return Ok(dwindle_core::memory::copy(scores)?);
    }
    Ok(copy_numbers(metric.input(), &scores.column(), scores.len, |score| score)?)
}

/// How often a search's scores rise from hit to hit, how often they fall, and the first row by which
/// they have done both.
#[pyfunction]
pub fn trend(scores: Given, metric: Option<&str>) -> Result<(usize, usize, Option<usize>)> {
    let Trend { rises, falls, turn } = Trend::of(&read_scores(&scores, read_metric(metric)?)?);
    Ok((rises, falls, turn))
}

/// The most that a hit beyond those with these scores could score. NaN if none has one.
#[pyfunction]
pub fn best_unfetched(scores: Given, scoring: Scoring) -> Result<f32> {
    let Scoring { rules, blend, metric, .. } = scoring;
    Ok(dwindle_core::best_unfetched(&read_scores(&scores, metric)?, metric, blend, &rules)?)
}
