//! How a domain finds its entry in a config: its half-life, or its discount rate.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use icu_normalizer::ComposingNormalizer;

use crate::error::Result;
use crate::input::{BLOCK, Cell, Column, NOT_TEXT, Rows, blocks};
use crate::scan::driver;

type Entries = HashMap<Box<[u8]>, f64>;

#[derive(Clone, Debug, Default)]
pub struct DomainTable {
    exact: Entries,
    /// The domains that each caseless name stands for. It finds one only if there is no other.
    caseless: HashMap<Box<[u8]>, Entries>,
}

impl DomainTable {
    pub fn new(entries: impl IntoIterator<Item = (String, f64)>) -> Self {
        let mut table = Self::default();
        entries.into_iter().for_each(|(domain, value)| table.insert(&domain, value));
        table
    }

    pub fn insert(&mut self, domain: &str, value: f64) {
        self.exact.insert(domain.as_bytes().into(), value);
        let alike = self.caseless.entry(caseless(domain).into_bytes().into()).or_default();
        alike.insert(domain.as_bytes().into(), value);
    }

    pub fn remove(&mut self, domain: &str) {
        self.exact.remove(domain.as_bytes());
        if let Entry::Occupied(mut alike) =
            self.caseless.entry(caseless(domain).into_bytes().into())
        {
            alike.get_mut().remove(domain.as_bytes());
            if alike.get().is_empty() {
                alike.remove();
            }
        }
    }

    fn get_caseless(&self, name: &[u8]) -> Option<f64> {
        self.caseless.get(name).filter(|alike| alike.len() == 1)?.values().next().copied()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.exact.is_empty()
    }

    /// A domain that is not listed is tried again without surrounding spaces, and then without
    /// regard to case either.
    #[inline]
    pub fn get(&self, domain: &[u8]) -> Option<f64> {
        if let Some(&value) = self.exact.get(domain) {
            return Some(value);
        }
        if domain.iter().all(|byte| byte.is_ascii_graphic() && !byte.is_ascii_uppercase()) {
            return self.get_caseless(domain);
        }
        let domain = str::from_utf8(domain).ok()?.trim();
        self.exact
            .get(domain.as_bytes())
            .copied()
            .or_else(|| self.get_caseless(caseless(domain).as_bytes()))
    }

    /// Writes the entry of each domain in a block, or `default`. A cell that is not text is an error.
    pub(crate) fn look_up<T: Copy>(
        &self,
        column: &Column,
        rows: &Rows,
        default: f64,
        out: &mut [T],
        convert: impl Fn(f64) -> T,
    ) -> Result<()> {
        let mut all_valid = true;
        column.map_few_cells(rows, out, &mut |cell| {
            all_valid &= is_domain(cell);
            convert(if let Cell::Text(domain) = cell {
                self.get(domain).unwrap_or(default)
            } else {
                default
            })
        });
        if all_valid { Ok(()) } else { check_domains(column, rows) }
    }

    /// The same for a whole column.
    pub fn fill(&self, column: &Column, default: f64, out: &mut [f64]) -> Result<()> {
        let len = out.len();
        driver::fill(out, BLOCK, |(), run, out| {
            self.look_up(column, &Rows::Run(run), default, out, |value| value)
        })
        .or_else(|error| check_domain_column(column, len).and(Err(error)))
    }
}

/// Upper case first, which also makes "ß" and "ss" one. An accent may be typed apart from its letter.
fn caseless(domain: &str) -> String {
    match domain.trim() {
        domain if domain.is_ascii() => domain.to_ascii_lowercase(),
        domain => ComposingNormalizer::new_nfc()
            .normalize(&domain.to_uppercase().to_lowercase())
            .into_owned(),
    }
}

#[inline]
fn is_domain(cell: Cell) -> bool {
    matches!(cell, Cell::Text(_)) || cell.is_null()
}

/// Any text is a valid domain, so a column of text is not even read.
pub(super) fn check_domains(column: &Column, rows: &Rows) -> Result<()> {
    let scratch = &mut Vec::new();
    for row in (0..rows.len()).map(|slot| rows.at(slot)).take_while(|_| !column.is_text()) {
        let cell = column.cell(row, scratch);
        if !is_domain(cell) {
            return Err(cell.invalid("domain", Some(row), NOT_TEXT));
        }
    }
    Ok(())
}

pub fn check_domain_column(column: &Column, len: usize) -> Result<()> {
    blocks(0..len).try_for_each(|run| check_domains(column, &Rows::Run(run)))
}
