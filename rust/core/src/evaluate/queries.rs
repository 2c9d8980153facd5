//! Labelled search candidates, read once and laid out query by query.

use std::ops::Range;
use std::sync::LazyLock;

use hashbrown::{HashMap, HashSet};

use crate::error::{Error, Result, first_error};
use crate::formulas::decay::{ACCESS_COUNT, IMPORTANCE};
use crate::input::time::{Instants, NO_TIME, ages};
use crate::input::{Column, Input, Rows, Rule, blocks};
use crate::memory;
use crate::scan::{copy_instants, copy_numbers, evaluate};
use crate::table::{
    AgeFrom, Domains, Fingerprint, KeyColumns, NullPart, PINNED, Table, is_expired,
    pinned_half_life,
};

pub const LABEL: Input = Input::new("label", Rule::Grade);

/// The columns that say which query a row answers, when, and how well.
pub struct Judgements<'a> {
    pub query: KeyColumns<'a>,
    pub label: Column<'a>,
    pub id: Option<Column<'a>>,
    pub asked_at: Option<Instants<'a>>,
}

/// A query that has a relevant row.
pub(super) struct Query {
    pub first_position: usize,
    /// Its rows that can be ranked.
    pub rows: Range<usize>,
    /// The places of the relevant ones among those, as a range of `Queries::relevant`.
    pub relevant: Range<usize>,
    /// How many are relevant, those that are left out included.
    pub relevant_count: usize,
    /// The discounted gain of the best order of its labels.
    pub ideal_gain: f64,
}

/// For each choice of `age_from`.
#[derive(Default)]
pub(super) struct Ages {
    pub origin: Vec<i64>,
    pub age: Vec<f32>,
}

#[derive(Default)]
pub struct Queries {
    pub(super) k: usize,
    pub(super) queries: Vec<Query>,
    pub(super) relevant: Vec<u32>,
    pub(super) label: Vec<f64>,
    pub(super) importance: Vec<f32>,
    pub(super) count: Vec<f32>,
    /// NaN where the config's own applies.
    pub(super) half_life: Vec<f32>,
    pub(super) relevance: Vec<f32>,
    pub(super) ages: [Ages; 2],
    /// Whether any row lacked a required field.
    pub has_missing: bool,
    /// The rows of each query that has several whose ids are no keys, such as bytes or tuples. Only
    /// the caller can tell those apart.
    pub unchecked_ids: Vec<Vec<usize>>,
}

/// What a gain counts for at a rank, from 0.
#[inline]
pub(super) fn discounted(gain: f64, rank: usize) -> f64 {
    fn discount(rank: usize) -> f64 {
        (rank as f64 + 2.0).log2()
    }
    static FIRST: LazyLock<[f64; 128]> = LazyLock::new(|| std::array::from_fn(discount));
    gain / FIRST.get(rank).copied().unwrap_or_else(|| discount(rank))
}

/// Whole columns, checked, in input order.
struct Copied {
    importance: Vec<f32>,
    count: Vec<f32>,
    half_life: Vec<f32>,
    relevance: Vec<f32>,
    label: Vec<f64>,
    created_at: Vec<i64>,
    last_accessed_at: Vec<i64>,
    expires_at: Vec<i64>,
    asked_at: Vec<i64>,
}

impl Queries {
    /// Measures will be taken at `k`. Without `asked_at`, every query is asked at the table's `now`.
    pub fn read(table: &Table, judgements: &Judgements, k: usize) -> Result<Self> {
        let len = table.fields.len;
        memory::ensure(220 * len)?;
        let read =
            || Ok((Copied::read(table, judgements)?, rows_by_query(&judgements.query, len)?));
        let (rows, by_query) = read().or_else(|error: Error| {
            let asked_at = judgements.asked_at.iter().try_for_each(|at| at.check_column(len));
            let label = LABEL.check_column(&judgements.label, len);
            first_error([table.fields.check(), judgements.query.check(len), label, asked_at])
                .and(Err(error))
        })?;
        let has_missing = by_query.iter().map(Vec::len).sum::<usize>() < len;
        let mut queries = Self { k, has_missing, ..Self::default() };
        let as_of = judgements.asked_at.is_some();
        let mut seen = HashSet::new();
        let push = |listed: &Vec<usize>| {
            let unchecked = &mut queries.unchecked_ids;
            let distinct = (judgements.id.as_ref())
                .map_or(Ok(()), |ids| distinct(ids, listed, &mut seen, unchecked));
            first_error([distinct, queries.push(&rows, listed, as_of)])
        };
        first_error(by_query.iter().map(push))?;
        Ok(queries)
    }

