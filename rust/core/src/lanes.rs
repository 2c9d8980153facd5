//! The small arithmetic that formulas are written in: a vector of `f32`, or one `f64`.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Sub};

use fearless_simd::{i32x16, mask32x16, prelude::*};

use crate::math;
use crate::simd::Floats;

/// One value per row. The results of `min` and `max` are unspecified for NaN.
pub trait Lanes:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
{
    type Mask: Copy + BitAnd<Output = Self::Mask> + BitOr<Output = Self::Mask>;

    /// `value` in every lane. `self` only proves that the CPU has this type's instructions.
    fn constant(self, value: f64) -> Self;
    fn min(self, other: impl Operand<Self>) -> Self;
    fn max(self, other: impl Operand<Self>) -> Self;
    fn mul_add(self, factor: impl Operand<Self>, addend: impl Operand<Self>) -> Self;
    fn sqrt(self) -> Self;
    /// `2^-self`, only for values of 0 or more.
    fn exp2_minus(self) -> Self;
    /// Only for values of 1 or more.
    fn log2(self) -> Self;
    /// Rounded to `f32`, as both sides of a comparison with a threshold must be.
    fn narrowed(self) -> Self;
    /// Zero where its product with `other` would be subnormal, which some CPUs are very slow at.
    /// Only for a `self` in [0, 1] and an `other` that is not negative.
    fn flushed_for(self, other: Self) -> Self;
    fn below(self, other: impl Operand<Self>) -> Self::Mask;
    fn at_most(self, other: impl Operand<Self>) -> Self::Mask;
    /// `self`, with `other` in the lanes of `mask`.
    fn unless(self, mask: Self::Mask, other: impl Operand<Self>) -> Self;
}

/// Lanes, or a constant to spread over them.
pub trait Operand<L>: Copy {
    fn like(self, lanes: L) -> L;
}

impl<L: Lanes> Operand<L> for L {
    #[inline(always)]
    fn like(self, _: L) -> L {
        self
    }
}

impl<L: Lanes> Operand<L> for f64 {
    #[inline(always)]
    fn like(self, lanes: L) -> L {
        lanes.constant(self)
    }
}

/// With `ROUGH`, `exp2_minus` is a cheap upper bound, and so is any formula that rises with it.
#[derive(Clone, Copy)]
pub(crate) struct Vector<S: Simd, const ROUGH: bool>(pub Floats<S>);

/// One `f64`. With `F32_CONFIG`, constants are rounded as a [`Vector`] would round them.
#[derive(Clone, Copy)]
pub(crate) struct Scalar<const F32_CONFIG: bool>(pub f64);

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd, const ROUGH: bool, O: Operand<Self>> $operator<O> for Vector<S, ROUGH> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: O) -> Self {
                Self(self.0.$method(other.like(self).0))
            }
        }

        impl<const F32_CONFIG: bool, O: Operand<Self>> $operator<O> for Scalar<F32_CONFIG> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: O) -> Self {
                Self(self.0.$method(other.like(self).0))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd, const ROUGH: bool> Lanes for Vector<S, ROUGH> {
    type Mask = mask32x16<S>;

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self(Floats::splat(self.0.token(), value as f32))
    }
    #[inline(always)]
    fn min(self, other: impl Operand<Self>) -> Self {
        Self(self.0.min(other.like(self).0))
    }
    #[inline(always)]
    fn max(self, other: impl Operand<Self>) -> Self {
        Self(self.0.max(other.like(self).0))
    }
    #[inline(always)]
    fn mul_add(self, factor: impl Operand<Self>, addend: impl Operand<Self>) -> Self {
        Self(self.0.mul_add(factor.like(self).0, addend.like(self).0))
    }
    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }
    #[inline(always)]
    fn exp2_minus(self) -> Self {
        Self(if ROUGH { math::above_exp2_minus(self.0) } else { math::exp2_minus(self.0) })
    }
    #[inline(always)]
    fn log2(self) -> Self {
        Self(math::log2(self.0))
    }
    #[inline(always)]
    fn narrowed(self) -> Self {
        self
    }
    #[inline(always)]
    fn flushed_for(self, other: Self) -> Self {
        if ROUGH {
            return self;
        }
        // The bits of a float are close to its logarithm, so this meets no subnormal itself.
        let least = i32x16::splat(self.0.token(), 128 << 23) - other.0.bitcast::<i32x16<S>>();
        self.unless(self.0.bitcast::<i32x16<S>>().simd_lt(least), 0.0)
    }
    #[inline(always)]
    fn below(self, other: impl Operand<Self>) -> Self::Mask {
        self.0.simd_lt(other.like(self).0)
    }
    #[inline(always)]
    fn at_most(self, other: impl Operand<Self>) -> Self::Mask {
        self.0.simd_le(other.like(self).0)
    }
    #[inline(always)]
    fn unless(self, mask: Self::Mask, other: impl Operand<Self>) -> Self {
        Self(mask.select(other.like(self).0, self.0))
    }
}

impl<const F32_CONFIG: bool> Lanes for Scalar<F32_CONFIG> {
    type Mask = bool;

    fn constant(self, value: f64) -> Self {
        if F32_CONFIG { Self(value).narrowed() } else { Self(value) }
    }
    fn min(self, other: impl Operand<Self>) -> Self {
        Self(self.0.min(other.like(self).0))
    }
    fn max(self, other: impl Operand<Self>) -> Self {
        Self(self.0.max(other.like(self).0))
    }
    fn mul_add(self, factor: impl Operand<Self>, addend: impl Operand<Self>) -> Self {
        self * factor.like(self) + addend.like(self)
    }
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }
    fn exp2_minus(self) -> Self {
        Self((-self.0).exp2())
    }
    fn log2(self) -> Self {
        Self(self.0.log2())
    }
    fn narrowed(self) -> Self {
        Self(f64::from(self.0 as f32))
    }
    fn flushed_for(self, _: Self) -> Self {
        self
    }
    fn below(self, other: impl Operand<Self>) -> bool {
        self.0 < other.like(self).0
    }
    fn at_most(self, other: impl Operand<Self>) -> bool {
        self.0 <= other.like(self).0
    }
    fn unless(self, mask: bool, other: impl Operand<Self>) -> Self {
        if mask { other.like(self) } else { self }
    }
}
