//! What is made from a tenant's parts when a query first needs it: the codes of its vectors, the index of
//! its words, and the columns of its metadata.
//!
//! Each of those lags behind the tenant until a query needs it again, and only lists the rows that have
//! changed. So a `top` never pays for them. Bringing one up to date is a [`Job`], which can run with no
//! lock held.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dwindle_core::recall::{Codes, Condition, DrawerFilter, MetadataColumns, WordIndex};
use dwindle_core::{Error as CoreError, memory};
use hashbrown::HashSet;
use rusqlite::Connection;

use crate::drawers::file::parts::{CONTENT, Location, METADATA, VECTOR, each_text, each_vector};
use crate::drawers::file::state::State;
use crate::drawers::file::vector_sums::{VECTOR_SUMS, read_sum};
use crate::error::Result;
use crate::stop::Stop;

/// Columns are kept for the keys of earlier filters too, up to this many.
const MOST_METADATA_KEYS: usize = 32;

/// What a query needs besides a tenant's scoring columns.
#[derive(Default)]
pub struct Needs<'a> {
    pub codes: bool,
    pub words: bool,
    pub metadata_keys: Option<Vec<&'a str>>,
}

impl<'a> Needs<'a> {
    pub fn of_filter(filter: &'a DrawerFilter) -> Self {
        Self { metadata_keys: filter.metadata.as_ref().map(Condition::keys), ..Self::default() }
    }
}

/// A query, and the snapshot that it reads.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub connection: &'a Connection,
    pub state: &'a State,
    pub needs: &'a Needs<'a>,
    pub stop: &'a Stop,
}

pub trait Derivable: Sized {
    /// The part of a drawer that it is made from.
    const PART: u8;

    fn is_needed(context: Context) -> bool;

    /// Whether it can serve this query once its changed rows have been read. If not, it is made anew.
    fn is_fit(&self, context: Context) -> bool;

    /// One with no rows. `sum_id` is the tenant's row in `vector_sums`.
    fn empty(context: Context, sum_id: i64, old: Option<&Self>) -> Result<Self>;

    /// Forgets the `stale` rows, and reads the parts at these sorted places into their rows.
    fn update(
        &mut self,
        context: Context,
        sum_id: i64,
        stale: &[u32],
        places: &[(i64, u32)],
    ) -> Result<()>;
}

pub struct Derived<T> {
    value: Option<T>,
    /// The rows whose part has changed since the last job began.
    stale_rows: HashSet<u32>,
    /// Tells the last job that began from any other. It is 0 until the first.
    job_id: u64,
}

pub struct Job<T> {
    id: u64,
    value: T,
    sum_id: i64,
    stale_rows: Vec<u32>,
    places: Vec<(i64, u32)>,
}

impl<T> Default for Derived<T> {
    fn default() -> Self {
        Self { value: None, stale_rows: HashSet::new(), job_id: 0 }
    }
}

impl<T: Derivable> Derived<T> {
    /// The value, however stale.
    pub fn value(&self) -> Option<&T> {
        self.value.as_ref()
    }

    /// The value if this query needs it. It has been brought up to date by then.
    pub fn if_needed(&self, context: Context) -> Option<&T> {
        self.value().filter(|_| T::is_needed(context))
    }

    pub fn note_change(&mut self, row: u32, parts: u8) -> Result<()> {
        if self.job_id != 0 && parts & T::PART != 0 {
            self.stale_rows.try_reserve(1).map_err(CoreError::from)?;
            self.stale_rows.insert(row);
        }
        Ok(())
    }

    /// How many of a tenant's `rows` must be read before this query, or `None` if it is ready.
    pub fn rows_to_read(&self, context: Context, rows: usize) -> Option<usize> {
        match &self.value {
            _ if !T::is_needed(context) => None,
            Some(value) if value.is_fit(context) => {
                Some(self.stale_rows.len()).filter(|&stale| stale > 0)
            }
            _ => Some(rows),
        }
    }

    /// Takes the value out, unless it is ready. The tenant must be as of the context's snapshot.
    pub fn begin(
        &mut self,
        context: Context,
        sum_id: i64,
        locations: &[Location],
    ) -> Result<Option<Job<T>>> {
        static LAST_JOB: AtomicU64 = AtomicU64::new(0);
        let Some(rows) = self.rows_to_read(context, locations.len()) else { return Ok(None) };
        context.stop.check_for(rows)?;
        let mut places = memory::with_capacity(rows)?;
        let place_of = |row: u32| {
            Some(locations[row as usize])
                .filter(|location| location.parts & T::PART != 0)
                .map(|location| (location.place, row))
        };
        let mut stale_rows = Vec::new();
        let value = match self.value.take() {
            Some(value) if value.is_fit(context) => {
                stale_rows = memory::collect(self.stale_rows.iter().copied())?;
                places.extend(stale_rows.iter().copied().filter_map(place_of));
                value
            }
            old => {
                places.extend((0..locations.len() as u32).filter_map(place_of));
                T::empty(context, sum_id, old.as_ref())?
            }
        };
        self.stale_rows = HashSet::new();
        self.job_id = LAST_JOB.fetch_add(1, Relaxed) + 1;
        Ok(Some(Job { id: self.job_id, value, sum_id, stale_rows, places }))
    }

