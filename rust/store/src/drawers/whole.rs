//! Whole drawers, column by column, on their way into a store or out of it.

use std::ops::Range;

use dwindle_core::{Batch, Error, Field, Result, memory};

use super::file::parts::Parts;

/// The limit on a drawer's content, and on its metadata.
pub const MOST_TEXT_BYTES: usize = 1 << 20;

/// A field that is `None` was not given, or is one that no drawer has.
#[derive(Default)]
pub struct WholeDrawers {
    pub scoring: Batch,
    pub content: Option<Texts>,
    /// As JSON.
    pub metadata: Option<Texts>,
    pub vector: Option<Vectors>,
    pub fact_key: Option<Texts>,
    pub episode: Option<Texts>,
}

/// Values of any length in one buffer, with the span of each row. A row that has none has an empty span.
#[derive(Default)]
pub struct Ragged<Buffer> {
    buffer: Buffer,
    spans: Vec<Range<usize>>,
}

pub type Texts = Ragged<String>;
pub type Vectors = Ragged<Vec<f32>>;

impl<Buffer> Ragged<Buffer> {
    #[inline]
    fn span(&self, row: usize) -> Option<Range<usize>> {
        self.spans.get(row).filter(|span| !span.is_empty()).cloned()
    }

    #[inline]
    fn set_span(&mut self, row: usize, span: Range<usize>) -> Result<()> {
        memory::reach(&mut self.spans, row, 0..0)?;
        self.spans[row] = span;
        Ok(())
    }

    fn reorder(&mut self, rows: &[u32]) -> Result<()> {
        self.spans =
            memory::collect(rows.iter().map(|&row| self.span(row as usize).unwrap_or_default()))?;
        Ok(())
    }

    /// Takes out these sorted rows.
    fn drop_rows(&mut self, rows: &[usize]) {
        let mut all = 0..;
        self.spans.retain(|_| all.next().is_some_and(|row| rows.binary_search(&row).is_err()));
    }
}

impl Texts {
    #[inline]
    pub fn get(&self, row: usize) -> Option<&str> {
        self.span(row).map(|span| &self.buffer[span])
    }

    #[inline]
    pub fn set(&mut self, row: usize, text: &str) -> Result<()> {
        let start = self.buffer.len();
        self.buffer.try_reserve(text.len())?;
        self.buffer.push_str(text);
        self.set_span(row, start..self.buffer.len())
    }
}

impl Vectors {
    #[inline]
    pub fn get(&self, row: usize) -> Option<&[f32]> {
        self.span(row).map(|span| &self.buffer[span])
    }

    pub fn set(&mut self, row: usize, vector: &[f32]) -> Result<()> {
        self.set_with(row, |buffer| {
            buffer.try_reserve(vector.len())?;
            buffer.extend_from_slice(vector);
            Ok(())
        })
    }

    /// Gives a row whatever `append` adds to the buffer.
    pub fn set_with<E: From<Error>>(
        &mut self,
        row: usize,
        append: impl FnOnce(&mut Vec<f32>) -> Result<(), E>,
    ) -> Result<(), E> {
        let start = self.buffer.len();
        append(&mut self.buffer)?;
        Ok(self.set_span(row, start..self.buffer.len())?)
    }

    pub fn reserve(&mut self, floats: usize) -> Result<()> {
        Ok(self.buffer.try_reserve_exact(floats)?)
    }
}

impl WholeDrawers {
    pub fn of(scoring: Batch) -> Self {
        Self { scoring, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.scoring.ids.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn texts_mut(&mut self) -> [&mut Option<Texts>; 4] {
        [&mut self.content, &mut self.metadata, &mut self.fact_key, &mut self.episode]
    }

    /// The column of a field that holds text.
    pub fn texts(&self, field: Field) -> Option<&Texts> {
        match field {
            Field::Content => self.content.as_ref(),
            Field::Metadata => self.metadata.as_ref(),
            Field::FactKey => self.fact_key.as_ref(),
            Field::Episode => self.episode.as_ref(),
            _ => None,
        }
    }

    #[inline]
    pub fn text(&self, field: Field, row: usize) -> Option<&str> {
        self.texts(field)?.get(row)
    }

    #[inline]
    pub(super) fn parts(&self, row: usize) -> Parts<'_> {
        Parts {
            content: self.text(Field::Content, row),
            metadata: self.text(Field::Metadata, row),
            vector: self.vector.as_ref().and_then(|vectors| vectors.get(row)),
        }
    }

    /// How much work it is to write, in rows of scoring columns alone.
    pub(super) fn weight(&self) -> usize {
        let texts = [&self.content, &self.metadata].into_iter().flatten();
        let text_bytes: usize = texts.map(|texts| texts.buffer.len()).sum();
        let floats = self.vector.as_ref().map_or(0, |vectors| vectors.buffer.len());
        self.len() + (text_bytes + 4 * floats) / 1000
    }

    /// Takes out of the other fields the sorted rows that the scoring columns are already without.
    pub fn drop_rows(&mut self, rows: &[usize]) {
        self.texts_mut().into_iter().flatten().for_each(|texts| texts.drop_rows(rows));
        self.vector.iter_mut().for_each(|vectors| vectors.drop_rows(rows));
    }

    /// The same drawers in another order.
    pub(super) fn reordered(mut self, rows: &[u32]) -> Result<Self> {
        self.texts_mut().into_iter().flatten().try_for_each(|texts| texts.reorder(rows))?;
        self.vector.iter_mut().try_for_each(|vectors| vectors.reorder(rows))?;
        Ok(Self { scoring: self.scoring.reordered(rows)?, ..self })
    }

    /// Appends the next batch of a stream.
    pub fn append(&mut self, mut more: Self) -> Result<()> {
        let start = self.len();
        if start == 0 {
            *self = more;
            return Ok(());
        }
        let rows = 0..more.len();
        for (ours, theirs) in self.texts_mut().into_iter().zip(more.texts_mut()) {
            let Some(theirs) = theirs else { continue };
            let ours = ours.get_or_insert_default();
            rows.clone()
                .try_for_each(|row| ours.set(start + row, theirs.get(row).unwrap_or_default()))?;
        }
        if let Some(theirs) = &more.vector {
            let ours = self.vector.get_or_insert_default();
            rows.clone()
                .try_for_each(|row| ours.set(start + row, theirs.get(row).unwrap_or_default()))?;
        }
        self.scoring.append(more.scoring)
    }
}
