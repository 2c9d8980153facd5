//! The storage behind `RewardTracker`, which checks every value before it arrives here.
//!
//! Ids live beside the columns, so that no interrupt in Python can leave the two out of step.

use dwindle_core::{
    Cell, Ledger, Removed, Terms, ensure_memory, preference, reversal, with_capacity,
};
use hashbrown::hash_table::{HashTable, OccupiedEntry};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use super::domain_codes::DomainCodes;
use crate::error::{Result, invalid};
use crate::input::numpy::array_of;
use crate::kernels::discount::DiscountKernels;
use crate::runtime::{detached_if_large, whole_number};

type Text = Py<PyString>;
/// A reward's id, label, amount, delay, domain and rate.
type Row = (Text, Text, f64, f64, Text, f64);

/// 1 if the first subjective value is preferred, -1 if the second is, and 0 on a tie.
#[pyfunction]
pub fn compare_values(a: f64, b: f64) -> i8 {
    preference(a, b) as i8
}

/// When the preference between two `Reward`s flips.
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

/// What is kept of a reward outside the ledger.
struct Texts {
    id: Text,
    label: Text,
    domain: Text,
    id_hash: u64,
}

/// What the last `update` did, until anything else changes.
struct Undo {
    ticket: Py<PyAny>,
    time_passed: bool,
    removed: Vec<(usize, Removed, Texts)>,
}

#[pyclass(module = "dwindle._native")]
pub struct RewardBook {
    ledger: Ledger,
    texts: Vec<Texts>,
    /// Slots by the hashes of their ids. In a large book, a dict would wait longer for memory.
    slots: HashTable<u32>,
    domains: DomainCodes,
    undo: Option<Undo>,
}

impl RewardBook {
    fn find(&self, id: &Bound<PyString>) -> PyResult<Option<usize>> {
        let hash = id.hash()? as u64;
        for slot in self.slots.iter_hash(hash).map(|&slot| slot as usize) {
            if self.texts[slot].id_hash == hash && id.as_any().eq(&self.texts[slot].id)? {
                return Ok(Some(slot));
            }
        }
        Ok(None)
    }

    fn slot(&self, id: &Bound<PyString>) -> PyResult<usize> {
        self.find(id)?.ok_or_else(|| PyKeyError::new_err(id.clone().unbind()))
    }

    fn entry_of(&mut self, slot: usize) -> OccupiedEntry<'_, u32> {
        let found = self.slots.find_entry(self.texts[slot].id_hash, |&at| at as usize == slot);
        found.expect("every slot is in the table")
    }

    fn row(&self, py: Python<'_>, slot: usize) -> Row {
        let Texts { id, label, domain, .. } = &self.texts[slot];
        let [id, label, domain] = [id, label, domain].map(|text| text.clone_ref(py));
        let Terms { amount, delay, rate } = self.ledger.terms(slot);
        (id, label, amount, delay, domain, rate)
    }

    fn rows_at<'py>(&self, py: Python<'py>, slots: &[usize]) -> Result<Bound<'py, PyList>> {
        // PyO3 panics if it cannot make an object.
        ensure_memory(200 * slots.len())?;
        Ok(PyList::new(py, slots.iter().map(|&slot| self.row(py, slot)))?)
    }

    fn in_order_of_creation(&self) -> Result<Vec<usize>> {
        let mut slots = with_capacity(self.texts.len())?;
        slots.extend(0..self.texts.len());
        self.ledger.sort_by_creation(&mut slots);
        ensure_memory(8 * slots.len())?;
        Ok(slots)
    }

    /// Makes room for `more` rewards.
    fn reserve(&mut self, more: usize) -> Result<()> {
        u32::try_from(self.texts.len() + more)
            .map_err(|_| invalid("rewards", "are more than a tracker holds"))?;
        let texts = &self.texts;
        self.slots
            .try_reserve(more, |&slot| texts[slot as usize].id_hash)
            .map_err(dwindle_core::Error::from)?;
        self.texts.try_reserve(more)?;
        Ok(self.ledger.reserve(more)?)
    }

    /// Lists the texts of a reward that is new at the end of the ledger.
    fn list(&mut self, texts: Texts) {
        self.slots.insert_unique(texts.id_hash, self.texts.len() as u32, |&other| {
            self.texts[other as usize].id_hash
        });
        self.texts.push(texts);
    }

    fn push(
        &mut self,
        id: &Bound<PyString>,
        label: Text,
        domain: &Bound<PyString>,
        terms: Terms,
        row: Option<usize>,
    ) -> Result<()> {
        if self.find(id)?.is_some() {
            let problem = "is already in use; give another, or leave it out for a new one";
            return Err(Cell::Text(id.to_string_lossy().as_bytes())
                .invalid("id", row, problem)
                .into());
        }
        let (id_hash, code) = (id.hash()? as u64, self.domains.acquire(domain)?);
        self.list(Texts {
            id: id.clone().unbind(),
            label,
            domain: domain.clone().unbind(),
            id_hash,
        });
        self.ledger.push(terms, code);
        Ok(())
    }

    /// The caller still holds the reward's domain.
    fn vacate(&mut self, slot: usize) -> (Removed, Texts) {
        self.entry_of(slot).remove();
        let last = self.texts.len() - 1;
        if slot != last {
            *self.entry_of(last).get_mut() = slot as u32;
        }
        (self.ledger.swap_remove(slot), self.texts.swap_remove(slot))
    }

    fn discard(&mut self, py: Python<'_>, slot: usize) -> PyResult<()> {
        let (removed, texts) = self.vacate(slot);
        self.domains.release(removed.domain, texts.domain.bind(py))
    }

    /// Makes the last `update` final. Every change starts with this.
    fn settle(&mut self, py: Python<'_>) -> PyResult<()> {
        let mut removed = self.undo.take().into_iter().flat_map(|undo| undo.removed);
        removed.try_for_each(|(_, removed, texts)| {
            self.domains.release(removed.domain, texts.domain.bind(py))
        })
    }
}

