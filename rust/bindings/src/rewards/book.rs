//! The storage behind `RewardTracker`, which checks every value before it arrives here.
//!
//! The ids are kept here with the numbers, and not in a Python dict, so that Ctrl-C cannot come
//! between a change to one and the change to the other.

use dwindle_core::{Cell, Field, Leaving, Ledger, Terms, memory, preference, reversal};
use indexmap::IndexMap;
use indexmap::map::RawEntryApiV1;
use indexmap::map::raw_entry_v1::RawEntryMut;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use super::domain_codes::DomainCodes;
use super::rates::PyDomainTable;
use crate::error::{Result, invalid};
use crate::input::lists::list_of;
use crate::input::numpy::{array_of, ensure_for_objects, object_array};
use crate::kernels::discount::DiscountKernels;
use crate::runtime::{detached_if_large, whole_number};
use crate::table::gathered::Gathered;

type Text = Py<PyString>;
/// A reward's id, label, amount, delay, domain and rate.
type Row = (Text, Text, f64, f64, Text, f64);

/// 1 if the first subjective value is preferred, -1 if the second is, and 0 on a tie.
#[pyfunction]
pub fn compare_values(a: f64, b: f64) -> i8 {
    preference(a, b) as i8
}

/// The time that must pass for the preference between two `Reward`s to flip, if it ever does.
#[pyfunction]
pub fn preference_reversal(
    config: &DiscountKernels,
    a: &Bound<PyAny>,
    b: &Bound<PyAny>,
) -> Result<Option<f64>> {
    let terms = |reward: &Bound<PyAny>| -> PyResult<_> {
        let field = |name| reward.getattr(name)?.extract();
        Ok(Terms {
            amount: field("amount")?,
            delay: field("delay")?,
            rate: field("discount_rate")?,
        })
    };
    Ok(reversal(config.discount()?, terms(a)?, terms(b)?))
}

/// A reward's label and domain. The ledger holds only its numbers.
struct Texts {
    label: Text,
    domain: Text,
}

#[pyclass(module = "dwindle._native")]
pub struct RewardBook {
    ledger: Ledger,
    /// Each reward's texts, by id. An entry's index is the reward's slot in the ledger. Ids are hashed
    /// by Python.
    texts: IndexMap<Text, Texts>,
    domains: DomainCodes,
    tick: Option<Tick>,
}

/// A passing of time that `preview` has worked out, and that has not yet been applied.
struct Tick {
    /// The slots of the rewards that mature or are pruned.
    leaving: Vec<usize>,
    /// The ticket that was given to `commit`, once that has been called.
    committed_by: Option<Py<PyAny>>,
}

impl RewardBook {
    /// Applies the pending tick if it was committed, and drops it if not. Every method that reads or
    /// changes rewards calls this first.
    fn catch_up(&mut self, py: Python<'_>) -> PyResult<()> {
        let Some(Tick { mut leaving, committed_by: Some(_) }) = self.tick.take() else {
            return Ok(());
        };
        self.ledger.commit();
        // A removal moves the last reward into the gap. Going from the end keeps the other slots valid.
        leaving.sort_unstable();
        leaving.into_iter().rev().try_for_each(|slot| self.discard(py, slot))
    }

    fn find(&mut self, id: &Bound<PyString>) -> PyResult<Option<usize>> {
        self.catch_up(id.py())?;
        Ok(self.texts.raw_entry_v1().index_from_hash(id.hash()? as u64, |known| is_same(id, known)))
    }

    fn slot(&mut self, id: &Bound<PyString>) -> PyResult<usize> {
        self.find(id)?.ok_or_else(|| PyKeyError::new_err(id.clone().unbind()))
    }

    fn texts_at(&self, slot: usize) -> (&Text, &Texts) {
        self.texts.get_index(slot).expect("every slot of the ledger has its texts")
    }

