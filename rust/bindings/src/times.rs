//! The one gateway for timestamps: every accepted form becomes microseconds in UTC.

use dwindle_core::column::Column;
use dwindle_core::input::InputError;
use dwindle_core::time::{
    self, CALENDAR, Instants, MICROS_PER_DAY, NO_TIME, OFF_CALENDAR, Parsed, Scale, Ticks, Unit,
};
use numpy::{PyArray1, PyArrayDyn};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyList, PyString};

use crate::arrays::{Numbers, empty, number, write_to};
use crate::cells::{Cell, static_name};
use crate::hooks::{Result, hooks, refuse_value};
use crate::runtime::detached_if_large;
use crate::zone::Zone;

/// Reads the timestamps of one call, and remembers whether any lacked a zone.
#[pyclass(module = "dwindle._native")]
pub struct TimeReader {
    unit: Option<Unit>,
    zone: Option<Zone>,
    /// The first argument that held a time of day with no zone.
    #[pyo3(get)]
    naive: Option<&'static str>,
}

/// A timestamp's meaning, or what is wrong with it.
type Reading<T> = std::result::Result<T, &'static str>;

fn meaning(cell: &Bound<PyAny>) -> PyResult<Reading<Parsed>> {
    const NOT_A_TIME: &str = "is not a timestamp; give a datetime, ISO 8601 text or Unix time";
    const TOO_COARSE: &str = "is a float32 or float16, whose timestamps are 128 s or more apart; \
        keep times as int64, float64 or datetime64";
    if let Ok(text) = cell.cast_exact::<PyString>() {
        return Ok(text.to_str().map_or(Err(NOT_A_TIME), time::parse));
    }
    Ok(match Cell::of(cell.clone())? {
        Cell::Null => Ok(Parsed::Blank),
        Cell::Text(text) => text.to_str().map_or(Err(NOT_A_TIME), time::parse),
        Cell::Real(_) if number(cell).is_none() && is_narrow_float(cell) => Err(TOO_COARSE),
        Cell::Real(ticks) => Ok(Parsed::Number(Ticks::Real(ticks))),
        Cell::Whole(flag) if flag.is_instance_of::<PyBool>() => Err(NOT_A_TIME),
        Cell::Whole(ticks) => match ticks.extract() {
            Ok(ticks) => Ok(Parsed::Number(Ticks::Whole(ticks))),
            Err(_) => {
                number(&ticks).map(|ticks| Parsed::Number(Ticks::Real(ticks))).ok_or(OFF_CALENDAR)
            }
        },
        Cell::Other(value) => date_or_time(&value)?.ok_or(NOT_A_TIME),
    })
}

/// A `datetime` of any library, or what `dwindle._cells.wall_micros` reads.
fn date_or_time(value: &Bound<PyAny>) -> PyResult<Option<Parsed>> {
    let (py, hooks) = (value.py(), hooks(value.py())?);
    let datetime = hooks.datetime.bind(py);
    if !value.is_instance(datetime)? {
        let wall = hooks.wall_micros.bind(py).call1((value,))?.extract::<Option<i64>>()?;
        return Ok(wall.map(|wall| Parsed::Local { wall, timed: false }));
    }
    let aware = !value.getattr(intern!(py, "tzinfo"))?.is_none()
        && !value.call_method0(intern!(py, "utcoffset"))?.is_none();
    let epoch = if aware { &hooks.epoch } else { &hooks.wall_epoch };
    // A subclass's own subtraction may be slow, or overflow.
    let since = match value.get_type().is(datetime) {
        true => value.sub(epoch)?,
        false => datetime.call_method1(intern!(py, "__sub__"), (value, epoch))?,
    };
    let part = |name| since.getattr(name)?.extract::<i64>();
    let micros = part(intern!(py, "days"))? * MICROS_PER_DAY
        + part(intern!(py, "seconds"))? * 1_000_000
        + part(intern!(py, "microseconds"))?;
    Ok(Some(if aware {
        Parsed::Instant(micros)
    } else {
        Parsed::Local { wall: micros, timed: true }
    }))
}