#[pymethods]
impl RewardBook {
    #[new]
    fn new(py: Python<'_>, config: &DiscountKernels) -> Result<Self> {
        Ok(Self {
            ledger: Ledger::new(config.discount()?),
            texts: Vec::new(),
            slots: HashTable::new(),
            domains: DomainCodes::new(py),
            undo: None,
        })
    }

    fn __len__(&self) -> usize {
        self.texts.len()
    }

    fn has(&self, id: &Bound<PyString>) -> PyResult<bool> {
        Ok(self.find(id)?.is_some())
    }

    /// In order of creation.
    fn ids<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyList>> {
        Ok(PyList::new(
            py,
            self.in_order_of_creation()?.into_iter().map(|slot| &self.texts[slot].id),
        )?)
    }

    /// Every reward's texts and numbers, by field, in order of creation.
    fn columns<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        let (slots, columns, discount) =
            (self.in_order_of_creation()?, PyDict::new(py), self.ledger.discount());
        ensure_memory(24 * slots.len())?;
        let texts = |pick: fn(&Texts) -> &Text| {
            PyList::new(py, slots.iter().map(|&slot| pick(&self.texts[slot])))
        };
        columns.set_item("id", texts(|texts| &texts.id)?)?;
        columns.set_item("label", texts(|texts| &texts.label)?)?;
        columns.set_item("domain", texts(|texts| &texts.domain)?)?;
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

    fn get(&self, id: &Bound<PyString>) -> PyResult<Row> {
        Ok(self.row(id.py(), self.slot(id)?))
    }

    fn add(&mut self, py: Python<'_>, row: Row) -> Result<()> {
        let (id, label, amount, delay, domain, rate) = row;
        self.settle(py)?;
        self.reserve(1)?;
        self.push(id.bind(py), label, domain.bind(py), Terms { amount, delay, rate }, None)
    }

    /// Adds them all or none. The columns are of one length.
    fn add_many(
        &mut self,
        ids: &Bound<PyList>,
        labels: &Bound<PyList>,
        domains: &Bound<PyList>,
        amounts: PyReadonlyArray1<f64>,
        delays: PyReadonlyArray1<f64>,
        rates: PyReadonlyArray1<f64>,
    ) -> Result<()> {
        let (py, before) = (ids.py(), self.texts.len());
        let [amounts, delays, rates] = [&amounts, &delays, &rates].map(|column| column.as_array());
        self.settle(py)?;
        self.reserve(ids.len())?;
        let added = ids.iter().zip(labels.iter().zip(domains)).enumerate().try_for_each(
            |(row, (id, (label, domain)))| {
                let terms = Terms { amount: amounts[row], delay: delays[row], rate: rates[row] };
                self.push(
                    id.cast()?,
                    label.cast::<PyString>()?.clone().unbind(),
                    domain.cast()?,
                    terms,
                    Some(row),
                )
            },
        );
        if added.is_err() {
            (before..self.texts.len()).rev().try_for_each(|slot| self.discard(py, slot))?;
        }
        added
    }

