//! The one gateway from a kernel method's arguments to the core and back.

use std::sync::OnceLock;

use dwindle_core::{Clamped, Formula, Rankable, WHERE};
use numpy::PyArrayDyn;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyTuple};

use super::arguments::{Arg, Arguments, Numbers, Object};
use crate::error::{Result, invalid, invalid_value};
use crate::imports;
use crate::input::numpy::{array_of, empty, extent, filled, load_api, write_to};
use crate::runtime::{detached_if_large, whole_number};

/// A kernel method: a `float` for numbers, else a float32 array.
#[inline]
pub fn floats<'py, const N: usize>(
    py: Python<'py>,
    formula: impl Formula<N>,
    args: [Arg<'_, 'py>; N],
    out: Option<&Object<'py>>,
) -> Result<Object<'py>> {
    if out.is_some() || args.iter().any(|arg| matches!(arg, Arg::Other(_))) {
        return floats_from_objects(py, formula, &args, out);
    }
    let values = args.map(|arg| if let Arg::Number(value) = arg { value } else { f64::NAN });
    Ok(PyFloat::new(py, formula.scalar(values)?).into_any())
}

#[inline(never)]
fn floats_from_objects<'py, const N: usize, F: Formula<N>>(
    py: Python<'py>,
    formula: F,
    args: &[Arg<'_, 'py>; N],
    out: Option<&Object<'py>>,
) -> Result<Object<'py>> {
    load_api(py)?;
    let mut arguments = Arguments::zeros();
    arguments.read(&F::INPUTS, args, out)?;
    if let Some(out) =
        out.and_then(|out| out.cast::<PyArrayDyn<f32>>().ok()).filter(|out| out.is_c_contiguous())
        && arguments.0.iter().any(|numbers| numbers.overlaps(&extent(out)))
    {
        return Err(invalid("out", "overlaps an input; give a separate array"));
    }
    arguments.broadcast(py, &F::INPUTS)?;
    let kernel = arguments.kernel(formula);
    let out = match (out, arguments.shape()) {
        (Some(out), shape) => check_out(out, shape)?,
        (None, []) => {
            let values = arguments.0.each_ref().map(|numbers| {
                if let Numbers::Constant(value) = *numbers { value } else { f64::NAN }
            });
            return Ok(PyFloat::new(py, formula.scalar(values)?).into_any());
        }
        (None, shape) => empty(py, shape)?,
    };
    // SAFETY: `out` is new, or was found above to overlap none of the kernel's inputs.
    #[expect(unsafe_code)]
    unsafe { write_to(&out, |out| detached_if_large(py, kernel.len, || kernel.fill(out))) }??;
    Ok(out.into_any())
}

fn check_out<'py>(out: &Object<'py>, shape: &[usize]) -> Result<Bound<'py, PyArrayDyn<f32>>> {
    // A subclass, such as a memory map, will do unless it has a mask to keep in step.
    let unmasked = || {
        out.is_exact_instance_of::<numpy::PyUntypedArray>() || !out.hasattr("mask").unwrap_or(true)
    };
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
            Err(invalid_value("out", out, &problem))
        }
    }
}

pub enum Codes<'py> {
    One(u8),
    Many(Bound<'py, PyArrayDyn<u8>>),
}

/// A method that makes a decision. Single numbers use the arrays' arithmetic, so the two agree.
pub fn codes<'py, const N: usize, F: Formula<N>>(
    py: Python<'py>,
    formula: F,
    args: [Arg<'_, 'py>; N],
) -> Result<Codes<'py>> {
    let mut arguments = Arguments::zeros();
    arguments.read(&F::INPUTS, &args, None)?;
    arguments.broadcast(py, &F::INPUTS)?;
    let kernel = arguments.kernel(formula);
    if arguments.shape().is_empty() {
        let mut code = [0];
        kernel.fill_codes(&mut code)?;
        return Ok(Codes::One(code[0]));
    }
    let fill = |out: &mut [u8]| Ok(detached_if_large(py, kernel.len, || kernel.fill_codes(out))?);
    Ok(Codes::Many(filled(py, arguments.shape(), fill)?))
}

/// A `top_k` method.
pub fn top_k<'py, const N: usize, F: Rankable<N>>(
    formula: Clamped<F>,
    args: [Arg<'_, 'py>; N],
    k: &Object<'py>,
    keep: Option<&Object<'py>>,
) -> Result<Object<'py>> {
    let py = k.py();
    let k = whole_number("k", k, 0)?;
    let mut arguments = Arguments::zeros();
    arguments.read(&F::INPUTS, &args, None)?;
    let Some(&len) = arguments.shape().first() else {
        return Err(invalid(
            F::INPUTS[0].name,
            "and the other inputs are single numbers; give at least one 1-D column to rank",
        ));
    };
    for (input, numbers) in F::INPUTS.iter().zip(&arguments.0) {
        numbers.expect_rows(input.name, len)?;
    }
    let mut flags = Numbers::ZERO;
    if let Some(keep) = keep {
        flags.read(&WHERE, Arg::Other(keep.as_borrowed()), None)?;
        flags.expect_rows(WHERE.name, len)?;
    }

    let kernel = arguments.kernel(formula);
    let keep = keep.map(|_| flags.column());
    let winners = detached_if_large(py, len, || kernel.top_k(k, keep.as_ref()))?;
    let indices = array_of(py, winners.iter().map(|winner| winner.position() as i64))?;
    let scores = array_of(py, winners.iter().map(|winner| kernel.score_of(winner)))?;
    Ok(imports::RANKING.call(py, (indices, scores))?)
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
            .map_err(|_| invalid("config", "is frozen; make a new one with dataclasses.replace"))
    }

    #[inline]
    pub fn get(&self) -> Result<&T> {
        self.0
            .get()
            .ok_or_else(|| invalid("config", "was never initialised; call its __post_init__"))
    }
}
