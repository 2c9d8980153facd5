//! The one gateway from a kernel method's arguments to the core and back.

use std::array;
use std::convert::Infallible;
use std::sync::OnceLock;

use dwindle_core::formula::{Clamped, Formula, Rankable};
use dwindle_core::input::{Input, Rule};
use dwindle_core::kernel::{Kernel, WHERE};
use numpy::prelude::*;
use numpy::{PyArray1, PyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyTuple};

use crate::arrays::{Numbers, empty, number, write_to};
use crate::hooks::{Result, hooks, refuse, refuse_value};
use crate::runtime::{detached_if_large, whole_number};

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

fn read<'py>(input: &Input, arg: Arg<'_, 'py>, out: Option<&Object<'py>>) -> Result<Numbers<'py>> {
    let value = match arg {
        Arg::Number(value) => return Ok(Numbers::Constant(value)),
        Arg::Other(value) => value,
    };
    match Numbers::as_given(&value) {
        // Positions given as `where` must not pass for flags, so Python looks at its dtype.
        Some(numbers) if !numbers.shape().is_empty() && input.name != WHERE.name => Ok(numbers),
        _ => {
            let py = value.py();
            let form = (value, input.name, input.in_days, input.rule == Rule::Source, out);
            Numbers::prepared(input.name, &hooks(py)?.read_argument.bind(py).call1(form)?)
        }
    }
}

/// A formula's arguments, read.
struct Arguments<'py, const N: usize>([Numbers<'py>; N]);

impl<'py, const N: usize> Arguments<'py, N> {
    fn read(
        inputs: &[Input; N],
        args: [Arg<'_, 'py>; N],
        out: Option<&Object<'py>>,
    ) -> Result<Self> {
        let mut numbers = array::from_fn(|_| Numbers::Constant(0.0));
        for ((numbers, input), arg) in numbers.iter_mut().zip(inputs).zip(args) {
            *numbers = read(input, arg, out)?;
        }
        Ok(Self(numbers))
    }

    /// The shape of the first array; empty if all are numbers.
    fn shape(&self) -> &[usize] {
        self.0.iter().map(Numbers::shape).find(|shape| !shape.is_empty()).unwrap_or_default()
    }

    /// Brings the arrays to one shape, by NumPy's rules.
    fn broadcast(mut self, py: Python<'py>, inputs: &[Input; N]) -> Result<Self> {
        if self
            .0
            .iter()
            .all(|numbers| numbers.shape().is_empty() || numbers.shape() == self.shape())
        {
            return Ok(self);
        }
        // Now, while a row still means a position in the caller's own argument.
        for (input, numbers) in inputs.iter().zip(&self.0) {
            input.check_column(&numbers.column(), numbers.len())?;
        }
        let given =
            self.0.iter().map(|numbers| numbers.to_object(py)).collect::<PyResult<Vec<_>>>()?;
        let stretched =
            hooks(py)?.broadcast.bind(py).call1((inputs.map(|input| input.name), given))?;
        for (i, input) in inputs.iter().enumerate() {
            self.0[i] = Numbers::prepared(input.name, &stretched.get_item(i)?)?;
        }
        Ok(self)
    }

    fn kernel<F>(&self, formula: F) -> Kernel<'_, N, F> {
        Kernel {
            formula,
            columns: self.0.each_ref().map(Numbers::column),
            len: self.shape().iter().product(),
        }
    }
}

/// A kernel method: a `float` for numbers, else a float32 array.
#[inline]
pub fn floats<'py, const N: usize>(
    py: Python<'py>,
    formula: impl Formula<N>,
    args: [Arg<'_, 'py>; N],
    out: Option<&Object<'py>>,
) -> Result<Object<'py>> {
    if out.is_some() || args.iter().any(|arg| matches!(arg, Arg::Other(_))) {
        return floats_from_objects(py, formula, args, out);
    }
    let values = args.map(|arg| if let Arg::Number(value) = arg { value } else { f64::NAN });
    Ok(PyFloat::new(py, formula.scalar(values)?).into_any())
}

