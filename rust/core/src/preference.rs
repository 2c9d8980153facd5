//! Which of two rewards is preferred, and when that flips. These work in `f64` only.

use std::cmp::Ordering;

use crate::formula::Formula;
use crate::formulas::discount::{Discount, SubjectiveValue, ValueRatio};

/// A reward's amount, delay and rate, already checked.
pub type Terms = [f64; 3];

/// Values this close, relative to the larger, differ only by rounding.
const TIE: f64 = 1e-9;

/// Compares two subjective values.
pub fn preference(a: f64, b: f64) -> Ordering {
    if (a - b).abs() <= TIE * a.max(b) { Ordering::Equal } else { a.total_cmp(&b) }
}

/// The time after which the preference between two rewards flips, if that is before either is due.
pub fn reversal(discount: Discount, a: Terms, b: Terms) -> Option<f64> {
    let lead_after = |time: f64| {
        let [a, b] = [a, b].map(|[amount, delay, rate]| [amount, delay - time, rate]);
        let value = |terms| SubjectiveValue(discount).unchecked(terms);
        let ratio = |[_, delay, rate]: Terms| ValueRatio(discount).unchecked([delay, rate]);
        // Cleared of both denominators, the difference in value is linear in time.
        (preference(value(a), value(b)), a[0] / ratio(b) - b[0] / ratio(a))
    };
    let first_due = a[1].min(b[1]);
    let ((now, lead), (then, last_lead)) = (lead_after(0.0), lead_after(first_due));
    (now.is_ne() && then == now.reverse()).then(|| first_due * (lead / (lead - last_lead)))
}