    pub fn len(&self) -> usize {
        self.queries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.queries.is_empty()
    }

    /// Where each query's first row is in the input.
    pub fn first_positions(&self) -> impl ExactSizeIterator<Item = usize> {
        self.queries.iter().map(|query| query.first_position)
    }

    fn push(&mut self, rows: &Copied, listed: &[usize], as_of: bool) -> Result<()> {
        let mut now = NO_TIME;
        let mut labels = Vec::new();
        let mut ranked = Vec::new();
        for &row in listed {
            let asked_at = rows.asked_at[row];
            let created_at = rows.created_at[row];
            let label = rows.label[row];
            let unjudged = asked_at == NO_TIME || label.is_nan();
            // A row with no score was not fetched, so nothing more need be known of it.
            let unfetched = rows.relevance[row].is_nan();
            let incomplete = created_at == NO_TIME || rows.importance[row].is_nan();
            let unscored = unfetched || incomplete;
            let is_future = as_of && asked_at != NO_TIME && created_at > asked_at;
            self.has_missing |= (unjudged || incomplete && !unfetched) && !is_future;
            if unjudged {
                continue;
            }
            if now != NO_TIME && now != asked_at {
                let problem = "differs from that of an earlier row of the same query; if the query was \
                    asked twice, give each asking its own value of query";
                return Err(Error::input("asked_at", Some(row), problem));
            }
            now = asked_at;
            if is_future {
                continue;
            }
            if as_of && rows.last_accessed_at[row] > now {
                let problem = "is later than asked_at, so the future would leak into the measure; log each \
                    field as it was then, or pass Schema(last_accessed_at=False, access_count=False)";
                return Err(Error::input("last_accessed_at", Some(row), problem));
            }
            labels.extend((label > 0.0).then_some(label));
            ranked.extend((!unscored && !is_expired(rows.expires_at[row], now)).then_some(row));
        }
        if labels.is_empty() {
            return Ok(());
        }
        labels.sort_unstable_by(|a, b| b.total_cmp(a));
        let start = self.label.len();
        let first_relevant = self.relevant.len();
        self.relevant.extend(
            (0..).zip(&ranked).filter(|&(_, &row)| rows.label[row] > 0.0).map(|(place, _)| place),
        );
        self.queries.push(Query {
            first_position: listed[0],
            rows: start..start + ranked.len(),
            relevant: first_relevant..self.relevant.len(),
            relevant_count: labels.len(),
            ideal_gain: labels
                .iter()
                .take(self.k)
                .enumerate()
                .map(|(rank, &gain)| discounted(gain, rank))
                .sum(),
        });
        self.label.extend(ranked.iter().map(|&row| rows.label[row]));
        for (ours, theirs) in [
            (&mut self.importance, &rows.importance),
            (&mut self.count, &rows.count),
            (&mut self.half_life, &rows.half_life),
            (&mut self.relevance, &rows.relevance),
        ] {
            ours.extend(ranked.iter().map(|&row| theirs[row]));
        }
        for age_from in [AgeFrom::CreatedAt, AgeFrom::LastAccessedAt] {
            let Ages { origin, age } = &mut self.ages[age_from as usize];
            origin.extend(ranked.iter().map(|&row| {
                age_from.origin(rows.created_at[row], rows.last_accessed_at[row], i64::MAX)
            }));
            age.resize(origin.len(), 0.0);
            ages(now, &origin[start..], &mut age[start..]);
        }
        Ok(())
    }
}

