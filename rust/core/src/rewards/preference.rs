//! Which of two rewards is preferred, and when that flips. These work in `f64` only.

use std::cmp::Ordering;

use crate::formulas::Formula;
use crate::formulas::discount::{Discount, SubjectiveValue, ValueRatio};

/// What a reward's value depends on, already checked.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub amount: f64,
    pub delay: f64,
    pub rate: f64,
}

impl Terms {
    #[inline(always)]
    pub fn value(self, discount: Discount) -> f64 {
        SubjectiveValue(discount).unchecked([self.amount, self.delay, self.rate])
    }

    pub fn ratio(self, discount: Discount) -> f64 {
        ValueRatio(discount).unchecked([self.delay, self.rate])
    }
}

/// Values this close, relative to the larger, differ only by rounding.
const TIE: f64 = 1e-9;

/// Compares two subjective values.
pub fn preference(a: f64, b: f64) -> Ordering {
    if (a - b).abs() <= TIE * a.max(b) { Ordering::Equal } else { a.total_cmp(&b) }
}

/// The time after which the preference between two rewards flips, if that is before either is due.
pub fn reversal(discount: Discount, a: Terms, b: Terms) -> Option<f64> {
    let lead_after = |time: f64| {
        let [a, b] = [a, b].map(|terms| Terms { delay: terms.delay - time, ..terms });
        // Cleared of both denominators, the difference in value is linear in time.
        let lead = a.amount / b.ratio(discount) - b.amount / a.ratio(discount);
        (preference(a.value(discount), b.value(discount)), lead)
    };
    let first_due = a.delay.min(b.delay);
    let ((now, lead), (then, last_lead)) = (lead_after(0.0), lead_after(first_due));
    (now.is_ne() && then == now.reverse()).then(|| first_due * (lead / (lead - last_lead)))
}
