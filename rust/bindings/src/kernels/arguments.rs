//! The arguments of a kernel method, read and brought to one shape.

use std::array;
use std::convert::Infallible;
use std::ops::Range;

use dwindle_core::{Column, Input, Kernel, Rule, WHERE};
use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyTuple};

use crate::error::{Result, invalid, wrong_length};
use crate::imports;
use crate::input::cells::number;
use crate::input::column::{Given, PyColumn, overlap};
use crate::input::numpy::{Array, load_api};

pub type Object<'py> = Bound<'py, PyAny>;

/// An argument as it arrives. Plain numbers never touch NumPy.
#[derive(Clone, Copy)]
pub enum Arg<'a, 'py> {
    Number(f64),
    Other(Borrowed<'a, 'py, PyAny>),
}

impl Arg<'_, '_> {
    pub const ZERO: Self = Self::Number(0.0);
}

impl<'a, 'py> FromPyObject<'a, 'py> for Arg<'a, 'py> {
    type Error = Infallible;

    #[inline]
    fn extract(value: Borrowed<'a, 'py, PyAny>) -> std::result::Result<Self, Infallible> {
        Ok(number(&value).map_or(Self::Other(value), Self::Number))
    }
}

/// An argument that has been read. `dwindle._inputs.arguments` converts any other object to one.
pub enum Numbers<'py> {
    Constant(f64),
    Array(Array, Python<'py>),
    Column(Bound<'py, PyColumn>),
}

impl<'py> Numbers<'py> {
    pub const ZERO: Self = Self::Constant(0.0);

    /// Reads an argument into this place. A call on a hundred rows is mostly such work, and would
    /// stall each time that a value it had just written was moved.
    #[inline(always)]
    pub fn read(
        &mut self,
        input: &Input,
        arg: Arg<'_, 'py>,
        out: Option<&Object<'py>>,
    ) -> Result<()> {
        let value = match arg {
            Arg::Number(value) => {
                *self = Self::Constant(value);
                return Ok(());
            }
            Arg::Other(value) => value,
        };
        load_api(value.py())?;
        // Positions given as `where` must not pass for flags, so Python looks at its dtype.
        if let Ok(array) = value.cast_exact::<PyUntypedArray>()
            && array.ndim() > 0
            && (input.name != WHERE.name || array.dtype().kind() == b'b')
            && let Some(array) = Array::borrow_plain(&array)
        {
            *self = Self::Array(array, value.py());
        } else {
            *self = Self::read_in_python(input, value, out)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn read_in_python(
        input: &Input,
        value: Borrowed<'_, 'py, PyAny>,
        out: Option<&Object<'py>>,
    ) -> Result<Self> {
        let form = (value, input.name, input.in_days, input.rule == Rule::Source, out);
        let read = imports::READ_ARGUMENT.call(value.py(), form)?;
        // A `Fault` holds an error and the numbers before it, which may have an earlier error.
        if read.is_instance_of::<PyTuple>() {
            let before = Given::of(&read.getattr("before")?)?;
            input.require_column(&before.column(), before.len)?;
            return Err(PyErr::from_value(read.getattr("error")?).into());
        }
        Self::prepared(read)
    }

    fn prepared(value: Object<'py>) -> Result<Self> {
        match number(&value) {
            Some(value) => Ok(Self::Constant(value)),
            None => Ok(Self::Column(value.cast_into().map_err(PyErr::from)?)),
        }
    }

    /// The argument's shape, which is empty for a constant.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Constant(_) => &[],
            Self::Array(array, py) => array.owner.bind(*py).shape(),
            Self::Column(column) => &column.get().shape,
        }
    }

    #[inline(always)]
    pub fn column(&self) -> Column<'_> {
        match self {
            Self::Constant(value) => Column::Constant(*value),
            Self::Array(array, _) => array.column(),
            Self::Column(column) => column.get().given.days(),
        }
    }

    /// Checks that this is a constant or a column of `len` rows.
    pub fn expect_rows(&self, name: &'static str, len: usize) -> Result<()> {
        match *self.shape() {
            [] => Ok(()),
            [rows] if rows == len => Ok(()),
            [rows] => Err(wrong_length(name, rows, len)),
            ref shape => Err(invalid(name, format!("has shape {shape:?}; give a 1-D column"))),
        }
    }

    pub fn overlaps(&self, other: &Range<usize>) -> bool {
        match self {
            Self::Constant(_) => false,
            Self::Array(array, _) => overlap(&array.extent(), other),
            Self::Column(column) => column.get().given.overlaps(other),
        }
    }

    fn to_object(&self, py: Python<'py>) -> Object<'py> {
        match self {
            Self::Constant(value) => PyFloat::new(py, *value).into_any(),
            Self::Array(array, _) => array.owner.bind(py).clone().into_any(),
            Self::Column(column) => column.clone().into_any(),
        }
    }
}

pub struct Arguments<'py, const N: usize>(pub [Numbers<'py>; N]);

impl<'py, const N: usize> Arguments<'py, N> {
    #[inline(always)]
    pub fn zeros() -> Self {
        Self([const { Numbers::ZERO }; N])
    }

    #[inline(always)]
    pub fn read(
        &mut self,
        inputs: &[Input; N],
        args: &[Arg<'_, 'py>; N],
        out: Option<&Object<'py>>,
    ) -> Result<()> {
        for ((numbers, input), &arg) in self.0.iter_mut().zip(inputs).zip(args) {
            numbers.read(input, arg, out)?;
        }
        Ok(())
    }

    /// The shape of the first array; empty if all are numbers.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.0.iter().map(Numbers::shape).find(|shape| !shape.is_empty()).unwrap_or_default()
    }

    /// Brings the arrays to one shape, by NumPy's rules.
    #[inline(always)]
    pub fn broadcast(&mut self, py: Python<'py>, inputs: &[Input; N]) -> Result<()> {
        let shape = self.shape();
        if self
            .0
            .iter()
            .all(|numbers| numbers.shape().is_empty() || numbers.shape().iter().eq(shape))
        {
            return Ok(());
        }
        stretch(py, inputs, &mut self.0)
    }

    #[inline(always)]
    pub fn kernel<F>(&self, formula: F) -> Kernel<'_, N, F> {
        let columns = array::from_fn(
            #[inline(always)]
            |place| self.0[place].column(),
        );
        Kernel { formula, columns, len: self.shape().iter().product() }
    }
}

#[cold]
fn stretch<'py>(py: Python<'py>, inputs: &[Input], arguments: &mut [Numbers<'py>]) -> Result<()> {
    // Values are checked first, while a row still means a position in the caller's own argument.
    for (input, numbers) in inputs.iter().zip(&*arguments) {
        input.require_column(&numbers.column(), numbers.shape().iter().product())?;
    }
    let names = Vec::from_iter(inputs.iter().map(|input| input.name));
    let given = Vec::from_iter(arguments.iter().map(|numbers| numbers.to_object(py)));
    let stretched = imports::BROADCAST.call(py, (names, given))?;
    for (place, numbers) in arguments.iter_mut().enumerate() {
        *numbers = Numbers::prepared(stretched.get_item(place)?)?;
    }
    Ok(())
}
