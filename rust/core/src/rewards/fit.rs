//! A discount rate estimated from choices, by maximum likelihood.
//!
//! The model is `P(later) = logistic(sensitivity * (later value - sooner value))`. At any one rate
//! the log-likelihood is concave in the sensitivity, so Newton's method gives the *profile*: the
//! best log-likelihood at that rate. The estimate and its interval are roots of the profile's slope
//! and of its height, over the logarithm of the rate.

use std::f64::consts::LN_2;

use super::Terms;
use crate::error::{Error, Result};
use crate::formulas::discount::Discount;
use crate::memory;

/// Half the 95th percentile of chi-squared with one degree of freedom.
const HALF_CHI_SQUARED: f64 = 1.920_729_410_347_062;
/// Rates that discount by less than one part in this, or leave less, stand for 0 and infinity.
const REACH: f64 = 1e8;
/// The step of the grid that finds the profile's peaks, and the most choices that it reads.
const GRID_STEP: f64 = 0.5;
const GRID_CHOICES: usize = 1500;

#[derive(Clone, Copy)]
pub struct Choice {
    pub sooner_amount: f64,
    pub sooner_delay: f64,
    pub later_amount: f64,
    pub later_delay: f64,
    pub chose_later: bool,
}

pub struct RateFit {
    pub rate: f64,
    pub low: f64,
    pub high: f64,
    pub sensitivity: f64,
    pub consistency: f64,
}

impl Choice {
    fn sign(&self) -> f64 {
        if self.chose_later { 1.0 } else { -1.0 }
    }

    /// How far the chosen option leads at a rate, and the slope of that in the rate's logarithm.
    #[inline(always)]
    fn margin(&self, discount: Discount, rate: f64) -> (f64, f64) {
        let option = |amount: f64, delay| {
            let ratio = Terms { amount, delay, rate }.ratio(discount);
            (amount * ratio, amount * ratio * (ratio - 1.0))
        };
        let sooner = option(self.sooner_amount, self.sooner_delay);
        let later = option(self.later_amount, self.later_delay);
        (self.sign() * (later.0 - sooner.0), self.sign() * (later.1 - sooner.1))
    }

    /// Cleared of both denominators, the margin is `at_zero - rate * fall`.
    fn line(&self, discount: Discount) -> (f64, f64) {
        let fall = self.sooner_amount * self.later_delay - self.later_amount * self.sooner_delay;
        (
            self.sign() * (self.later_amount - self.sooner_amount),
            self.sign() * fall / discount.time_unit,
        )
    }
}

pub fn fit_rate(discount: Discount, choices: &[Choice]) -> Result<RateFit> {
    if let Some(row) = choices.iter().position(|choice| choice.later_delay < choice.sooner_delay) {
        return Err(Error::input(
            "later_delay",
            Some(row),
            "is less than sooner_delay; swap the two options",
        ));
    }
    if let Some(row) =
        choices.iter().position(|choice| choice.sooner_amount * choice.later_amount < 0.0)
    {
        let problem =
            "and later_amount are a gain and a loss; give two gains (>= 0) or two losses (<= 0)";
        return Err(Error::input("sooner_amount", Some(row), problem));
    }
    // No rate makes anyone wait for a smaller gain, or hurry to a greater loss.
    let is_smaller = |choice: &Choice| choice.later_amount.abs() < choice.sooner_amount.abs();
    let took_the_worse = |choice: &Choice| choice.chose_later == (choice.sooner_amount > 0.0);
    if choices.iter().all(is_smaller) && choices.iter().any(took_the_worse) {
        let problem = "is smaller than sooner_amount in every choice; give sooner_amount first";
        return Err(Error::input("later_amount", None, problem));
    }
    memory::ensure(16 * choices.len())?;
    let mut fit = match rates_that_predict_all(discount, choices) {
        Some((low, high)) => {
            let rate = if low == 0.0 {
                high
            } else if high == f64::INFINITY {
                low
            } else {
                low.sqrt() * high.sqrt()
            };
            RateFit { rate, low, high, sensitivity: f64::INFINITY, consistency: 1.0 }
        }
        None => maximise(discount, choices),
    };
    if (fit.low, fit.high) == (0.0, f64::INFINITY) {
        let problem = "says nothing about the rate; give more choices, with delays that are long enough \
            to matter in some and short enough not to in others";
        return Err(Error::input("chose_later", None, problem));
    }
    // An estimate that runs off to infinity is of no use as a rate. Its interval's lower end is.
    let rate = if fit.rate == f64::INFINITY { fit.low } else { fit.rate };
    fit.rate = rate.min(f32::MAX.into());
    if fit.sensitivity.is_finite() {
        // A choice between equals contradicts no rate.
        let predicted = |choice: &&Choice| match choice.line(discount) {
            (at_zero, 0.0) => at_zero >= 0.0,
            (at_zero, fall) => at_zero >= fit.rate * fall,
        };
        fit.consistency = choices.iter().filter(predicted).count() as f64 / choices.len() as f64;
    }
    Ok(fit)
}

