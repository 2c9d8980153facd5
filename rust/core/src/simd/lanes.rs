//! The small arithmetic that formulas are written in: a vector of `f32`, or one `f64`.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Sub};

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
    fn splat(self, value: f64) -> Self;
    fn min(self, other: impl Operand<Self>) -> Self;
    fn max(self, other: impl Operand<Self>) -> Self;
    /// `min`, for a `limit` that is not negative. A vector compares the bits as integers, which gives
    /// the same order and leaves the CPU's multipliers free.
    #[inline(always)]
    fn at_most(self, limit: f64) -> Self {
        self.min(limit)
    }
    /// `max`, for a `limit` that is not negative.
    #[inline(always)]
    fn at_least(self, limit: f64) -> Self {
        self.max(limit)
    }
    fn mul_add(self, factor: impl Operand<Self>, addend: impl Operand<Self>) -> Self;
    fn sqrt(self) -> Self;
    /// `2^-self`, only for values of 0 or more.
    fn exp2_minus(self) -> Self;
    /// `2^(-self / half_life)`, only for an age of 0 or more.
    fn share_left(self, half_life: Self) -> Self;
    /// Only for values of 1 or more.
    fn log2(self) -> Self;
    /// Rounded to `f32`, as both sides of a comparison with a threshold must be.
    fn round_to_f32(self) -> Self;
    /// Zero where its product with `other` would be subnormal, which some CPUs are very slow at.
    /// Only for a `self` in [0, 1] and an `other` that is not negative.
    fn flushed_for(self, other: Self) -> Self;
    fn lt(self, other: impl Operand<Self>) -> Self::Mask;
    fn le(self, other: impl Operand<Self>) -> Self::Mask;
    /// `self`, with `other` in the lanes of `mask`. Formulas call [`select`].
    fn blend(self, mask: Self::Mask, other: impl Operand<Self>) -> Self;

    /// `table[self]`, for whole numbers within a table of up to eight values.
    #[inline(always)]
    fn look_up<const N: usize>(self, table: [f64; N]) -> Self {
        select_from(self, table)
    }
}

/// `then` in the lanes of `mask`, and `otherwise` in the rest.
#[inline(always)]
pub fn select<L: Lanes>(mask: L::Mask, then: impl Operand<L>, otherwise: L) -> L {
    otherwise.blend(mask, then)
}

#[inline(always)]
pub(super) fn select_from<L: Lanes, const N: usize>(place: L, table: [f64; N]) -> L {
    let mut found = place.splat(table[N - 1]);
    for at in (0..N - 1).rev() {
        found = select(place.le(at as f64), table[at], found);
    }
    found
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
        lanes.splat(self)
    }
}

/// One `f64`. With `F32_CONFIG`, constants are rounded as a vector would round them.
#[derive(Clone, Copy)]
pub(crate) struct Scalar<const F32_CONFIG: bool>(pub f64);

/// For calls on single numbers.
pub(crate) type Float64 = Scalar<false>;
/// For the rows of an array that are too extreme for `f32`.
pub(crate) type WidenedFloat32 = Scalar<true>;

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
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

impl<const F32_CONFIG: bool> Lanes for Scalar<F32_CONFIG> {
    type Mask = bool;

    fn splat(self, value: f64) -> Self {
        if F32_CONFIG { Self(value).round_to_f32() } else { Self(value) }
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
    fn share_left(self, half_life: Self) -> Self {
        (self / half_life).exp2_minus()
    }
    fn log2(self) -> Self {
        Self(self.0.log2())
    }
    fn round_to_f32(self) -> Self {
        Self(f64::from(self.0 as f32))
    }
    fn flushed_for(self, _: Self) -> Self {
        self
    }
    fn lt(self, other: impl Operand<Self>) -> bool {
        self.0 < other.like(self).0
    }
    fn le(self, other: impl Operand<Self>) -> bool {
        self.0 <= other.like(self).0
    }
    fn blend(self, mask: bool, other: impl Operand<Self>) -> Self {
        if mask { other.like(self) } else { self }
    }
}