impl Copied {
    fn read(table: &Table, judgements: &Judgements) -> Result<Self> {
        let fields = &table.fields;
        let len = table.fields.len;
        let numbers =
            |input, column: Option<&Column>, absent: f32, null: f32| match column {
                Some(column) => copy_numbers(input, column, len, |value| {
                    if value.is_nan() { null } else { value as f32 }
                }),
                None => Ok(vec![absent; len]),
            };
        let times = |column: &Option<Instants>, absent: i64| match column {
            Some(column) => copy_instants(column, len),
            None => Ok(vec![absent; len]),
        };

        let mut half_life = vec![f32::NAN; len];
        if let Some(Domains::Named(column)) = &fields.domain {
            for run in blocks(0..len) {
                let days = &mut half_life[run.clone()];
                table.rules.half_lives.look_up(
                    column,
                    &Rows::Run(run),
                    f64::NAN,
                    days,
                    |days| days as f32,
                )?;
            }
        }
        let pinned = numbers(PINNED, fields.pinned.as_ref(), 0.0, 0.0)?;
        half_life
            .iter_mut()
            .zip(pinned)
            .for_each(|(days, flag)| *days = pinned_half_life(*days, flag == 1.0));

        let search = fields
            .relevance
            .as_ref()
            .ok_or_else(|| Error::input("relevance", None, "is required"))?;
        let given = numbers(search.metric.input(), Some(&search.values), 0.0, f32::NAN)?;
        let mut relevance = vec![0.0; len];
        evaluate(&search.metric, [&given], &mut relevance);
        crate::scan::leave_out(&mut relevance, &given, f32::is_nan);

        Ok(Self {
            importance: numbers(IMPORTANCE, fields.importance.as_ref(), 1.0, f32::NAN)?,
            count: numbers(ACCESS_COUNT, fields.access_count.as_ref(), 0.0, 0.0)?,
            half_life,
            relevance,
            label: copy_numbers(LABEL, &judgements.label, len, |label| label)?,
            created_at: times(&fields.created_at, NO_TIME)?,
            last_accessed_at: times(&fields.last_accessed_at, NO_TIME)?,
            expires_at: times(&fields.expires_at, NO_TIME)?,
            asked_at: times(&judgements.asked_at, table.moment.now)?,
        })
    }
}

/// Refuses an id that one query has twice. The rows whose ids are no keys go to `unchecked`.
fn distinct(
    ids: &Column,
    rows: &[usize],
    seen: &mut HashSet<Fingerprint>,
    unchecked: &mut Vec<Vec<usize>>,
) -> Result<()> {
    const PROBLEM: &str = "is in one query twice, and would be counted twice; keep its best row";
    // Clearing takes as long as the set is large, which after one long query every short one would pay.
    seen.clear();
    seen.shrink_to(4 * rows.len());
    let scratch = &mut Vec::new();
    let mut others = Vec::new();
    for &row in rows {
        let cell = ids.cell(row, scratch);
        let id = Fingerprint::of(cell);
        if id == Fingerprint::INVALID {
            others.push(row);
        } else if id != Fingerprint::NULL && !seen.insert(id) {
            return Err(cell.invalid("id", Some(row), PROBLEM));
        }
    }
    if others.len() > 1 {
        unchecked.push(others);
    }
    Ok(())
}

/// The rows of each query, in order of first appearance. Rows with no query are in none.
fn rows_by_query(query: &KeyColumns, len: usize) -> Result<Vec<Vec<usize>>> {
    let mut places = HashMap::new();
    let mut rows = Vec::<Vec<_>>::new();
    let mut buffers = Default::default();
    for run in blocks(0..len) {
        let values =
            query.fingerprints(&Rows::Run(run.clone()), NullPart::MakesItNull, &mut buffers)?;
        for (row, value) in run.zip(values).filter(|&(_, &value)| value != Fingerprint::NULL) {
            let place = *places.entry(*value).or_insert(rows.len());
            rows.resize_with(rows.len().max(place + 1), Vec::new);
            rows[place].push(row);
        }
    }
    Ok(rows)
}