    fn row(&self, py: Python<'_>, slot: usize, Terms { amount, delay, rate }: Terms) -> Row {
        let (id, Texts { label, domain }) = self.texts_at(slot);
        (id.clone_ref(py), label.clone_ref(py), amount, delay, domain.clone_ref(py), rate)
    }

    fn rows_at<'py>(
        &self,
        py: Python<'py>,
        slots: &[usize],
        terms: fn(&Ledger, usize) -> Terms,
    ) -> Result<Bound<'py, PyList>> {
        list_of(py, slots.iter().map(|&slot| Ok(self.row(py, slot, terms(&self.ledger, slot)))))
    }

    fn in_order_of_creation(&mut self, py: Python<'_>) -> Result<Vec<usize>> {
        self.catch_up(py)?;
        let mut slots = memory::collect(0..self.texts.len())?;
        self.ledger.sort_by_creation(&mut slots);
        Ok(slots)
    }

    fn reserve(&mut self, py: Python<'_>, more: usize) -> Result<()> {
        self.catch_up(py)?;
        u32::try_from(self.texts.len() + more)
            .map_err(|_| invalid("rewards", "are more than a tracker holds"))?;
        self.texts.try_reserve(more).map_err(|_| dwindle_core::Error::OutOfMemory)?;
        Ok(self.ledger.reserve(more)?)
    }

    /// Adds a reward, after `reserve` has made room for it. `row` is only for an error's message.
    fn push(
        &mut self,
        [id, label, domain]: [&Bound<PyString>; 3],
        terms: Terms,
        row: Option<usize>,
    ) -> Result<()> {
        let hash = id.hash()? as u64;
        let RawEntryMut::Vacant(entry) =
            self.texts.raw_entry_mut_v1().from_hash(hash, |known| is_same(id, known))
        else {
            let problem = "is already in use; give another, or leave it out for a new one";
            return Err(Cell::Text(id.to_string_lossy().as_bytes())
                .invalid("id", row, problem)
                .into());
        };
        self.ledger.push(terms, self.domains.acquire(domain)?);
        let texts = Texts { label: label.clone().unbind(), domain: domain.clone().unbind() };
        entry.insert_hashed_nocheck(hash, id.clone().unbind(), texts);
        Ok(())
    }

    fn discard(&mut self, py: Python<'_>, slot: usize) -> PyResult<()> {
        let (_, texts) =
            self.texts.swap_remove_index(slot).expect("every slot of the ledger has its texts");
        self.domains.release(self.ledger.swap_remove(slot), texts.domain.bind(py))
    }
}

fn is_same(id: &Bound<PyString>, known: &Text) -> bool {
    id.as_any().eq(known).unwrap_or(false)
}

#[pymethods]
impl RewardBook {
    #[new]
    fn new(py: Python<'_>, config: &DiscountKernels) -> Result<Self> {
        Ok(Self {
            ledger: Ledger::new(config.discount()?),
            texts: IndexMap::new(),
            domains: DomainCodes::new(py),
            tick: None,
        })
    }

    fn allow_for_earlier_ticks(&mut self) {
        self.ledger.allow_for_earlier_ticks();
    }

    fn __len__(&mut self, py: Python<'_>) -> PyResult<usize> {
        self.catch_up(py)?;
        Ok(self.texts.len())
    }

    fn has(&mut self, id: &Bound<PyString>) -> PyResult<bool> {
        Ok(self.find(id)?.is_some())
    }

