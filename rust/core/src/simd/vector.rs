//! [`Lanes`] for a vector of `f32`.

use std::marker::PhantomData;
use std::ops::{Add, Div, Mul, Sub};

use fearless_simd::{i32x16, mask32x16, prelude::*};

use super::lanes::{Operand, select_from};
use super::{Floats, Lanes, half_lives, math, select};

/// How a [`Vector`] works out the decay curves.
pub(crate) trait Mode: Copy {
    const IS_FLOORED: bool = false;
    const IS_UPPER_BOUND: bool = false;
}

/// As accurately as `f32` allows, down to the smallest normal number.
#[derive(Clone, Copy)]
pub(crate) struct Exact;

/// The exponential curve stops falling where a floor would hide it, so nothing needs flushing. Once
/// that floor is applied, a result has the same bits as in [`Exact`].
#[derive(Clone, Copy)]
pub(crate) struct Floored;

/// Each power of two is a cheap upper bound, and so is any formula that rises with it.
#[derive(Clone, Copy)]
pub(crate) struct UpperBound;

impl Mode for Exact {}

impl Mode for Floored {
    const IS_FLOORED: bool = true;
}

impl Mode for UpperBound {
    const IS_UPPER_BOUND: bool = true;
}

/// Sixteen rows.
#[derive(Clone, Copy)]
pub(crate) struct Vector<S: Simd, M>(pub Floats<S>, PhantomData<M>);

impl<S: Simd, M> Vector<S, M> {
    #[inline(always)]
    pub fn new(values: Floats<S>) -> Self {
        Self(values, PhantomData)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd, M: Mode, O: Operand<Self>> $operator<O> for Vector<S, M> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: O) -> Self {
                Self::new(self.0.$method(other.like(self).0))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd, M: Mode> Lanes for Vector<S, M> {
    type Mask = mask32x16<S>;

    #[inline(always)]
    fn splat(self, value: f64) -> Self {
        Self::new(Floats::splat(self.0.token(), value as f32))
    }
    #[inline(always)]
    fn min(self, other: impl Operand<Self>) -> Self {
        Self::new(self.0.min(other.like(self).0))
    }
    #[inline(always)]
    fn max(self, other: impl Operand<Self>) -> Self {
        Self::new(self.0.max(other.like(self).0))
    }
    #[inline(always)]
    fn at_most(self, limit: f64) -> Self {
        Self::new(math::at_most(self.0, limit as f32))
    }
    #[inline(always)]
    fn at_least(self, limit: f64) -> Self {
        Self::new(math::at_least(self.0, limit as f32))
    }
    #[inline(always)]
    fn mul_add(self, factor: impl Operand<Self>, addend: impl Operand<Self>) -> Self {
        Self::new(self.0.mul_add(factor.like(self).0, addend.like(self).0))
    }
    #[inline(always)]
    fn sqrt(self) -> Self {
        Self::new(self.0.sqrt())
    }
    #[inline(always)]
    fn exp2_minus(self) -> Self {
        Self::new(match M::IS_UPPER_BOUND {
            true => math::above_exp2_minus(self.0),
            false => math::exp2_minus(self.0),
        })
    }
    #[inline(always)]
    fn share_left(self, half_life: Self) -> Self {
        Self::new(match M::IS_UPPER_BOUND {
            true => half_lives::above_share_left(self.0, half_life.0),
            false => half_lives::share_left(self.0, half_life.0, M::IS_FLOORED),
        })
    }
    #[inline(always)]
    fn log2(self) -> Self {
        Self::new(math::log2(self.0))
    }
    #[inline(always)]
    fn round_to_f32(self) -> Self {
        self
    }
    #[inline(always)]
    fn flushed_for(self, other: Self) -> Self {
        if M::IS_UPPER_BOUND || M::IS_FLOORED {
            return self;
        }
        // The bits of a float are close to its logarithm, so this meets no subnormal itself.
        let least = i32x16::splat(self.0.token(), 128 << 23) - other.0.bitcast::<i32x16<S>>();
        select(self.0.bitcast::<i32x16<S>>().simd_lt(least), 0.0, self)
    }
    #[inline(always)]
    fn lt(self, other: impl Operand<Self>) -> Self::Mask {
        self.0.simd_lt(other.like(self).0)
    }
    #[inline(always)]
    fn le(self, other: impl Operand<Self>) -> Self::Mask {
        self.0.simd_le(other.like(self).0)
    }
    #[inline(always)]
    fn blend(self, mask: Self::Mask, other: impl Operand<Self>) -> Self {
        Self::new(mask.select(other.like(self).0, self.0))
    }
    #[inline(always)]
    fn look_up<const N: usize>(self, table: [f64; N]) -> Self {
        let mut narrow = [0.0; 8];
        for at in 0..N {
            narrow[at] = table[at] as f32;
        }
        match super::permute(narrow, self.0.to_int()) {
            Some(found) => Self::new(found),
            None => select_from(self, table),
        }
    }
}
