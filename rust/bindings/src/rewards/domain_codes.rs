//! The integer codes that stand for domains in a ledger. A domain has a code only while some reward
//! is in that domain.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

pub struct DomainCodes {
    codes: Py<PyDict>,
    /// How many rewards have each code.
    uses: Vec<usize>,
    /// Codes that no reward has, to be used again.
    free: Vec<u32>,
}

impl DomainCodes {
    pub fn new(py: Python<'_>) -> Self {
        Self { codes: PyDict::new(py).unbind(), uses: Vec::new(), free: Vec::new() }
    }

    pub fn get(&self, domain: &Bound<PyString>) -> PyResult<Option<u32>> {
        self.codes.bind(domain.py()).get_item(domain)?.map(|code| code.extract()).transpose()
    }

    /// Counts one more reward in this domain, and returns the domain's code.
    pub fn acquire(&mut self, domain: &Bound<PyString>) -> crate::error::Result<u32> {
        let code = match self.get(domain)? {
            Some(code) => code,
            None => {
                let code = self.free.last().copied().unwrap_or(self.uses.len() as u32);
                self.uses.try_reserve(1)?;
                // Room for every code to be freed, so that `release` never allocates.
                self.free.try_reserve(self.uses.len() + 1 - self.free.len())?;
                self.codes.bind(domain.py()).set_item(domain, code)?;
                if self.free.pop().is_none() {
                    self.uses.push(0);
                }
                code
            }
        };
        self.uses[code as usize] += 1;
        Ok(code)
    }

    /// Counts one reward fewer in this domain, and frees its code if that was the last.
    pub fn release(&mut self, code: u32, domain: &Bound<PyString>) -> PyResult<()> {
        self.uses[code as usize] -= 1;
        if self.uses[code as usize] == 0 {
            self.codes.bind(domain.py()).del_item(domain)?;
            self.free.push(code);
        }
        Ok(())
    }
}
