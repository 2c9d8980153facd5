//! The kernel methods of `DecayConfig`.

use std::sync::Arc;

use dwindle_core::{
    AgeAt, AgeFrom, Boost, Curve, Decay, DecaySettings, DrawerRules, Factor, HalfLife, NO_TIME,
    age_days, pinned_half_life,
};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use super::arguments::{Arg, Object};
use super::call::{Settings, floats, top_k};
use crate::error::Result;

#[pyfunction]
pub fn curve_names() -> Vec<&'static str> {
    Curve::all(1.0).map(|(name, _)| name).into()
}

#[pyfunction]
pub fn half_life_for(curve: &str, exponent: f64, factor: f64, days: f64) -> Result<f64> {
    Ok(Curve::named(curve, exponent)?.half_life_for(factor, days))
}

#[pyclass(subclass, frozen, module = "dwindle._native")]
pub struct DecayKernels(Settings<Arc<DrawerRules>>);

impl DecayKernels {
    #[inline]
    pub fn rules(&self) -> Result<&Arc<DrawerRules>> {
        self.0.get()
    }

    #[inline]
    fn decay(&self) -> Result<Decay> {
        Ok(self.rules()?.decay)
    }

    #[inline]
    fn with_half_life<'a, 'py>(
        &self,
        given: Option<Arg<'a, 'py>>,
    ) -> Result<(Decay, Arg<'a, 'py>)> {
        let decay = self.decay()?;
        Ok((decay, given.unwrap_or(Arg::Number(decay.half_life_days))))
    }
}

#[pymethods]
impl DecayKernels {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Self {
        Self(Settings::unset())
    }

    /// Reads the checked fields of the dataclass that inherits from this.
    fn _configure(slf: &Bound<Self>) -> Result<()> {
        let field = |name| slf.getattr(name)?.extract::<f64>();
        let from_access = slf.getattr("age_from")?.eq("last_accessed_at")?;
        let domains: Option<Bound<PyDict>> =
            slf.getattr("domain_half_lives")?.extract().map_err(PyErr::from)?;
        let entry = |(domain, days): (Bound<PyAny>, Bound<PyAny>)| {
            Ok((domain.extract()?, HalfLife(days.extract()?)))
        };
        let settings = DecaySettings {
            half_life_days: HalfLife(field("half_life_days")?),
            floor: field("floor")?,
            access_boost: field("access_boost")?,
            access_boost_cap: field("access_boost_cap")?,
            curve: slf.getattr("curve")?.extract()?,
            exponent: field("exponent")?,
            grace_days: field("grace_days")?,
            domain_half_lives: domains
                .map(|all| all.iter().map(entry).collect::<PyResult<_>>())
                .transpose()?,
            age_from: if from_access { AgeFrom::LastAccessedAt } else { AgeFrom::CreatedAt },
        };
        slf.get().0.set(Arc::new(DrawerRules::new(settings)?))
    }

    /// One drawer's age and half-life in days. Its times are in microseconds.
    fn _age_and_half_life(
        &self,
        created_at: i64,
        last_accessed_at: Option<i64>,
        domain: Option<&Bound<PyString>>,
        pinned: bool,
        now: i64,
    ) -> Result<(f64, f64)> {
        let rules = self.rules()?;
        let origin =
            rules.age_from.origin(created_at, last_accessed_at.unwrap_or(NO_TIME), i64::MAX);
        let days =
            rules.half_life(domain.and_then(|domain| domain.to_str().ok()).map(str::as_bytes));
        Ok((age_days(now, origin), pinned_half_life(days, pinned)))
    }