    /// Puts a job's value back, unless another job has begun since or the tenant was loaded anew.
    pub fn finish(&mut self, job: Job<T>) {
        if job.id == self.job_id {
            self.value = Some(job.value);
        }
    }

    /// A whole job, for a caller that keeps its lock meanwhile.
    pub fn bring_up_to_date(
        &mut self,
        context: Context,
        sum_id: i64,
        locations: &[Location],
    ) -> Result<()> {
        // Reading the changed rows can show that the value is no longer fit, which takes a second job.
        while let Some(job) = self.begin(context, sum_id, locations)? {
            self.finish(job.run(context)?);
        }
        Ok(())
    }
}

impl<T: Derivable> Job<T> {
    /// With the snapshot that the job began in.
    pub fn run(mut self, context: Context) -> Result<Self> {
        self.places.sort_unstable();
        self.value.update(context, self.sum_id, &self.stale_rows, &self.places)?;
        Ok(self)
    }
}

impl Derivable for Codes {
    const PART: u8 = VECTOR;

    fn is_needed(context: Context) -> bool {
        context.needs.codes && context.state.dimensions != 0
    }

    fn is_fit(&self, context: Context) -> bool {
        self.dimensions() == context.state.dimensions && !self.has_outgrown_axis()
    }

    fn empty(context: Context, sum_id: i64, _: Option<&Self>) -> Result<Self> {
        let dimensions = context.state.dimensions;
        Ok(Self::new(dimensions, read_sum(context.connection, sum_id, dimensions)?)?)
    }

    fn update(
        &mut self,
        context: Context,
        sum_id: i64,
        stale: &[u32],
        places: &[(i64, u32)],
    ) -> Result<()> {
        if !stale.is_empty() {
            self.sum = read_sum(context.connection, sum_id, self.dimensions())?;
        }
        stale.iter().for_each(|&row| self.remove(row));
        each_vector(context.connection, places, self.dimensions(), |row, vector| {
            context.stop.check_for(places.len())?;
            Ok(self.set(row, vector)?)
        })?;
        VECTOR_SUMS.check_count(self.count(), self.sum.count)
    }
}

/// Gives `read` the texts at some places. Few rows can still be long work, if they are long.
fn read_texts(
    context: Context,
    places: &[(i64, u32)],
    mut read: impl FnMut(u32, Option<&str>, Option<&str>) -> Result<()>,
) -> Result<()> {
    let mut bytes = 0;
    each_text(context.connection, places, |row, content, metadata| {
        bytes += [content, metadata].into_iter().flatten().map(str::len).sum::<usize>();
        context.stop.check_for(places.len().max(bytes / 1000))?;
        read(row, content, metadata)
    })
}

impl Derivable for WordIndex {
    const PART: u8 = CONTENT;

    fn is_needed(context: Context) -> bool {
        context.needs.words
    }

    fn is_fit(&self, _: Context) -> bool {
        true
    }

    fn empty(_: Context, _: i64, _: Option<&Self>) -> Result<Self> {
        Ok(Self::default())
    }

    fn update(
        &mut self,
        context: Context,
        _: i64,
        stale: &[u32],
        places: &[(i64, u32)],
    ) -> Result<()> {
        stale.iter().try_for_each(|&row| self.remove(row))?;
        let mut writer = self.writer();
        read_texts(context, places, |row, content, _| {
            Ok(writer.insert(row, content.unwrap_or_default())?)
        })
    }
}

impl Derivable for MetadataColumns {
    const PART: u8 = METADATA;

    fn is_needed(context: Context) -> bool {
        context.needs.metadata_keys.is_some()
    }

    fn is_fit(&self, context: Context) -> bool {
        !self.is_worn() && context.needs.metadata_keys.iter().flatten().all(|key| self.has_key(key))
    }

    fn empty(context: Context, _: i64, old: Option<&Self>) -> Result<Self> {
        let kept = old
            .filter(|old| old.keys().len() < MOST_METADATA_KEYS)
            .into_iter()
            .flat_map(Self::keys);
        Ok(Self::new(context.needs.metadata_keys.iter().flatten().copied().chain(kept)))
    }

    fn update(
        &mut self,
        context: Context,
        _: i64,
        stale: &[u32],
        places: &[(i64, u32)],
    ) -> Result<()> {
        stale.iter().for_each(|&row| self.remove(row));
        read_texts(context, places, |row, _, metadata| {
            Ok(self.insert(row, metadata.unwrap_or_default())?)
        })
    }
}