#[inline(never)]
fn floats_from_objects<'py, const N: usize, F: Formula<N>>(
    py: Python<'py>,
    formula: F,
    args: [Arg<'_, 'py>; N],
    out: Option<&Object<'py>>,
) -> Result<Object<'py>> {
    let given = Arguments::read(&F::INPUTS, args, out)?;
    let overlaps = |out: &Object| {
        out.cast().is_ok_and(|out| given.0.iter().any(|numbers| numbers.overlaps(out)))
    };
    if out.is_some_and(overlaps) {
        return Err(refuse("out", "overlaps an input; give a separate array"));
    }
    let arguments = given.broadcast(py, &F::INPUTS)?;
    let kernel = arguments.kernel(formula);
    let out = match (out, arguments.shape()) {
        (Some(out), shape) => check_out(out, shape)?,
        (None, []) => {
            let values = kernel.columns.map(|column| column.get(0));
            return Ok(PyFloat::new(py, formula.scalar(values)?).into_any());
        }
        (None, shape) => empty(py, shape)?,
    };
    write_to(&out, |out| detached_if_large(py, kernel.len, || kernel.fill(out)))??;
    Ok(out.into_any())
}

fn check_out<'py>(out: &Object<'py>, shape: &[usize]) -> Result<Bound<'py, PyArrayDyn<f32>>> {
    // A subclass, such as a memory map, will do unless it has a mask to keep in step.
    let unmasked =
        || out.is_exact_instance_of::<PyArrayDyn<f32>>() || !out.hasattr("mask").unwrap_or(true);
    match out.cast::<PyArrayDyn<f32>>() {
        Ok(array)
            if array.shape() == shape
                && array.is_c_contiguous()
                && array.is_aligned()
                && unmasked() =>
        {
            Ok(array.clone())
        }
        _ => {
            let shape = PyTuple::new(out.py(), shape)?;
            let problem = format!(
                "must be an aligned, C-contiguous, native float32 array of shape {shape}; make one with numpy.empty"
            );
            Err(refuse_value("out", None, out, &problem))
        }
    }
}

pub enum Codes<'py> {
    One(u8),
    Many(Bound<'py, PyArrayDyn<u8>>),
}

/// A decision. Numbers take the arrays' arithmetic, so the two never disagree.
pub fn codes<'py, const N: usize, F: Formula<N>>(
    py: Python<'py>,
    formula: F,
    args: [Arg<'_, 'py>; N],
) -> Result<Codes<'py>> {
    let arguments = Arguments::read(&F::INPUTS, args, None)?.broadcast(py, &F::INPUTS)?;
    let kernel = arguments.kernel(formula);
    if arguments.shape().is_empty() {
        let mut code = [0];
        kernel.fill_codes(&mut code)?;
        return Ok(Codes::One(code[0]));
    }
    let out = empty(py, arguments.shape())?;
    write_to(&out, |out| detached_if_large(py, kernel.len, || kernel.fill_codes(out)))??;
    Ok(Codes::Many(out))
}

/// A `top_k` method.
pub fn top_k<'py, const N: usize, F: Rankable<N>>(
    formula: Clamped<F>,
    args: [Arg<'_, 'py>; N],
    k: &Object<'py>,
    keep: Option<&Object<'py>>,
) -> Result<Object<'py>> {
    let (py, k) = (k.py(), whole_number("k", k, 0)?);
    let arguments = Arguments::read(&F::INPUTS, args, None)?;
    let Some(&len) = arguments.shape().first() else {
        return Err(refuse(
            F::INPUTS[0].name,
            "and the other inputs are single numbers; give at least one 1-D column to rank",
        ));
    };
    for (input, numbers) in F::INPUTS.iter().zip(&arguments.0) {
        numbers.expect_rows(input.name, len)?;
    }
    let keep = keep.map(|keep| read(&WHERE, Arg::Other(keep.as_borrowed()), None)).transpose()?;
    keep.iter().try_for_each(|keep| keep.expect_rows(WHERE.name, len))?;

    let (kernel, keep) = (arguments.kernel(formula), keep.as_ref().map(Numbers::column));
    let winners = detached_if_large(py, len, || kernel.top_k(k, keep.as_ref()))?;
    let (indices, scores): (Vec<i64>, Vec<f32>) =
        winners.into_iter().map(|(row, score)| (row as i64, score)).unzip();
    Ok(hooks(py)?
        .ranking
        .bind(py)
        .call1((PyArray1::from_slice(py, &indices), PyArray1::from_slice(py, &scores)))?)
}

/// The settings behind a config's native methods, which its `__post_init__` provides.
pub struct Settings<T>(OnceLock<T>);

impl<T> Settings<T> {
    pub const fn unset() -> Self {
        Self(OnceLock::new())
    }

    pub fn set(&self, settings: T) -> Result<()> {
        self.0
            .set(settings)
            .map_err(|_| refuse("config", "is frozen; make a new one with dataclasses.replace"))
    }

    #[inline]
    pub fn get(&self) -> Result<&T> {
        self.0
            .get()
            .ok_or_else(|| refuse("config", "was never initialised; call its __post_init__"))
    }
}
