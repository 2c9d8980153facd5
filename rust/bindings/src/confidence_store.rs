//! The confidence store. Only its bulk calls touch NumPy.

use std::path::PathBuf;

use dwindle_core::{Cell, Column, Error as CoreError, Field, Gate, Kernel, NO_TIME, memory};
use dwindle_store::Error as StoreError;
use dwindle_store::confidence::{ConfidenceStore, NewRecord, Note, Record};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyKeyError, PyMemoryError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use crate::error::{Result, invalid_value, not_unicode};
use crate::input::lists::list_of;
use crate::input::numpy::{array_of, into_array, object_array};
use crate::input::times::{to_datetime, to_datetime64};
use crate::kernels::confidence::ConfidenceKernels;
use crate::runtime::{stoppable, whole_number};
use crate::table::gathered::Gathered;

type Object<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, module = "dwindle._native")]
pub struct Records(ConfidenceStore);

/// Reads an argument that must be a `str` with no lone surrogate.
fn text_argument<'a>(name: &'static str, value: &'a Bound<PyAny>) -> Result<&'a str> {
    let text = value
        .cast::<PyString>()
        .map_err(|_| invalid_value(name, value, "has the wrong type; give a str"))?;
    to_utf8(name, None, text)
}

/// Borrows a string's UTF-8, and checks that there is enough memory to copy it.
fn to_utf8<'a>(
    name: &'static str,
    row: Option<usize>,
    text: &'a Bound<PyString>,
) -> Result<&'a str> {
    match text.to_str() {
        Ok(text) => Ok(memory::spend(256 + text.len()).map(|()| text)?),
        Err(error) if error.is_instance_of::<PyMemoryError>(text.py()) => Err(error.into()),
        Err(_) => Err(not_unicode(name, row).into()),
    }
}

fn optional_text_argument<'a>(
    name: &'static str,
    value: Option<&'a Bound<PyAny>>,
) -> Result<Option<&'a str>> {
    value.map(|value| text_argument(name, value)).transpose()
}

/// Reads a key to look up. No record has a key that is not valid text, so that is a `KeyError`.
fn key_to_find<'a>(key: &'a Bound<PyAny>) -> PyResult<&'a str> {
    key.extract().map_err(|_| PyKeyError::new_err((key.clone().unbind(),)))
}

/// The fields of Python's `Record`, with a nested tuple for its `ConfidenceScore` and codes for the
/// enums.
fn to_tuple(
    py: Python<'_>,
    Record { score, note, confidence, action }: Record,
) -> Result<Bound<'_, PyTuple>> {
    let last_challenged = Some(note.last_challenged).filter(|&at| at != NO_TIME);
    let created_at = to_datetime(py, score.created_at)?;
    let accessed_at = to_datetime(py, score.last_accessed_at)?;
    let confidence_score = (
        confidence,
        score.confirmation_count,
        score.contributor_count,
        last_challenged,
        note.challenge_count,
    );
    let fields = (
        note.key,
        note.content,
        score.source,
        note.ref_url,
        created_at,
        accessed_at,
        note.confirmed,
        confidence_score,
        action,
    );
    Ok(fields.into_pyobject(py)?)
}

/// The distinct names in a row's `contributors`. Its `contributor_count`, if it has one, must agree.
fn contributors_of(py: Python<'_>, records: &Gathered, row: usize) -> Result<Vec<String>> {
    let names: Vec<String> = match records.object(py, Field::Contributors, row) {
        Some(names) => names.extract().map_err(|_| not_unicode("contributors", Some(row)))?,
        None => Vec::new(),
    };
    if let Some(count) = records.number(Field::ContributorCount, row)
        && count != names.len() as f64
    {
        let problem = format!(
            "({count}) is not the number of distinct names in contributors ({}); \
             list a name for each contributor there, or leave contributor_count out",
            names.len()
        );
        return Err(CoreError::input(Field::ContributorCount.name(), Some(row), problem).into());
    }
    Ok(names)
}

fn new_record(py: Python<'_>, records: &Gathered, row: usize, now: i64) -> Result<NewRecord> {
    let text = |field: Field| {
        records.text(py, field, row).map(|text| to_utf8(field.name(), Some(row), text)).transpose()
    };
    // `as` saturates a huge count.
    let count = |field| records.number(field, row).unwrap_or(0.0) as u32;
    let owned = |text: Option<&str>| text.unwrap_or_default().to_owned();
    let challenge_count = count(Field::ChallengeCount);
    let last_challenged = records.instant(Field::LastChallenged, row);
    // The counts do not say whether a confirmation or a challenge came last. A confirmed record can
    // deny reads, so a record that was ever challenged is taken as unconfirmed.
    let seems_confirmed =
        count(Field::ConfirmationCount) > 0 && challenge_count == 0 && last_challenged.is_none();
    let note = Note {
        confirmed: records
            .number(Field::Confirmed, row)
            .map_or(seems_confirmed, |flag| flag == 1.0),
        challenge_count,
        last_challenged: last_challenged.map_or(NO_TIME, |at| at.div_euclid(1_000_000)),
        ..Note::new(
            owned(text(Field::Key)?),
            owned(text(Field::RecordContent)?),
            text(Field::RefUrl)?,
        )
    };
    let contributors = contributors_of(py, records, row)?;
    Ok(NewRecord {
        note,
        source: records.object(py, Field::Source, row).map_or(Ok(0), |code| code.extract())?,
        created_at: records.instant(Field::RecordCreatedAt, row).unwrap_or(now),
        last_accessed_at: records.instant(Field::RecordLastAccessedAt, row).unwrap_or(NO_TIME),
        confirmation_count: count(Field::ConfirmationCount),
        contributors,
    })
}