fn rates_that_predict_all(discount: Discount, choices: &[Choice]) -> Option<(f64, f64)> {
    let mut low = 0f64;
    let mut high = f64::INFINITY;
    for (at_zero, fall) in choices.iter().map(|choice| choice.line(discount)) {
        match fall {
            0.0 if at_zero < 0.0 => return None,
            0.0 => {}
            ..0.0 => low = low.max(at_zero / fall),
            _ => high = high.min(at_zero / fall),
        }
    }
    (low < high).then_some((low, high))
}

/// The profile at one rate.
#[derive(Clone, Copy)]
struct Point {
    log_rate: f64,
    height: f64,
    slope: f64,
    sensitivity: f64,
}

struct Profile<'a> {
    discount: Discount,
    choices: &'a [Choice],
    margins: Vec<(f64, f64)>,
    /// The last sensitivity times the mean size of a margin, which changes little with the rate.
    sharpness: f64,
}

impl<'a> Profile<'a> {
    fn new(discount: Discount, choices: &'a [Choice]) -> Self {
        Self { discount, choices, margins: Vec::new(), sharpness: 1.0 }
    }

    fn at(&mut self, log_rate: f64) -> Point {
        let discount = self.discount;
        let rate = log_rate.exp();
        let count = self.choices.len() as f64;
        self.margins.clear();
        self.margins.extend(self.choices.iter().map(|choice| choice.margin(discount, rate)));
        let (sum, size) = self
            .margins
            .iter()
            .fold((0.0, 0.0), |(sum, size), (margin, _)| (sum + margin, size + margin.abs()));
        if sum <= 0.0 {
            return Point { log_rate, height: -count * LN_2, slope: 0.0, sensitivity: 0.0 };
        }
        // Newton's method, kept within a bracket of the maximum.
        let mut sensitivity = self.sharpness * count / size;
        let mut below = 0.0;
        let mut above = f64::INFINITY;
        for step in 0.. {
            let sums = self.sums(sensitivity);
            let newton = sums.gradient / sums.curvature;
            if newton.abs() <= 1e-7 * sensitivity
                || sums.curvature == 0.0 && sums.gradient == 0.0
                || step == 100
            {
                self.sharpness = (sensitivity * size / count).clamp(1e-3, 1e3);
                return Point {
                    log_rate,
                    height: sums.height,
                    slope: sensitivity * sums.slope,
                    sensitivity,
                };
            }
            *(if sums.gradient > 0.0 { &mut below } else { &mut above }) = sensitivity;
            // Far out in a tail, Newton's steps stay the same size.
            let next =
                sensitivity + if above.is_infinite() && step > 3 { sensitivity } else { newton };
            sensitivity = if below < next && next < above {
                next
            } else {
                below.midpoint(above.min(4.0 * sensitivity))
            };
        }
        unreachable!("the last step returns")
    }

    /// The log-likelihood, its first two derivatives in the sensitivity, and one in the rate.
    fn sums(&self, sensitivity: f64) -> Sums {
        let mut sums = Sums::default();
        // Each factor is at most 2, so 512 of them can share one logarithm.
        for margins in self.margins.chunks(512) {
            let mut product = 1.0;
            for &(margin, slope) in margins {
                let lead = sensitivity * margin;
                let odds = (-lead.abs()).exp();
                let likelier = (1.0 + odds).recip();
                let other_choice = if lead < 0.0 { likelier } else { odds * likelier };
                product *= 1.0 + odds;
                sums.height += lead.min(0.0);
                sums.gradient += other_choice * margin;
                sums.curvature += odds * likelier * likelier * margin * margin;
                sums.slope += other_choice * slope;
            }
            sums.height -= f64::ln(product);
        }
        sums
    }

    /// From `start`, goes towards `end` in growing steps until `value` is no longer positive, and then
    /// finds where it is zero, by the Illinois method. `None` if it stays positive.
    fn first_root(
        &mut self,
        start: Point,
        end: f64,
        mut step: f64,
        value: impl Fn(&Point) -> f64,
    ) -> Option<Point> {
        let mut inside = start;
        let mut outside = loop {
            if inside.log_rate == end {
                return None;
            }
            let next = self.at(if (end - inside.log_rate).abs() <= step {
                end
            } else {
                inside.log_rate + step.copysign(end - inside.log_rate)
            });
            if value(&next) <= 0.0 {
                break next;
            }
            (inside, step) = (next, 2.0 * step);
        };
        let mut weights = [value(&inside), value(&outside)];
        let mut last_moved = None;
        for round in 0..200 {
            let width = outside.log_rate - inside.log_rate;
            if width.abs() < 1e-9 {
                break;
            }
            // Halving now and then gets past a flat stretch or a kink.
            let share = if round % 4 == 3 || weights[1] == 0.0 {
                0.5
            } else {
                weights[0] / (weights[0] - weights[1])
            };
            let next = self.at(inside.log_rate + share * width);
            if value(&next).abs() < 1e-7 && next.sensitivity > 0.0 {
                return Some(next);
            }
            let moved = usize::from(value(&next) <= 0.0);
            *[&mut inside, &mut outside][moved] = next;
            weights[moved] = value(&next);
            if last_moved.replace(moved) == Some(moved) {
                weights[1 - moved] /= 2.0;
            }
        }
        Some(inside)
    }