    fn adjust(
        &mut self,
        id: &Bound<PyString>,
        amount: Option<f64>,
        delay: Option<f64>,
        rate: Option<f64>,
    ) -> PyResult<Row> {
        self.settle(id.py())?;
        let slot = self.slot(id)?;
        let old = self.ledger.terms(slot);
        let (amount, delay, rate) =
            (amount.unwrap_or(old.amount), delay.unwrap_or(old.delay), rate.unwrap_or(old.rate));
        self.ledger.set(slot, Terms { amount, delay, rate });
        Ok(self.row(id.py(), slot))
    }

    fn remove(&mut self, id: &Bound<PyString>) -> PyResult<()> {
        self.settle(id.py())?;
        self.discard(id.py(), self.slot(id)?)
    }

    fn most_valuable<'py>(
        &self,
        limit: &Bound<'py, PyAny>,
        domain: Option<&Bound<PyString>>,
    ) -> Result<Bound<'py, PyList>> {
        let (py, limit) = (limit.py(), whole_number("limit", limit, 0)?);
        let code = match domain.map(|domain| self.domains.get(domain)).transpose()? {
            Some(None) => return Ok(PyList::empty(py)),
            code => code.flatten(),
        };
        ensure_memory(100 * limit.min(self.texts.len()))?;
        let ledger = &self.ledger;
        let best = detached_if_large(py, self.texts.len(), || ledger.most_valuable(limit, code));
        self.rows_at(py, &best)
    }

    /// The sum of the rates, the sum of the values, and how many rates reach each bound.
    fn totals(&self, py: Python<'_>, bounds: Vec<f64>) -> (f64, f64, Vec<usize>) {
        let ledger = &self.ledger;
        detached_if_large(py, self.texts.len(), || ledger.totals(&bounds))
    }

    /// Lets time pass, then removes and returns the matured rewards and the pruned ones. If this or
    /// what follows it fails, `undo` with the same `ticket` takes it back.
    fn update<'py>(
        &mut self,
        elapsed: f64,
        min_value: f64,
        ticket: Bound<'py, PyAny>,
    ) -> Result<(Bound<'py, PyList>, Bound<'py, PyList>)> {
        let py = ticket.py();
        self.settle(py)?;
        let ledger = &mut self.ledger;
        let (matured, pruned) =
            detached_if_large(py, self.texts.len(), || ledger.advance(elapsed, min_value))?;
        self.undo =
            Some(Undo { ticket: ticket.unbind(), time_passed: elapsed > 0.0, removed: Vec::new() });
        let rows = (self.rows_at(py, &matured)?, self.rows_at(py, &pruned)?);
        let mut leaving = matured;
        leaving.extend(pruned);
        // From the end, so that no row which is yet to leave is moved.
        leaving.sort_unstable();
        let mut removed = with_capacity(leaving.len())?;
        for slot in leaving.into_iter().rev() {
            let (terms, texts) = self.vacate(slot);
            removed.push((slot, terms, texts));
        }
        self.undo.iter_mut().for_each(|undo| undo.removed = std::mem::take(&mut removed));
        Ok(rows)
    }

    fn undo(&mut self, ticket: &Bound<PyAny>) {
        let Some(undo) = self.undo.take_if(|undo| undo.ticket.is(ticket)) else { return };
        for (slot, terms, texts) in undo.removed.into_iter().rev() {
            let last = self.texts.len();
            self.ledger.put_back(slot, terms);
            if slot != last {
                // The reward in its slot goes back to the end.
                self.entry_of(slot).remove();
                let displaced = std::mem::replace(&mut self.texts[slot], texts);
                self.slots.insert_unique(self.texts[slot].id_hash, slot as u32, |&other| {
                    self.texts[other as usize].id_hash
                });
                self.list(displaced);
            } else {
                self.list(texts);
            }
        }
        if undo.time_passed {
            self.ledger.rewind();
        }
    }
}
