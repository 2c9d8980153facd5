//! The kernel methods of `DiscountConfig`.

use dwindle_core::formulas::discount::{
    Discount, OptimalDelay, SubjectiveValue, ValueRatio, WorthWaiting,
};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyTuple};

use crate::call::{Arg, Codes, Object, Settings, codes, floats, top_k};
use crate::hooks::Result;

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