#[pymethods]
impl Records {
    /// Opens the store at `path`, or a store in memory if there is no path.
    #[new]
    fn new(
        py: Python<'_>,
        path: Option<PathBuf>,
        config: Option<&ConfidenceKernels>,
        default: &ConfidenceKernels,
    ) -> Result<Self> {
        let config = config.map(|config| config.confidence_config()).transpose()?;
        let default = default.confidence_config()?;
        stoppable(py, |stop| ConfidenceStore::open(path.as_deref(), config, default, stop))
            .map(Self)
    }

    #[getter]
    fn path(&self) -> &std::ffi::OsStr {
        self.0.path().as_os_str()
    }

    fn set_config(&self, py: Python<'_>, config: &ConfidenceKernels) -> Result<()> {
        let config = config.confidence_config()?;
        stoppable(py, |stop| self.0.set_config(config, stop))
    }

    fn __len__(&self, py: Python<'_>) -> Result<usize> {
        stoppable(py, |stop| self.0.len(stop))
    }

    fn contains(&self, key: &Bound<PyAny>) -> Result<bool> {
        match key_to_find(key) {
            Ok(text) => stoppable(key.py(), |stop| self.0.contains(text, stop)),
            // This still raises if the store is closed.
            Err(_) => self.__len__(key.py()).map(|_| false),
        }
    }

    fn keys<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyList>> {
        let keys = stoppable(py, |stop| self.0.keys(stop))?;
        list_of(py, keys.iter().map(|key| Ok(PyString::from_bytes(py, key.as_bytes())?)))
    }

