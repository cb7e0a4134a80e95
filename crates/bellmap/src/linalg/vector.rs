//! Dense vector operations. Sums run in eight lanes on every machine, so their bits agree.

use crate::parallel::{self, Blocks, vectorized};

pub const LANES: usize = 8;

#[inline(always)]
pub fn add_lanes(l: [f64; LANES]) -> f64 {
    ((l[0] + l[4]) + (l[2] + l[6])) + ((l[1] + l[5]) + (l[3] + l[7]))
}

/// The inner product, on this thread and with the caller's instruction set.
#[inline(always)]
pub fn dot_here(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            lanes[lane] += a[lane] * b[lane];
        }
    }
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    add_lanes(lanes) + rest
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let blocks = Blocks::new(a.len(), a.len() / 2).ranges();
    let sums = parallel::map(blocks, |range| {
        vectorized(
            #[inline(always)]
            || dot_here(&a[range.clone()], &b[range]),
        )
    });
    sums.iter().sum()
}

/// The sum of `weights[i] * a[i] * b[i]`.
pub fn weighted_dot(weights: &[f64], a: &[f64], b: &[f64]) -> f64 {
    const STRETCH: usize = 256;
    let sums = parallel::map(Blocks::new(a.len(), a.len() / 2).ranges(), |range| {
        vectorized(
            #[inline(always)]
            || {
                let (mut sum, mut scaled) = (0.0, [0.0; STRETCH]);
                for start in range.clone().step_by(STRETCH) {
                    let at = start..range.end.min(start + STRETCH);
                    let terms = weights[at.clone()].iter().zip(&a[at.clone()]);
                    scaled.iter_mut().zip(terms).for_each(|(scaled, (w, a))| *scaled = w * a);
                    sum += dot_here(&scaled[..at.len()], &b[at]);
                }
                sum
            },
        )
    });
    sums.iter().sum()
}

/// Replaces each `y[i]` with `rule(y[i], x[i])`, for as many entries as `x` has.
pub fn update(y: &mut [f64], x: &[f64], rule: impl Fn(f64, f64) -> f64 + Sync + Send) {
    parallel::map(Blocks::new(x.len(), x.len() / 2).split(y), |(range, y)| {
        vectorized(
            #[inline(always)]
            || y.iter_mut().zip(&x[range]).for_each(|(y, x)| *y = rule(*y, *x)),
        )
    });
}

/// Adds `term` to `sum`, and returns what rounding lost.
#[inline(always)]
pub fn add_exactly(sum: &mut f64, term: f64) -> f64 {
    let before = std::mem::replace(sum, *sum + term);
    let added = *sum - before;
    (before - (*sum - added)) + (term - added)
}

/// A sum with its rounding errors added back, so that its own error does not grow with its length.
pub fn compensated_sum(terms: impl Iterator<Item = f64>) -> f64 {
    let (mut sum, mut lost) = (0.0, 0.0);
    for term in terms {
        lost += add_exactly(&mut sum, term);
    }
    if sum.is_finite() { sum + lost } else { sum }
}

/// The least and the greatest of some numbers. NaNs are passed over.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub low: f64,
    pub high: f64,
}

impl Extent {
    pub const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };

    pub const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    pub fn of(x: &[f64]) -> Self {
        vectorized(
            #[inline(always)]
            || Self::of_here(x),
        )
    }

    /// As [`Extent::of`], with the caller's instruction set.
    #[inline(always)]
    pub fn of_here(x: &[f64]) -> Self {
        let (chunks, rest) = x.as_chunks::<LANES>();
        let (mut low, mut high) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
        for chunk in chunks {
            for lane in 0..LANES {
                low[lane] = if chunk[lane] < low[lane] { chunk[lane] } else { low[lane] };
                high[lane] = if chunk[lane] > high[lane] { chunk[lane] } else { high[lane] };
            }
        }
        let lanes = low.iter().zip(high).map(|(&low, high)| Self { low, high });
        rest.iter().fold(Self::over(lanes), |extent, &x| extent.with(x))
    }

    #[inline(always)]
    pub fn over(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self::EMPTY, |all, part| Self {
            low: all.low.min(part.low),
            high: all.high.max(part.high),
        })
    }

    #[inline(always)]
    pub fn with(self, x: f64) -> Self {
        Self {
            low: if x < self.low { x } else { self.low },
            high: if x > self.high { x } else { self.high },
        }
    }

    pub fn span(self) -> f64 {
        self.high - self.low
    }

    pub fn middle(self) -> f64 {
        0.5 * (self.low + self.high)
    }

    /// The largest absolute value, or 0 of no numbers.
    pub fn magnitude(self) -> f64 {
        self.high.max(-self.low).max(0.0)
    }
}

/// The sup norm.
pub fn largest(x: &[f64]) -> f64 {
    Extent::of(x).magnitude()
}

/// The sup norm of the finite entries.
pub fn largest_finite(x: &[f64]) -> f64 {
    x.iter().filter(|x| x.is_finite()).fold(0.0, |most, x| x.abs().max(most))
}

/// Whether no entry is infinite or NaN.
pub fn is_finite(x: &[f64]) -> bool {
    vectorized(
        #[inline(always)]
        || x.iter().fold(true, |finite, x| finite & x.is_finite()),
    )
}

/// A power of two near `x`, or 1 for 0. Dividing by it keeps squares in range and loses no bits.
pub fn binade(x: f64) -> f64 {
    if x >= f64::MIN_POSITIVE { f64::from_bits(x.to_bits() & (0x7ff << 52)) } else { 1.0 }
}
