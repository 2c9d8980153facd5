//! The kernel methods of `ConfidenceConfig`.

use dwindle_core::{BASE_SCORES, Confidence, ContributorRule, Gate};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::arguments::{Arg, Object};
use super::call::{Codes, Settings, codes, floats, top_k};
use crate::error::Result;
use crate::imports;

/// The score of a new record, by the code of its source.
#[pyfunction]
pub fn base_scores() -> [f64; 5] {
    BASE_SCORES
}

#[pyclass(subclass, frozen, module = "dwindle._native")]
pub struct ConfidenceKernels(Settings<Confidence>);

impl ConfidenceKernels {
    pub fn confidence_config(&self) -> Result<Confidence> {
        self.0.get().copied()
    }
}

#[pymethods]
impl ConfidenceKernels {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Self {
        Self(Settings::unset())
    }

    /// Reads the checked fields of the dataclass that inherits from this.
    fn _configure(slf: &Bound<Self>) -> Result<()> {
        let field = |name| slf.getattr(name)?.extract::<f64>();
        let bonus = slf.getattr("contributor_rule")?.eq("bonus")?;
        slf.get().0.set(Confidence {
            half_life_days: field("half_life_days")?,
            ref_boost: field("ref_boost")?,
            confirmation_cap: slf
                .getattr("confirmation_cap")?
                .extract::<Option<f64>>()?
                .unwrap_or(f64::INFINITY),
            contributor_rule: if bonus { ContributorRule::Bonus } else { ContributorRule::Share },
            deny_threshold: field("deny_threshold")?,
            attach_threshold: field("attach_threshold")?,
        })
    }

    /// `min(1, base * log2(confirmations + 2) * contributors * 2^(-age/half_life) * ref)`.
    ///
    /// `source` is a `RecordSource`, its code or its name, and `age_days` counts from the last
    /// access. Numbers give a float; arrays are broadcast and give a float32 array.
    ///
    /// >>> ConfidenceConfig().confidence("developer_manual", 0, 3, 90)
    /// 0.4
    #[pyo3(
        signature = (source, confirmation_count, contributor_count, age_days, has_ref=Arg::ZERO, *, out=None),
        text_signature = "($self, source, confirmation_count, contributor_count, age_days, has_ref=False, *, out=None)"
    )]
    #[expect(clippy::too_many_arguments, reason = "mirrors the Python signature")]
    fn confidence<'py>(
        &self,
        py: Python<'py>,
        source: Arg<'_, 'py>,
        confirmation_count: Arg<'_, 'py>,
        contributor_count: Arg<'_, 'py>,
        age_days: Arg<'_, 'py>,
        has_ref: Arg<'_, 'py>,
        out: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        floats(
            py,
            self.0.get()?.clamped(),
            [source, confirmation_count, contributor_count, age_days, has_ref],
            out,
        )
    }

    /// What a hook should do: a `HookAction`, or for arrays a uint8 array of its codes.
    ///
    /// >>> ConfidenceConfig().gate(0.6, confirmed=True)
    /// <HookAction.DENY: 2>
    #[pyo3(signature = (confidence, confirmed=Arg::ZERO), text_signature = "($self, confidence, confirmed=False)")]
    fn gate<'py>(
        &self,
        py: Python<'py>,
        confidence: Arg<'_, 'py>,
        confirmed: Arg<'_, 'py>,
    ) -> Result<Object<'py>> {
        Ok(match codes(py, Gate(*self.0.get()?), [confidence, confirmed])? {
            Codes::One(code) => imports::HOOK_ACTIONS.get(py)?.get_item(code)?,
            Codes::Many(codes) => codes.into_any(),
        })
    }

    /// A `Ranking` of the `k` rows with the highest confidence, in one pass.
    #[pyo3(
        signature = (source, confirmation_count, contributor_count, age_days, has_ref=Arg::ZERO, *, k, r#where=None),
        text_signature = "($self, source, confirmation_count, contributor_count, age_days, has_ref=False, *, k, where=None)"
    )]
    #[expect(clippy::too_many_arguments, reason = "mirrors the Python signature")]
    fn top_k<'py>(
        &self,
        source: Arg<'_, 'py>,
        confirmation_count: Arg<'_, 'py>,
        contributor_count: Arg<'_, 'py>,
        age_days: Arg<'_, 'py>,
        has_ref: Arg<'_, 'py>,
        k: &Object<'py>,
        r#where: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        top_k(
            self.0.get()?.clamped(),
            [source, confirmation_count, contributor_count, age_days, has_ref],
            k,
            r#where,
        )
    }
}
