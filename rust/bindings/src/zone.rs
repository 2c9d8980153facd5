//! UTC offsets by Python's own zone rules, so that any `tzinfo` works and clock changes read as
//! they do in Python. All times and offsets are in microseconds.

use std::collections::HashMap;

use dwindle_core::time::MICROS_PER_DAY;
use pyo3::prelude::*;

pub enum Zone {
    Fixed(i64),
    /// A function from a wall-clock time to its offset, and what it has said of each local day.
    Changing(Py<PyAny>, HashMap<i64, Day>),
}

#[derive(Clone, Copy)]
pub enum Day {
    /// Learning a whole day takes two calls, which one timestamp is not worth.
    SeenOnce,
    Steady(i64),
    ClocksChange,
}

impl Zone {
    pub fn new(zone: &Bound<PyAny>) -> Self {
        match zone.is_callable() {
            true => Self::Changing(zone.clone().unbind(), HashMap::new()),
            false => Self::Fixed(zone.extract().unwrap_or(0)),
        }
    }

    pub fn offset_at(&mut self, py: Python<'_>, wall: i64) -> PyResult<i64> {
        let (function, days) = match self {
            Self::Fixed(offset) => return Ok(*offset),
            Self::Changing(function, days) => (function.bind(py), days),
        };
        let ask = |wall: i64| function.call1((wall,))?.extract::<i64>();
        let day = wall.div_euclid(MICROS_PER_DAY);
        let learnt = match days.get(&day) {
            Some(&Day::Steady(offset)) => return Ok(offset),
            Some(Day::ClocksChange) => return ask(wall),
            None => Day::SeenOnce,
            Some(Day::SeenOnce) => {
                let (first, last) =
                    (ask(day * MICROS_PER_DAY)?, ask((day + 1) * MICROS_PER_DAY - 1)?);
                if first == last { Day::Steady(first) } else { Day::ClocksChange }
            }
        };
        days.insert(day, learnt);
        ask(wall)
    }
}