fn is_narrow_float(value: &Bound<PyAny>) -> bool {
    let dtype = value.getattr("dtype").or_else(|_| value.getattr("type"));
    dtype.is_ok_and(|dtype| {
        ["float32", "float16", "float", "halffloat"].contains(&dtype.to_string().as_str())
    })
}

impl TimeReader {
    fn offset_at(&mut self, py: Python<'_>, wall: i64) -> PyResult<i64> {
        self.zone.as_mut().map_or(Ok(0), |zone| zone.offset_at(py, wall))
    }

    fn resolve(
        &mut self,
        py: Python<'_>,
        name: &'static str,
        parsed: Parsed,
        scale: &mut Option<Scale>,
    ) -> PyResult<Reading<i64>> {
        let at = match parsed {
            Parsed::Blank => return Ok(Ok(NO_TIME)),
            Parsed::Number(ticks) => {
                return Ok(scale.get_or_insert_with(|| Scale::guess(ticks)).read(ticks));
            }
            Parsed::Instant(at) => at,
            Parsed::Local { wall, .. } if !CALENDAR.contains(&wall) => wall,
            Parsed::Local { wall, timed } => {
                if timed && self.zone.is_none() {
                    self.naive.get_or_insert(name);
                }
                wall - self.offset_at(py, wall)?
            }
        };
        Ok(if CALENDAR.contains(&at) { Ok(at) } else { Err(OFF_CALENDAR) })
    }

    fn read_cell(
        &mut self,
        name: &'static str,
        row: Option<usize>,
        cell: &Bound<PyAny>,
        scale: &mut Option<Scale>,
    ) -> Result<i64> {
        let reading = match meaning(cell)? {
            Ok(parsed) => self.resolve(cell.py(), name, parsed, scale)?,
            Err(problem) => Err(problem),
        };
        reading.map_err(|problem| refuse_value(name, row, cell, problem))
    }
}

#[pymethods]
impl TimeReader {
    #[new]
    fn new(unit: Option<&str>, zone: Option<&Bound<PyAny>>) -> Self {
        Self { unit: unit.and_then(Unit::named), zone: zone.map(Zone::new), naive: None }
    }

    /// One timestamp, which must not be null. `now` is never read in the reader's unit.
    fn instant(&mut self, value: &Bound<PyAny>, name: &str) -> Result<i64> {
        let name = static_name(name);
        let mut scale = self.unit.filter(|_| name != "now").map(Scale::of);
        match self.read_cell(name, None, value, &mut scale)? {
            NO_TIME => Err(time::missing(name, None).into()),
            at => Ok(at),
        }
    }

    /// A list of timestamps in any forms.
    fn cells(&mut self, cells: &Bound<PyList>, name: &str) -> Result<TimeColumn> {
        let (name, mut scale) = (static_name(name), self.unit.map(Scale::of));
        let mut micros = Vec::with_capacity(cells.len());
        for (row, cell) in cells.iter().enumerate() {
            micros.push(self.read_cell(name, Some(row), &cell, &mut scale)?);
        }
        Ok(TimeColumn::of_micros(cells.py(), name, micros))
    }

    /// Float64 Unix times, with NaN for those missing.
    fn reals(&self, ticks: &Bound<PyAny>, name: &str) -> Result<TimeColumn> {
        let (py, name) = (ticks.py(), static_name(name));
        let numbers = Numbers::prepared(name, ticks)?;
        let (column, len, mut scale) = (numbers.column(), numbers.len(), self.unit.map(Scale::of));
        let read = move |row| match column.get::<f64>(row) {
            ticks if ticks.is_nan() => Ok(NO_TIME),
            ticks => (scale
                .get_or_insert_with(|| Scale::guess(Ticks::Real(ticks)))
                .read(Ticks::Real(ticks)))
            .map_err(|problem| InputError::new(name, Some(row), format!("({ticks:?}) {problem}"))),
        };
        let micros = detached_if_large(py, len, || {
            (0..len).map(read).collect::<std::result::Result<_, _>>()
        })?;
        Ok(TimeColumn::of_micros(py, name, micros))
    }