    /// The curve alone, with no floor: 1 at age zero and 0.5 at one half-life.
    ///
    /// >>> DecayConfig(half_life_days=30).factor(60)
    /// 0.25
    #[pyo3(signature = (age_days, *, half_life_days=None, out=None))]
    fn factor<'py>(
        &self,
        py: Python<'py>,
        age_days: Arg<'_, 'py>,
        half_life_days: Option<Arg<'_, 'py>>,
        out: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        let (decay, half_life) = self.with_half_life(half_life_days)?;
        floats(py, Factor(decay), [age_days, half_life], out)
    }

    /// `base * factor + min(accumulated_boost, access_boost_cap)`, kept within [floor, 1].
    ///
    /// Numbers give a float; arrays are broadcast and give a float32 array, in `out` if given.
    ///
    /// >>> DecayConfig(half_life_days=30).effective_importance(0.8, 30)
    /// 0.4
    #[pyo3(
        signature = (base, age_days, accumulated_boost=Arg::ZERO, *, half_life_days=None, out=None),
        text_signature = "($self, base, age_days, accumulated_boost=0.0, *, half_life_days=None, out=None)"
    )]
    fn effective_importance<'py>(
        &self,
        py: Python<'py>,
        base: Arg<'_, 'py>,
        age_days: Arg<'_, 'py>,
        accumulated_boost: Arg<'_, 'py>,
        half_life_days: Option<Arg<'_, 'py>>,
        out: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        let (decay, half_life) = self.with_half_life(half_life_days)?;
        floats(
            py,
            decay.effective_importance(),
            [base, age_days, accumulated_boost, half_life],
            out,
        )
    }

    /// `base * factor`, kept within [floor, 1]: the decay of a fact, which earns no boost.
    #[pyo3(signature = (base, age_days, *, half_life_days=None, out=None))]
    fn effective_confidence<'py>(
        &self,
        py: Python<'py>,
        base: Arg<'_, 'py>,
        age_days: Arg<'_, 'py>,
        half_life_days: Option<Arg<'_, 'py>>,
        out: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        let (decay, half_life) = self.with_half_life(half_life_days)?;
        floats(py, decay.effective_confidence(), [base, age_days, half_life], out)
    }

    /// `min(access_count * access_boost, access_boost_cap)`. The boost never fades.
    #[pyo3(signature = (access_count, *, out=None))]
    fn accumulated_boost<'py>(
        &self,
        py: Python<'py>,
        access_count: Arg<'_, 'py>,
        out: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        floats(py, Boost(self.decay()?), [access_count], out)
    }

    /// The least age in days at which effective importance is at or under `threshold`.
    ///
    /// 0 if it is from the start, and `inf` if it never is.
    ///
    /// >>> DecayConfig(half_life_days=30).age_at(0.2, 0.8)
    /// 60.0
    #[pyo3(
        signature = (threshold, base, accumulated_boost=Arg::ZERO, *, half_life_days=None, out=None),
        text_signature = "($self, threshold, base, accumulated_boost=0.0, *, half_life_days=None, out=None)"
    )]
    fn age_at<'py>(
        &self,
        py: Python<'py>,
        threshold: Arg<'_, 'py>,
        base: Arg<'_, 'py>,
        accumulated_boost: Arg<'_, 'py>,
        half_life_days: Option<Arg<'_, 'py>>,
        out: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        let (decay, half_life) = self.with_half_life(half_life_days)?;
        floats(py, AgeAt(decay), [threshold, base, accumulated_boost, half_life], out)
    }

    /// A `Ranking` of the `k` rows with the highest effective importance, in one pass.
    ///
    /// `where` is a boolean column of the rows that may win.
    ///
    /// >>> DecayConfig().top_k([0.9, 0.5, 0.8], [400, 1, 30], k=2).indices.tolist()
    /// [2, 1]
    #[pyo3(
        signature = (base, age_days, accumulated_boost=Arg::ZERO, *, k, half_life_days=None, r#where=None),
        text_signature = "($self, base, age_days, accumulated_boost=0.0, *, k, half_life_days=None, where=None)"
    )]
    fn top_k<'py>(
        &self,
        base: Arg<'_, 'py>,
        age_days: Arg<'_, 'py>,
        accumulated_boost: Arg<'_, 'py>,
        k: &Object<'py>,
        half_life_days: Option<Arg<'_, 'py>>,
        r#where: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        let (decay, half_life) = self.with_half_life(half_life_days)?;
        top_k(
            decay.effective_importance(),
            [base, age_days, accumulated_boost, half_life],
            k,
            r#where,
        )
    }
}
