//! Which vector a drawer gets when its content is written, so that no vector stands for an old content.
//!
//! The caller's model must not run inside a write, which would hold every other writer up. So a write
//! that lacks some vectors is rolled back, and names the rows that need one. The caller embeds those, and
//! tries the write again.

use std::cell::RefCell;

use dwindle_core::{Error as CoreError, memory};

use super::file::parts::Parts;
use super::file::state::read_model;
use super::model::Model;
use super::whole::{Vectors, WholeDrawers};
use super::writer::Writer;
use crate::error::{Error, Result};

/// What a handle that has `embed` has made so far for one write.
#[derive(Clone, Copy)]
pub struct Embedded<'a> {
    /// `None` until the handle first needs it.
    pub model: Option<&'a Model>,
    /// By the row of the write.
    pub vectors: &'a Vectors,
}

#[derive(Clone, Copy, Default)]
pub struct Embedding<'a> {
    /// `None` for a handle that has no `embed`.
    pub embedded: Option<Embedded<'a>>,
    /// Whether the schema turns the vector off, which says that new content is to have none.
    pub is_off: bool,
}

/// Chooses the vectors of one attempt at a write.
pub(super) struct VectorChooser<'a> {
    embedding: Embedding<'a>,
    /// The rows whose contents are embedded in this write.
    embedded_rows: RefCell<Vec<usize>>,
    /// Whether content without a vector must be refused, as no recall by meaning would find it.
    needs_vectors: bool,
}

impl<'a> VectorChooser<'a> {
    pub fn new(
        embedding: Embedding<'a>,
        drawers: &WholeDrawers,
        writer: &mut Writer,
    ) -> Result<Self> {
        let mut lacks_vector = false;
        for row in 0..drawers.len() {
            match drawers.parts(row) {
                Parts { vector: Some(vector), .. } => {
                    writer.admit_vector(vector.len(), Some(row))?
                }
                Parts { content, .. } => lacks_vector |= content.is_some(),
            }
        }
        let may_need = lacks_vector && embedding.embedded.is_none() && !embedding.is_off;
        let needs_vectors = may_need && read_model(writer.connection)?.is_some();
        Ok(Self { embedding, embedded_rows: RefCell::default(), needs_vectors })
    }

    /// Whether a row of an `add` is embedded, given the parts of the drawer that it replaces, if any.
    pub fn embeds_in_add(&self, row: usize, given: Parts, stored: Parts) -> Result<bool> {
        if given.content.is_none() || self.embedding.is_off {
            return Ok(false);
        }
        if given.vector.is_none() && self.needs_vectors {
            let advice = "open the store with embed=, give a vector, or pass Schema(vector=False) to store it with none";
            let problem = format!("is missing, but this store embeds its drawers; {advice}");
            return Err(CoreError::input("vector", Some(row), problem).into());
        }
        let is_stale = given.vector == stored.vector && given.content != stored.content;
        Ok(self.embedding.embedded.is_some() && (given.vector.is_none() || is_stale))
    }

    /// The vector of a row of an `add` that replaces a drawer.
    pub fn for_replacement<'v>(
        &self,
        row: usize,
        given: Parts<'v>,
        stored: Parts<'v>,
    ) -> Result<Option<&'v [f32]>>
    where
        'a: 'v,
    {
        if !self.embeds_in_add(row, given, stored)? {
            return Ok(given.vector);
        }
        if given.content == stored.content && stored.vector.is_some() {
            Ok(stored.vector)
        } else {
            self.embed(row)
        }
    }

    /// The vector of a row of an `update`. `given` is `None` if the update has no such column.
    pub fn for_update<'v>(
        &self,
        row: usize,
        content: Option<&str>,
        given: Option<Option<&'v [f32]>>,
        stored: Parts<'v>,
    ) -> Result<Option<&'v [f32]>>
    where
        'a: 'v,
    {
        let vector = given.unwrap_or(stored.vector);
        let is_new = vector.is_some() && vector != stored.vector;
        if content == stored.content || is_new {
            return Ok(vector);
        }
        if self.embedding.embedded.is_some() {
            let wants_one =
                content.is_some() && (stored.vector.is_some() || !self.embedding.is_off);
            return if wants_one { self.embed(row) } else { Ok(None) };
        }
        if given.is_none() && stored.vector.is_some() {
            let advice = "give the new vector, the old one if the meaning is the same, or None; or open the store with embed=";
            let problem = format!(
                "is required, since the content changes and the drawer has a vector; {advice}"
            );
            return Err(CoreError::input("vector", Some(row), problem).into());
        }
        Ok(vector)
    }

    /// Notes that a row is embedded, and returns its vector if the caller has made that yet.
    pub fn embed(&self, row: usize) -> Result<Option<&'a [f32]>> {
        memory::push(&mut self.embedded_rows.borrow_mut(), row)?;
        Ok(self.made(row))
    }

    pub fn made(&self, row: usize) -> Option<&'a [f32]> {
        self.embedding.embedded?.vectors.get(row)
    }

    /// Ends the write unless it had every vector, from the store's own model.
    pub fn finish(self, writer: &Writer) -> Result<()> {
        let mut rows = self.embedded_rows.take();
        if rows.is_empty() {
            return Ok(());
        }
        rows.retain(|&row| self.made(row).is_none());
        rows.sort_unstable();
        match self.embedding.embedded.and_then(|embedded| embedded.model) {
            Some(model)
                if rows.is_empty() && model.is_the_stores(writer.connection, &writer.before)? =>
            {
                model.record(writer.connection)
            }
            _ => Err(Error::NeedsEmbedding(rows)),
        }
    }
}
