//! The values that a tenant's metadata has under the keys that filters have asked about.
//!
//! Each key is a column of codes into a list of its distinct values. A test then runs once for each
//! distinct value, where that is quick, and otherwise only on the rows that could win.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::condition::{Condition, Test};
use super::json::{Json, Object};
use super::values::Values;
use crate::error::Result;
use crate::memory;
use crate::recall::sequences::NameHash;

/// The most memory that parsing takes for each byte of JSON.
const WORK_PER_BYTE: usize = 64;
/// The code of null, which a missing key has too.
const NULL: u32 = 0;

pub struct MetadataColumns {
    columns: BTreeMap<String, Column>,
    rows: usize,
}

struct Column {
    /// One for each row, up to the last that has the key.
    codes: Vec<u32>,
    values: Values,
    /// The code of each value, by its text.
    known: HashMap<NameHash, u32>,
    text_bytes: usize,
}

/// A condition, with each of its keys looked up.
pub enum Matcher<'a> {
    All(Vec<Matcher<'a>>),
    Any(Vec<Matcher<'a>>),
    Verdicts { key: &'a str, codes: &'a [u32], by_code: Vec<bool> },
    Values { codes: &'a [u32], values: &'a [Json], test: &'a Test },
}

impl MetadataColumns {
    /// With no rows yet.
    pub fn new<'a>(keys: impl IntoIterator<Item = &'a str>) -> Self {
        let column = || Column {
            codes: Vec::new(),
            values: Values::of_null(),
            known: HashMap::new(),
            text_bytes: 0,
        };
        let columns = keys.into_iter().map(|key| (key.to_owned(), column())).collect();
        Self { columns, rows: 0 }
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> {
        self.columns.keys().map(String::as_str)
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.columns.contains_key(key)
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        let bytes = |(key, column): (&String, &Column)| {
            200 + key.len()
                + 4 * column.codes.len()
                + 80 * column.values.len()
                + 2 * column.text_bytes
                + column.values.item_bytes()
        };
        self.columns.iter().map(bytes).sum()
    }

    /// Whether most of a column's values are ones that no row has any more.
    pub fn is_worn(&self) -> bool {
        self.columns.values().any(|column| column.values.len() > 2 * self.rows + 64)
    }

    pub fn remove(&mut self, row: u32) {
        for column in self.columns.values_mut() {
            if let Some(code) = column.codes.get_mut(row as usize) {
                *code = NULL;
            }
        }
    }

    /// Gives metadata, as JSON, to a row that has none.
    pub fn insert(&mut self, row: u32, metadata: &str) -> Result<()> {
        memory::spend(WORK_PER_BYTE * metadata.len())?;
        let Some(object) = Object::parse(metadata) else { return Ok(()) };
        self.rows = self.rows.max(row as usize + 1);
        for (key, column) in &mut self.columns {
            if let Some(value) = object.find(key) {
                memory::reach(&mut column.codes, row as usize, NULL)?;
                column.codes[row as usize] = column.code_of(value)?;
            }
        }
        Ok(())
    }

    /// For a condition whose keys it all has.
    pub(in crate::recall) fn matcher<'a>(
        &'a self,
        condition: &'a Condition,
    ) -> Result<Matcher<'a>> {
        Ok(match condition {
            Condition::All(conditions) => self.joined(conditions, Matcher::All, |a, b| a & b)?,
            Condition::Any(conditions) => self.joined(conditions, Matcher::Any, |a, b| a | b)?,
            Condition::Key(key, test) => {
                let Column { codes, values, .. } = &self.columns[key];
                let are_few = values.len() <= 16 + codes.len() / 32;
                match if are_few { Some(values.test_each(test)?) } else { values.sift(test)? } {
                    Some(by_code) => Matcher::Verdicts { key, codes, by_code },
                    None => Matcher::Values { codes, values: values.whole(), test },
                }
            }
        })
    }

    /// Verdicts on the same key, such as the two ends of a range, are combined into one.
    fn joined<'a>(
        &'a self,
        conditions: &'a [Condition],
        join: fn(Vec<Matcher<'a>>) -> Matcher<'a>,
        combine: impl Fn(bool, bool) -> bool,
    ) -> Result<Matcher<'a>> {
        let mut matchers = Vec::new();
        for condition in conditions {
            match (matchers.last_mut(), self.matcher(condition)?) {
                (
                    Some(Matcher::Verdicts { key, by_code, .. }),
                    Matcher::Verdicts { key: next_key, by_code: next, .. },
                ) if *key == next_key => {
                    by_code.iter_mut().zip(next).for_each(|(a, b)| *a = combine(*a, b));
                }
                (_, matcher) => matchers.push(matcher),
            }
        }
        Ok(if matchers.len() == 1 { matchers.remove(0) } else { join(matchers) })
    }
}

impl Column {
    fn code_of(&mut self, text: &str) -> Result<u32> {
        let hash = NameHash::of(text);
        if let Some(&code) = self.known.get(&hash) {
            return Ok(code);
        }
        let code = self.values.len() as u32;
        self.known.try_reserve(1)?;
        self.values.push(Json::parse(text))?;
        self.known.insert(hash, code);
        self.text_bytes += text.len();
        Ok(code)
    }
}

impl Matcher<'_> {
    #[inline]
    pub fn holds(&self, row: u32) -> bool {
        let code = |codes: &[u32]| codes.get(row as usize).copied().unwrap_or(NULL) as usize;
        match self {
            Self::Verdicts { codes, by_code, .. } => by_code[code(codes)],
            Self::Values { codes, values, test } => test.holds(&values[code(codes)]),
            Self::All(matchers) => all_hold(matchers, row),
            Self::Any(matchers) => any_holds(matchers, row),
        }
    }
}

// These two keep the recursion out of `holds`, so that a single condition is inlined.
#[inline(never)]
fn all_hold(matchers: &[Matcher], row: u32) -> bool {
    matchers.iter().all(|matcher| matcher.holds(row))
}

#[inline(never)]
fn any_holds(matchers: &[Matcher], row: u32) -> bool {
    matchers.iter().any(|matcher| matcher.holds(row))
}