    fn add<'py>(
        &self,
        key: &Object<'py>,
        source: u8,
        content: &Object,
        contributor: Option<&Object>,
        ref_url: Option<&Object>,
        now: i64,
    ) -> Result<Bound<'py, PyTuple>> {
        if Cell::Text(text_argument("key", key)?.as_bytes()).is_null() {
            return Err(invalid_value("key", key, "is blank; give some text"));
        }
        let note = Note::new(
            text_argument("key", key)?.into(),
            text_argument("content", content)?.into(),
            optional_text_argument("ref_url", ref_url)?,
        );
        let contributors =
            Vec::from_iter(optional_text_argument("contributor", contributor)?.map(str::to_owned));
        let new = NewRecord {
            note,
            source,
            created_at: now,
            last_accessed_at: NO_TIME,
            confirmation_count: 0,
            contributors,
        };
        to_tuple(key.py(), stoppable(key.py(), |stop| self.0.add(&new, now, stop))?)
    }

    fn add_many(&self, py: Python<'_>, records: &Gathered, now: i64) -> Result<usize> {
        let rows = &records.rows;
        let mut new = memory::with_capacity(rows.len())?;
        for &row in rows {
            new.push(new_record(py, records, row, now)?);
        }
        // Blank lines were left out, so the store numbers the rows differently from the caller.
        let with_callers_row = |error| match error {
            StoreError::Core(error) => error.renumbered(|place| Some(rows[place])).into(),
            error => error,
        };
        stoppable(py, |stop| self.0.add_many(&new, stop).map_err(with_callers_row))?;
        Ok(new.len())
    }

    fn confirm<'py>(
        &self,
        key: &Object<'py>,
        contributor: Option<&Object>,
        now: i64,
    ) -> Result<Bound<'py, PyTuple>> {
        let py = key.py();
        let contributor = optional_text_argument("contributor", contributor)?.unwrap_or_default();
        let key = key_to_find(key)?;
        to_tuple(py, stoppable(py, |stop| self.0.confirm(key, contributor, now, stop))?)
    }

    fn challenge<'py>(&self, key: &Object<'py>, now: i64) -> Result<Bound<'py, PyTuple>> {
        let py = key.py();
        let key = key_to_find(key)?;
        to_tuple(py, stoppable(py, |stop| self.0.challenge(key, now, stop))?)
    }

    fn edit<'py>(
        &self,
        key: &Object<'py>,
        content: Option<&Object>,
        ref_url: Option<&Object>,
        now: i64,
    ) -> Result<Bound<'py, PyTuple>> {
        let content = optional_text_argument("content", content)?;
        let ref_url = optional_text_argument("ref_url", ref_url)?;
        let py = key.py();
        let key = key_to_find(key)?;
        to_tuple(py, stoppable(py, |stop| self.0.edit(key, content, ref_url, now, stop))?)
    }

    fn remove(&self, key: &Object) -> Result<()> {
        let py = key.py();
        let key = key_to_find(key)?;
        stoppable(py, |stop| self.0.remove(key, stop))
    }

    fn read<'py>(
        &self,
        key: &Object<'py>,
        now: i64,
        is_access: bool,
    ) -> Result<Bound<'py, PyTuple>> {
        let py = key.py();
        let key = key_to_find(key)?;
        to_tuple(py, stoppable(py, |stop| self.0.read(key, now, is_access, stop))?)
    }

    fn top<'py>(&self, k: &Object<'py>, now: i64) -> Result<Bound<'py, PyList>> {
        let py = k.py();
        let k = whole_number("k", k, 0)?;
        let best = stoppable(py, |stop| self.0.top(k, now, stop))?;
        let tuples = best.into_iter().map(|record| {
            let Note { key, content, ref_url, .. } = &record.note;
            let text_bytes = key.len() + content.len() + ref_url.as_ref().map_or(0, String::len);
            memory::spend(1000 + text_bytes)?;
            to_tuple(py, record)
        });
        list_of(py, tuples)
    }

    fn to_columns<'py>(&self, py: Python<'py>, now: i64) -> Result<Bound<'py, PyDict>> {
        let all = stoppable(py, |stop| self.0.list(now, stop))?;
        let scores = &all.scores;
        let notes = &all.notes;
        let len = scores.len();
        let confirmed = memory::collect(notes.iter().map(|note| u8::from(note.confirmed)))?;
        let mut actions = memory::zeroed(len)?;
        let inputs = [Column::F32(&all.confidence), Column::U8(&confirmed)];
        Kernel { formula: Gate(all.config), columns: inputs, len }.fill_codes(&mut actions)?;

        let texts = |pick: fn(&Note) -> Option<&String>| {
            let text = |text: &String| PyString::from_bytes(py, text.as_bytes());
            object_array(
                py,
                notes
                    .iter()
                    .map(|note| Ok(pick(note).map(text).transpose()?.into_bound_py_any(py)?)),
            )
        };
        let times = |pick: &dyn Fn(usize) -> i64| -> Result<_> {
            Ok(to_datetime64(py, memory::collect((0..len).map(pick))?)?)
        };
        let counts = |pick: &dyn Fn(usize) -> u32| -> Result<_> {
            Ok(array_of(py, (0..len).map(|row| i64::from(pick(row))))?.into_any())
        };
        let in_micros =
            |seconds: i64| if seconds == NO_TIME { NO_TIME } else { seconds * 1_000_000 };
        let names = all.contributors.iter().map(|names| {
            memory::spend(names.iter().map(|name| 64 + name.len()).sum())?;
            Ok(names.into_bound_py_any(py)?)
        });
        let columns = PyDict::new(py);
        columns.set_item("key", texts(|note| Some(&note.key))?)?;
        columns.set_item("source", array_of(py, scores.iter().map(|score| score.source))?)?;
        columns.set_item("created_at", times(&|row| scores[row].created_at)?)?;
        columns.set_item("last_accessed_at", times(&|row| scores[row].last_accessed_at)?)?;
        columns.set_item("confirmation_count", counts(&|row| scores[row].confirmation_count)?)?;
        columns.set_item("contributor_count", counts(&|row| scores[row].contributor_count)?)?;
        columns.set_item("challenge_count", counts(&|row| notes[row].challenge_count)?)?;
        columns
            .set_item("confirmed", into_array(py, confirmed)?.call_method1("view", ("bool",))?)?;
        columns.set_item("confidence", into_array(py, all.confidence)?)?;
        columns.set_item("action", into_array(py, actions)?)?;
        columns.set_item("content", texts(|note| Some(&note.content))?)?;
        columns.set_item("ref_url", texts(|note| note.ref_url.as_ref())?)?;
        columns.set_item("contributors", object_array(py, names)?)?;
        columns
            .set_item("last_challenged", times(&|row| in_micros(notes[row].last_challenged))?)?;
        Ok(columns)
    }

    /// Writes the accesses that `get` has counted, unless another process is writing just now.
    /// Returns whether it did.
    fn try_to_write_back(&self, py: Python<'_>) -> Result<bool> {
        Ok(py.detach(|| self.0.try_to_write_back())?)
    }

    fn flush(&self, py: Python<'_>) -> Result<()> {
        stoppable(py, |stop| self.0.flush(stop))
    }

    fn close(&self, py: Python<'_>) -> Result<()> {
        stoppable(py, |stop| self.0.close(stop))
    }

    fn backup(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        stoppable(py, |stop| self.0.backup(&path, stop))
    }

    fn restore(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        stoppable(py, |stop| self.0.restore(&path, stop))
    }
}
