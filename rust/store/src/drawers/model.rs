//! Noticing that a store is opened with another embedding model than the one that made its vectors.
//!
//! Two models of one length give cosines that mean nothing, and no error of their own. So the file keeps
//! its model's vector for one fixed sentence, and each handle's model must give the same.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use dwindle_core::memory;
use dwindle_core::recall::cosine;
use rusqlite::Connection;

use super::file::drawer::{DRAWERS, Drawer};
use super::file::parts::{CONTENT, StoredParts, VECTOR};
use super::file::state::{MODEL, State, read_model};
use super::whole::Vectors;
use crate::error::{Error, Result};
use crate::rows::Value;

/// One model's vectors differ a little between machines, precisions and versions of its library.
const LEAST_COSINE_WITH_RECORD: f64 = 0.98;
/// The stored vectors may have been made from more than a drawer's content, such as a title too.
const LEAST_MEAN_COSINE_WITH_SAMPLES: f64 = 0.5;
const MOST_SAMPLES: usize = 5;

/// A handle's model.
pub struct Model {
    sentence_vector: Vec<f32>,
    /// The generation of the store's vectors whose samples this model has passed.
    sampled_generation: AtomicI64,
}

/// A few stored contents and their vectors, from a store that has no record of its model.
pub struct Samples {
    pub contents: Vec<String>,
    vectors: Vec<Vec<f32>>,
    generation: i64,
}

fn another_model(evidence: String) -> Error {
    let advice = "open the store with the model that made them; or, to move to this one, open a new \
        store with it, and add this store's to_columns() without their \"vector\"";
    Error::input(
        "embed",
        format!("is not the model that made the store's vectors ({evidence}); {advice}"),
    )
}

impl Model {
    /// What every model is asked to embed, as a document. It is part of the file's format.
    pub const SENTENCE: &str =
        "On Tuesday morning, Maria planted 3 apple trees beside the old stone bridge.";

    pub fn new(sentence_vector: Vec<f32>) -> Self {
        Self { sentence_vector, sampled_generation: AtomicI64::new(0) }
    }

    pub fn dimensions(&self) -> usize {
        self.sentence_vector.len()
    }

    /// Refuses another model than the store's. False if only [`samples`](Self::samples) can tell.
    pub(super) fn is_the_stores(&self, connection: &Connection, state: &State) -> Result<bool> {
        if state.vectors == 0 {
            return Ok(true);
        }
        if self.dimensions() != state.dimensions {
            return Err(another_model(format!(
                "it gives {} numbers, and they have {}",
                self.dimensions(),
                state.dimensions
            )));
        }
        let Some(record) = read_model(connection)? else {
            return Ok(self.sampled_generation.load(Relaxed) == state.vector_generation);
        };
        match cosine(&record, &self.sentence_vector) {
            cosine if cosine >= LEAST_COSINE_WITH_RECORD => Ok(true),
            cosine => Err(another_model(format!(
                "their vectors for one sentence have a cosine of {cosine:.2}"
            ))),
        }
    }

    /// What the caller must embed and give to [`check_samples`](Self::check_samples), if anything.
    pub(super) fn samples(&self, connection: &Connection) -> Result<Option<Samples>> {
        let state = State::read(connection)?;
        if self.is_the_stores(connection, &state)? {
            return Ok(None);
        }
        let mut samples = Samples {
            contents: Vec::new(),
            vectors: Vec::new(),
            generation: state.vector_generation,
        };
        let select = format!("{} WHERE parts & ?1 = ?1 LIMIT {MOST_SAMPLES}", DRAWERS.select_all);
        DRAWERS.each(connection, &select, [CONTENT | VECTOR], |values| {
            let stored =
                StoredParts::read(connection, Drawer::read(values)?.location, state.dimensions)?;
            memory::push(&mut samples.contents, stored.content.unwrap_or_default())?;
            Ok(memory::push(&mut samples.vectors, stored.vector)?)
        })?;
        Ok(Some(samples))
    }

    /// `embedded` has this model's vector for each of the samples' contents.
    pub fn check_samples(&self, samples: &Samples, embedded: &Vectors) -> Result<()> {
        let cosines = samples
            .vectors
            .iter()
            .enumerate()
            .map(|(at, stored)| cosine(stored, embedded.get(at).unwrap_or_default()));
        let mean = cosines.sum::<f64>() / samples.vectors.len() as f64;
        // With no samples the mean is NaN, and nothing speaks against the model.
        if mean < LEAST_MEAN_COSINE_WITH_SAMPLES {
            return Err(another_model(format!(
                "its vectors for some stored contents have a mean cosine of {mean:.2} with theirs"
            )));
        }
        self.sampled_generation.store(samples.generation, Relaxed);
        Ok(())
    }

    /// Makes this the store's model, unless the store has a record already.
    pub(super) fn record(&self, connection: &Connection) -> Result<()> {
        if read_model(connection)?.is_some() {
            return Ok(());
        }
        MODEL.insert(connection, &[Value::Blob(bytemuck::cast_slice(&self.sentence_vector))])
    }
}
