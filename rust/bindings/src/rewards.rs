//! The storage behind `RewardTracker`, which checks every value before it arrives here.
//!
//! Ids live beside the columns, so that no interrupt in Python can leave the two out of step.

use dwindle_core::ledger::Ledger;
use dwindle_core::preference::{self, Terms};
use hashbrown::hash_table::{HashTable, OccupiedEntry};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use crate::call::Object;
use crate::discount::DiscountKernels;
use crate::hooks::Result;
use crate::runtime::{detached_if_large, whole_number};

type Text = Py<PyString>;
/// A reward's id, label, amount, delay, domain and rate.
type Row = (Text, Text, f64, f64, Text, f64);

/// 1 if the first subjective value is preferred, -1 if the second is, and 0 on a tie.
#[pyfunction]
pub fn compare_values(a: f64, b: f64) -> i8 {
    preference::preference(a, b) as i8
}

/// When the preference between two (amount, delay, rate) flips.
#[pyfunction]
pub fn preference_reversal(config: &DiscountKernels, a: Terms, b: Terms) -> Result<Option<f64>> {
    Ok(preference::reversal(config.discount()?, a, b))
}

/// What is kept of a reward outside the ledger.
struct Texts {
    id: Text,
    label: Text,
    domain: Text,
    id_hash: u64,
}

#[pyclass(module = "dwindle._native")]
pub struct RewardBook {
    ledger: Ledger,
    texts: Vec<Texts>,
    /// Slots by the hashes of their ids. In a large book, a dict would wait longer for memory.
    slots: HashTable<u32>,
    /// Domain to the code that the ledger knows it by.
    codes: Py<PyDict>,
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

    fn code(&self, domain: &Bound<PyString>) -> PyResult<Option<u32>> {
        self.codes.bind(domain.py()).get_item(domain)?.map(|code| code.extract()).transpose()
    }

    fn row(&self, py: Python<'_>, slot: usize) -> Row {
        let Texts { id, label, domain, .. } = &self.texts[slot];
        let [id, label, domain] = [id, label, domain].map(|text| text.clone_ref(py));
        let [amount, delay, rate] = self.ledger.terms(slot);
        (id, label, amount, delay, domain, rate)
    }

    fn rows_at(&self, py: Python<'_>, slots: &[usize]) -> Vec<Row> {
        slots.iter().map(|&slot| self.row(py, slot)).collect()
    }

    fn vacate(&mut self, slot: usize) {
        self.ledger.swap_remove(slot);
        self.entry_of(slot).remove();
        let last = self.texts.len() - 1;
        if slot != last {
            *self.entry_of(last).get_mut() = slot as u32;
        }
        self.texts.swap_remove(slot);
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
            codes: PyDict::new(py).unbind(),
        })
    }

    fn __len__(&self) -> usize {
        self.texts.len()
    }

    fn has(&self, id: &Bound<PyString>) -> PyResult<bool> {
        Ok(self.find(id)?.is_some())
    }

    /// In order of creation.
    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let mut slots = Vec::from_iter(0..self.texts.len());
        self.ledger.sort_by_creation(&mut slots);
        PyList::new(py, slots.into_iter().map(|slot| &self.texts[slot].id))
    }

    fn get(&self, id: &Bound<PyString>) -> PyResult<Row> {
        Ok(self.row(id.py(), self.slot(id)?))
    }

    /// Adds a reward whose id is not yet in the book.
    fn add(&mut self, py: Python<'_>, row: Row) -> PyResult<()> {
        let (id, label, amount, delay, domain, rate) = row;
        let codes = self.codes.bind(py);
        let code = self.code(domain.bind(py))?.unwrap_or(codes.len() as u32);
        codes.set_item(&domain, code)?;
        let (id_hash, slot) = (id.bind(py).hash()? as u64, u32::try_from(self.texts.len())?);
        self.slots.insert_unique(id_hash, slot, |&other| self.texts[other as usize].id_hash);
        self.texts.push(Texts { id, label, domain, id_hash });
        self.ledger.push([amount, delay, rate], code);
        Ok(())
    }

    fn adjust(
        &mut self,
        id: &Bound<PyString>,
        delay: Option<f64>,
        rate: Option<f64>,
    ) -> PyResult<Row> {
        let slot = self.slot(id)?;
        let [amount, old_delay, old_rate] = self.ledger.terms(slot);
        self.ledger.set(slot, [amount, delay.unwrap_or(old_delay), rate.unwrap_or(old_rate)]);
        Ok(self.row(id.py(), slot))
    }

    fn remove(&mut self, id: &Bound<PyString>) -> PyResult<()> {
        self.slot(id).map(|slot| self.vacate(slot))
    }

    fn most_valuable(&self, limit: &Object, domain: Option<&Bound<PyString>>) -> Result<Vec<Row>> {
        let (py, limit) = (limit.py(), whole_number("limit", limit, 0)?);
        let code = match domain.map(|domain| self.code(domain)).transpose()? {
            Some(None) => return Ok(Vec::new()),
            code => code.flatten(),
        };
        let ledger = &self.ledger;
        let best = detached_if_large(py, self.texts.len(), || ledger.most_valuable(limit, code));
        Ok(self.rows_at(py, &best))
    }

    /// The sum of the rates, the sum of the values, and how many rates reach each bound.
    fn totals(&self, py: Python<'_>, bounds: Vec<f64>) -> (f64, f64, Vec<usize>) {
        let ledger = &self.ledger;
        detached_if_large(py, self.texts.len(), || ledger.totals(&bounds))
    }

    /// Lets time pass, then removes and returns the matured rewards and the pruned ones.
    fn update(&mut self, py: Python<'_>, elapsed: f64, min_value: f64) -> (Vec<Row>, Vec<Row>) {
        let ledger = &mut self.ledger;
        let (matured, pruned) =
            detached_if_large(py, self.texts.len(), || ledger.advance(elapsed, min_value));
        let rows = (self.rows_at(py, &matured), self.rows_at(py, &pruned));
        let mut leaving = [matured, pruned].concat();
        // From the end, so that no row which is yet to leave is moved.
        leaving.sort_unstable();
        leaving.into_iter().rev().for_each(|slot| self.vacate(slot));
        rows
    }
}