    /// Int64 ticks, read in place: in a typed column's `unit`, or else as Unix time.
    /// With `wall`, they are on the clocks of the reader's zone.
    fn integers(
        &mut self,
        ticks: &Bound<PyAny>,
        name: &str,
        unit: Option<&str>,
        wall: bool,
    ) -> Result<TimeColumn> {
        let (py, name) = (ticks.py(), static_name(name));
        let numbers = Numbers::prepared(name, ticks)?;
        let (column, len) = (numbers.column(), numbers.len());
        let scale = unit.and_then(Unit::named).or(self.unit).map(Scale::of).unwrap_or_else(|| {
            let first = (0..len).map(|row| column.get(row)).find(|&ticks| ticks != NO_TIME);
            Scale::guess(Ticks::Whole(first.unwrap_or(0)))
        });
        if !wall || self.zone.is_none() {
            return Ok(TimeColumn { name, ticks: ticks.clone().unbind(), scale });
        }
        let walls = Instants { name, ticks: column, scale };
        let mut micros = Vec::with_capacity(len);
        for row in 0..len {
            let wall = walls.get(row)?;
            micros.push(if wall == NO_TIME { wall } else { wall - self.offset_at(py, wall)? });
        }
        Ok(TimeColumn::of_micros(py, name, micros))
    }

    /// Days from one instant to a later one, in float64.
    #[staticmethod]
    fn days_between(then: i64, now: i64) -> f64 {
        time::age_days(now, then)
    }
}

/// Whole ticks and how to read them.
#[pyclass(frozen, module = "dwindle._native")]
pub struct TimeColumn {
    name: &'static str,
    ticks: Py<PyAny>,
    scale: Scale,
}

impl TimeColumn {
    fn of_micros(py: Python<'_>, name: &'static str, micros: Vec<i64>) -> Self {
        Self {
            name,
            ticks: PyArray1::from_vec(py, micros).into_any().unbind(),
            scale: Scale::MICROS,
        }
    }

    pub fn borrow<'py>(&self, py: Python<'py>) -> Result<Times<'py>> {
        Ok(Times {
            name: self.name,
            ticks: Numbers::prepared(self.name, self.ticks.bind(py))?,
            scale: self.scale,
        })
    }
}

#[pymethods]
impl TimeColumn {
    /// Which rows are missing.
    fn nulls<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyArray1<bool>>> {
        let ticks = self.borrow(py)?.ticks;
        let nulls = match ticks.column() {
            Column::I64(ticks) => ticks.iter().map(|&at| at == NO_TIME).collect(),
            chunks => (0..ticks.len()).map(|row| chunks.get::<i64>(row) == NO_TIME).collect(),
        };
        Ok(PyArray1::from_vec(py, nulls))
    }

    /// Each row's age in days, as float32.
    fn ages<'py>(&self, py: Python<'py>, now: i64) -> Result<Bound<'py, PyArrayDyn<f32>>> {
        let times = self.borrow(py)?;
        let (instants, out) = (times.instants(), empty(py, &[times.ticks.len()])?);
        write_to(&out, |out| detached_if_large(py, out.len(), || instants.ages(now, out)))??;
        Ok(out)
    }
}

/// A [`TimeColumn`] while it is borrowed.
pub struct Times<'py> {
    name: &'static str,
    pub ticks: Numbers<'py>,
    scale: Scale,
}

impl Times<'_> {
    pub fn instants(&self) -> Instants<'_> {
        Instants { name: self.name, ticks: self.ticks.column(), scale: self.scale }
    }
}