    /// The peak that lies uphill of `start`.
    fn climb(&mut self, start: Point, ends: [f64; 2], step: f64) -> Point {
        let end = ends[usize::from(start.slope > 0.0)];
        let uphill = start.slope.signum();
        let peak = (start.slope != 0.0).then(|| {
            self.first_root(start, end, step, |point| uphill * point.slope)
                .unwrap_or_else(|| self.at(end))
        });
        peak.filter(|peak| peak.height >= start.height).unwrap_or(start)
    }
}

#[derive(Default)]
struct Sums {
    height: f64,
    gradient: f64,
    curvature: f64,
    slope: f64,
}

fn maximise(discount: Discount, choices: &[Choice]) -> RateFit {
    let delays = choices
        .iter()
        .flat_map(|choice| [choice.sooner_delay, choice.later_delay])
        .filter(|&delay| delay > 0.0);
    let (shortest, longest) =
        delays.fold((f64::MAX, 0f64), |(least, most), delay| (least.min(delay), most.max(delay)));
    if longest == 0.0 {
        return RateFit {
            rate: 0.0,
            low: 0.0,
            high: f64::INFINITY,
            sensitivity: 0.0,
            consistency: 0.0,
        };
    }
    let ends = [longest * REACH, shortest / REACH].map(|delay| (discount.time_unit / delay).ln());

    // A fixed stride could fall in step with the order of the questions.
    let scattered = |at: usize| {
        choices[((at as f64 * 0.618_033_988_749_895).fract() * choices.len() as f64) as usize]
    };
    let sample =
        Vec::from_iter((0..GRID_CHOICES).filter(|_| choices.len() > GRID_CHOICES).map(scattered));
    let mut rough = Profile::new(discount, if sample.is_empty() { choices } else { &sample });
    let grid = Vec::from_iter(grid_between(ends).map(|log_rate| rough.at(log_rate)));

    let mut profile = Profile::new(discount, choices);
    let is_peak = |&at: &usize| {
        grid[at.saturating_sub(1)..grid.len().min(at + 2)]
            .iter()
            .all(|other| other.height <= grid[at].height)
    };
    let mut peaks = Vec::from_iter((0..grid.len()).filter(is_peak).map(|at| grid[at]));
    peaks.sort_by(|a, b| b.height.total_cmp(&a.height));
    let rivals = peaks.iter().take(3).take_while(|peak| peak.height > peaks[0].height - 10.0);
    let mut known = Vec::from_iter(rivals.map(|peak| {
        let start = profile.at(peak.log_rate);
        profile.climb(start, ends, GRID_STEP / 4.0)
    }));
    let best = known
        .iter()
        .copied()
        .fold(known[0], |best, next| if next.height > best.height { next } else { best });

    // The interval spans every rate that the likelihood-ratio test accepts.
    let above_cut = |point: &Point| point.height - (best.height - HALF_CHI_SQUARED);
    known.extend(grid.iter().filter(|_| sample.is_empty()));
    known.retain(|point| above_cut(point) > 0.0);
    known.sort_by(|a, b| a.log_rate.total_cmp(&b.log_rate));
    let step = (4.0 / (choices.len() as f64).sqrt()).min(GRID_STEP);
    let mut bound = |from, end, beyond| {
        profile.first_root(from, end, step, above_cut).map_or(beyond, |point| point.log_rate.exp())
    };
    let low = bound(known[0], ends[0], 0.0);
    let high = bound(known[known.len() - 1], ends[1], f64::INFINITY);
    let rate = match best.log_rate {
        at if at <= ends[0] + 1.0 && low == 0.0 => 0.0,
        at if at >= ends[1] - 1.0 && high == f64::INFINITY => high,
        at => at.exp(),
    };
    RateFit { rate, low, high, sensitivity: best.sensitivity, consistency: 0.0 }
}

/// Far from every delay the profile hardly changes, so the grid is coarser there.
fn grid_between([first, last]: [f64; 2]) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(first), move |&at| {
        let far_out = (at - first).min(last - at) < REACH.ln() - 9.0;
        (at < last).then(|| last.min(at + if far_out { 4.0 * GRID_STEP } else { GRID_STEP }))
    })
}