    /// Every id, in order of creation.
    fn ids<'py>(&mut self, py: Python<'py>) -> Result<Bound<'py, PyList>> {
        let slots = self.in_order_of_creation(py)?;
        list_of(py, slots.into_iter().map(|slot| Ok(self.texts_at(slot).0)))
    }

    /// Every reward, in order of creation.
    fn rows<'py>(&mut self, py: Python<'py>) -> Result<Bound<'py, PyList>> {
        let slots = self.in_order_of_creation(py)?;
        self.rows_at(py, &slots, Ledger::terms)
    }

    /// Every reward's texts and numbers, by field, in order of creation.
    fn columns<'py>(&mut self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        let slots = self.in_order_of_creation(py)?;
        let discount = self.ledger.discount();
        let columns = PyDict::new(py);
        let texts = |pick: for<'a> fn((&'a Text, &'a Texts)) -> &'a Text| {
            object_array(
                py,
                slots.iter().map(|&slot| Ok(pick(self.texts_at(slot)).bind(py).clone().into_any())),
            )
        };
        columns.set_item("id", texts(|(id, _)| id)?)?;
        columns.set_item("label", texts(|(_, texts)| &texts.label)?)?;
        columns.set_item("domain", texts(|(_, texts)| &texts.domain)?)?;
        let numbers = |pick: &dyn Fn(Terms) -> f64| {
            array_of(py, slots.iter().map(|&slot| pick(self.ledger.terms(slot))))
        };
        columns.set_item("amount", numbers(&|terms| terms.amount)?)?;
        columns.set_item("delay", numbers(&|terms| terms.delay)?)?;
        columns.set_item("discount_rate", numbers(&|terms| terms.rate)?)?;
        columns.set_item("subjective_value", numbers(&|terms| terms.value(discount))?)?;
        columns.set_item("value_ratio", numbers(&|terms| terms.ratio(discount))?)?;
        Ok(columns)
    }

    fn get(&mut self, id: &Bound<PyString>) -> PyResult<Row> {
        let slot = self.slot(id)?;
        Ok(self.row(id.py(), slot, self.ledger.terms(slot)))
    }

    fn add(&mut self, py: Python<'_>, row: Row) -> Result<()> {
        let (id, label, amount, delay, domain, rate) = row;
        self.reserve(py, 1)?;
        self.push(
            [&id, &label, &domain].map(|text| text.bind(py)),
            Terms { amount, delay, rate },
            None,
        )
    }

    /// Adds all of the rewards or none, and returns their ids. A reward with no id gets a random id,
    /// and a reward with no rate gets its domain's rate.
    fn add_many<'py>(
        &mut self,
        rewards: &Gathered,
        default_domain: &Bound<'py, PyString>,
        rates: &PyDomainTable,
        default_rate: f64,
    ) -> Result<Bound<'py, PyList>> {
        let py = default_domain.py();
        let count = rewards.rows.len();
        self.reserve(py, count)?;
        let before = self.texts.len();
        let mut new_ids = NewIds::default();
        let added = rewards.rows.iter().try_for_each(|&row| {
            ensure_for_objects(row)?;
            let text = |field| rewards.text(py, field, row);
            let number = |field| rewards.number(field, row);
            let id = text(Field::RewardId)
                .map_or_else(|| new_ids.next(py, count), |id| Ok(id.clone()))?;
            let domain = text(Field::RewardDomain).unwrap_or(default_domain);
            let required =
                text(Field::RewardLabel).zip(number(Field::Amount)).zip(number(Field::Delay));
            let ((label, amount), delay) = required.expect("only complete rows are listed");
            let rate =
                number(Field::DiscountRate).unwrap_or_else(|| rates.get(domain, default_rate));
            self.push([&id, label, domain], Terms { amount, delay, rate }, Some(row))
        });
        let ids = added.and_then(|()| list_of(py, self.texts[before..].keys().map(Ok)));
        if ids.is_err() {
            (before..self.texts.len()).rev().try_for_each(|slot| self.discard(py, slot))?;
        }
        ids
    }

    fn adjust(
        &mut self,
        id: &Bound<PyString>,
        amount: Option<f64>,
        delay: Option<f64>,
        rate: Option<f64>,
    ) -> PyResult<Row> {
        let slot = self.slot(id)?;
        let old = self.ledger.terms(slot);
        let new = Terms {
            amount: amount.unwrap_or(old.amount),
            delay: delay.unwrap_or(old.delay),
            rate: rate.unwrap_or(old.rate),
        };
        self.ledger.set(slot, new);
        Ok(self.row(id.py(), slot, new))
    }

    fn remove(&mut self, id: &Bound<PyString>) -> PyResult<()> {
        let slot = self.slot(id)?;
        self.discard(id.py(), slot)
    }

    fn most_valuable<'py>(
        &mut self,
        limit: &Bound<'py, PyAny>,
        domain: Option<&Bound<PyString>>,
    ) -> Result<Bound<'py, PyList>> {
        let py = limit.py();
        let limit = whole_number("limit", limit, 0)?;
        self.catch_up(py)?;
        let code = match domain.map(|domain| self.domains.get(domain)).transpose()? {
            Some(None) => return Ok(PyList::empty(py)), // no reward has that domain
            code => code.flatten(),
        };
        let ledger = &self.ledger;
        let best = detached_if_large(py, self.texts.len(), || ledger.most_valuable(limit, code))?;
        self.rows_at(py, &best, Ledger::terms)
    }

    /// The sum of the rates, the sum of the values, and how many rates reach each bound.
    fn totals(&mut self, py: Python<'_>, bounds: Vec<f64>) -> PyResult<(f64, f64, Vec<usize>)> {
        self.catch_up(py)?;
        let ledger = &self.ledger;
        Ok(detached_if_large(py, self.texts.len(), || ledger.totals(&bounds)))
    }

    /// The rewards that would mature after `elapsed`, those that would be pruned, and how many would
    /// remain.
    /// Nothing changes unless the next call is `commit`.
    fn preview<'py>(
        &mut self,
        py: Python<'py>,
        elapsed: f64,
        min_value: f64,
    ) -> Result<(Bound<'py, PyList>, Bound<'py, PyList>, usize)> {
        self.catch_up(py)?;
        let ledger = &mut self.ledger;
        let Leaving { matured: mut leaving, pruned } =
            detached_if_large(py, self.texts.len(), || ledger.preview(elapsed, min_value))?;
        let matured_rows = self.rows_at(py, &leaving, Ledger::next_terms)?;
        let pruned_rows = self.rows_at(py, &pruned, Ledger::next_terms)?;
        leaving.try_reserve(pruned.len())?;
        leaving.extend(pruned);
        let remaining = self.texts.len() - leaving.len();
        self.tick = Some(Tick { leaving, committed_by: None });
        Ok((matured_rows, pruned_rows, remaining))
    }

    /// Marks the previewed tick as committed. The next call applies it. Python can raise
    /// `KeyboardInterrupt` just after this returns, and `cancel` must then still be able to undo it.
    fn commit(&mut self, ticket: Py<PyAny>) {
        if let Some(tick) = &mut self.tick {
            tick.committed_by = Some(ticket);
        }
    }

    /// Drops the pending tick, but only if this ticket committed it.
    fn cancel(&mut self, ticket: &Bound<PyAny>) {
        self.tick.take_if(|tick| tick.committed_by.as_ref().is_some_and(|by| by.is(ticket)));
    }
}

/// Ids of 32 random hexadecimal digits.
#[derive(Default)]
struct NewIds {
    random: Vec<u8>,
}

impl NewIds {
    /// A new id. Random bytes are fetched in bulk, for as many ids as are `expected`.
    fn next<'py>(&mut self, py: Python<'py>, expected: usize) -> PyResult<Bound<'py, PyString>> {
        if self.random.is_empty() {
            self.random.resize(16 * expected.clamp(1, 4096), 0);
            getrandom::fill(&mut self.random)
                .map_err(|error| std::io::Error::other(error.to_string()))?;
        }
        let mut digits = [0; 32];
        for (pair, byte) in digits.chunks_mut(2).zip(self.random.drain(self.random.len() - 16..)) {
            pair.copy_from_slice(
                &[byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]),
            );
        }
        PyString::from_bytes(py, &digits)
    }
}

#[pyfunction]
pub fn new_reward_id(py: Python<'_>) -> PyResult<Bound<'_, PyString>> {
    NewIds::default().next(py, 1)
}
