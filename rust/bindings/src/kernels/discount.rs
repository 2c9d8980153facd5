//! The kernel methods of `DiscountConfig`.

use dwindle_core::{
    Choice, Column, Discount, Input, Kernel, OptimalDelay, RateFit, Rule, SubjectiveValue,
    ValueRatio, WorthWaiting, copy_numbers, fit_rate, memory::with_capacity,
};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBool, PyDict, PyTuple};

use super::arguments::{Arg, Arguments, Object};
use super::call::{Codes, Settings, codes, floats, top_k};
use crate::error::Result;
use crate::runtime::detached_if_large;

#[pyclass(subclass, frozen, module = "dwindle._native")]
pub struct DiscountKernels(Settings<Discount>);

impl DiscountKernels {
    #[inline]
    pub fn discount(&self) -> Result<Discount> {
        self.0.get().copied()
    }
}

#[pymethods]
impl DiscountKernels {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Self {
        Self(Settings::unset())
    }

    /// Reads the checked fields of the dataclass that inherits from this.
    fn _configure(slf: &Bound<Self>) -> Result<()> {
        let field = |name| slf.getattr(name)?.extract::<f64>();
        slf.get().0.set(Discount {
            time_unit: field("time_unit")?,
            worth_waiting_threshold: field("worth_waiting_threshold")?,
        })
    }

    /// `amount / (1 + rate * delay / time_unit)`.
    ///
    /// Numbers give a float; arrays are broadcast and give a float32 array, in `out` if given.
    ///
    /// >>> DiscountConfig().subjective_value(100, 10, 0.1)
    /// 50.0
    #[pyo3(signature = (amount, delay, rate, *, out=None))]
    fn subjective_value<'py>(
        &self,
        py: Python<'py>,
        amount: Arg<'_, 'py>,
        delay: Arg<'_, 'py>,
        rate: Arg<'_, 'py>,
        out: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        floats(py, SubjectiveValue(self.discount()?), [amount, delay, rate], out)
    }

    /// The share of any amount that is left after `delay`.
    #[pyo3(signature = (delay, rate, *, out=None))]
    fn value_ratio<'py>(
        &self,
        py: Python<'py>,
        delay: Arg<'_, 'py>,
        rate: Arg<'_, 'py>,
        out: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        floats(py, ValueRatio(self.discount()?), [delay, rate], out)
    }

    /// Whether the value ratio reaches `threshold` (by default, the config's): a bool or bool array.
    #[pyo3(signature = (delay, rate, threshold=None))]
    fn worth_waiting<'py>(
        &self,
        py: Python<'py>,
        delay: Arg<'_, 'py>,
        rate: Arg<'_, 'py>,
        threshold: Option<Arg<'_, 'py>>,
    ) -> Result<Object<'py>> {
        let discount = self.discount()?;
        let threshold = threshold.unwrap_or(Arg::Number(discount.worth_waiting_threshold));
        Ok(match codes(py, WorthWaiting(discount), [delay, rate, threshold])? {
            Codes::One(code) => PyBool::new(py, code == 1).to_owned().into_any(),
            Codes::Many(codes) => codes.call_method1("view", ("bool",))?,
        })
    }

    /// The longest delay after which `amount` is still worth `min_value`.
    ///
    /// 0 if `amount < min_value`; otherwise `inf` if `rate` or `min_value` is 0.
    #[pyo3(signature = (amount, min_value, rate, *, out=None))]
    fn optimal_delay<'py>(
        &self,
        py: Python<'py>,
        amount: Arg<'_, 'py>,
        min_value: Arg<'_, 'py>,
        rate: Arg<'_, 'py>,
        out: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        floats(py, OptimalDelay(self.discount()?), [amount, min_value, rate], out)
    }

    /// The fields of a `RateFit`.
    fn _fit_rate<'py>(
        &self,
        py: Python<'py>,
        sooner_amount: Arg<'_, 'py>,
        later_amount: Arg<'_, 'py>,
        later_delay: Arg<'_, 'py>,
        chose_later: Arg<'_, 'py>,
        sooner_delay: Arg<'_, 'py>,
    ) -> Result<Bound<'py, PyDict>> {
        const INPUTS: [Input; 5] = [
            Input::new("sooner_amount", Rule::Finite),
            Input::new("later_amount", Rule::Finite),
            Input::new("later_delay", Rule::NonNegative),
            Input::new("chose_later", Rule::Flag),
            Input::new("sooner_delay", Rule::NonNegative),
        ];
        let mut arguments = Arguments::zeros();
        arguments.read(
            &INPUTS,
            &[sooner_amount, later_amount, later_delay, chose_later, sooner_delay],
            None,
        )?;
        arguments.broadcast(py, &INPUTS)?;
        let discount = self.discount()?;
        let Kernel { columns, len, .. } = arguments.kernel(());
        let RateFit { rate, low, high, sensitivity, consistency } =
            detached_if_large(py, 100 * len, || {
                let copy = |(input, column): (Input, &Column)| {
                    input.require_column(column, len)?;
                    copy_numbers(input, column, len, |value| value)
                };
                let copies = INPUTS
                    .into_iter()
                    .zip(&columns)
                    .map(copy)
                    .collect::<dwindle_core::Result<Vec<_>>>()?;
                let mut choices = with_capacity(len)?;
                choices.extend((0..len).map(|row| Choice {
                    sooner_amount: copies[0][row],
                    later_amount: copies[1][row],
                    later_delay: copies[2][row],
                    chose_later: copies[3][row] == 1.0,
                    sooner_delay: copies[4][row],
                }));
                fit_rate(discount, &choices)
            })?;
        let fields = [
            ("rate", rate),
            ("low", low),
            ("high", high),
            ("sensitivity", sensitivity),
            ("consistency", consistency),
        ];
        Ok(fields.into_py_dict(py)?)
    }

    /// A `Ranking` of the `k` rows with the highest subjective value, in one pass.
    #[pyo3(signature = (amount, delay, rate, *, k, r#where=None))]
    fn top_k<'py>(
        &self,
        amount: Arg<'_, 'py>,
        delay: Arg<'_, 'py>,
        rate: Arg<'_, 'py>,
        k: &Object<'py>,
        r#where: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        top_k(self.discount()?.ranked(), [amount, delay, rate], k, r#where)
    }
}
