//! The arguments of the calls that only a store has. `_store/` has their Python side.

use dwindle_core::Moment;
use dwindle_core::recall::{DrawerFilter, Listing, Recall};
use dwindle_store::drawers::Skip;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::error::{Result, invalid};
use crate::input::vectors::append_query_vector;
use crate::runtime::whole_number;
use crate::table::scoring::{read_blend, read_moment};

#[derive(FromPyObject)]
pub struct RecallArguments<'py> {
    text: Option<Bound<'py, PyString>>,
    k: Bound<'py, PyAny>,
    min_score: f32,
    moment: (i64, bool),
    blend: Bound<'py, PyAny>,
    keyword_weight: f64,
    diversity: f64,
    pub explain: bool,
}

impl RecallArguments<'_> {
    pub fn with_recall<T>(
        &self,
        vector: Option<&Bound<PyAny>>,
        filter: &DrawerFilter,
        run: impl FnOnce(&Recall) -> Result<T>,
    ) -> Result<T> {
        let mut values = Vec::new();
        if let Some(vector) = vector {
            append_query_vector(vector, &mut values)?;
            if values.is_empty() {
                return Err(invalid("vector", "is a null; give an embedding, or leave it out"));
            }
        }
        // A lone surrogate is no part of any word, so it may as well be replaced.
        let text = self.text.as_ref().map(|text| text.to_string_lossy());
        run(&Recall {
            text: text.as_deref(),
            vector: vector.map(|_| &values[..]),
            k: whole_number("k", &self.k, 0)?,
            min_score: self.min_score,
            moment: read_moment(self.moment),
            filter,
            blend: read_blend(&self.blend)?,
            keyword_weight: self.keyword_weight,
            diversity: self.diversity,
        })
    }
}

#[derive(FromPyObject)]
pub struct ListArguments<'py> {
    limit: Bound<'py, PyAny>,
    now: i64,
    history: bool,
    oldest_first: bool,
    pub after: Option<Bound<'py, PyString>>,
}

impl ListArguments<'_> {
    pub fn read<'a>(&self, filter: &'a DrawerFilter) -> Result<Listing<'a>> {
        let limit = whole_number("limit", &self.limit, 0)?;
        Ok(Listing {
            limit,
            filter,
            moment: Moment::now(self.now),
            history: self.history,
            oldest_first: self.oldest_first,
        })
    }
}

#[derive(FromPyObject)]
pub struct AddArguments {
    pub replace: bool,
    /// `"id"`, `"content"` or `None`.
    skip: Option<String>,
    now: i64,
    pub inherited_key: Option<String>,
}

impl AddArguments {
    pub fn skip(&self) -> Option<Skip> {
        self.skip
            .as_deref()
            .map(|skip| if skip == "id" { Skip::Id } else { Skip::Content { now: self.now } })
    }
}
