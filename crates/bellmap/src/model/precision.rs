//! How precise a column of numbers is, judged from its digits.

use std::fmt::Write;

use rustc_hash::FxHashSet;

/// The error of a reward that was computed in doubles, as a share of the numbers around it.
pub const DOUBLE: f64 = 1e-13;
const SINGLE: f64 = f32::EPSILON as f64 / 2.0;
/// A column is never taken to be rounded more coarsely than to six digits or six decimals.
const COARSEST: i32 = 6;
/// From this many digits on, a number is a full double.
const FULL: i32 = 14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Precision {
    /// Rounding to significant digits: the error as a share of the entry.
    pub relative: f64,
    /// Rounding to decimals.
    pub absolute: f64,
    /// The error of the arithmetic, as a share of the rewards and potentials around the entry.
    pub arithmetic: f64,
    /// No entry needs six digits or six decimals, so the column is most likely exact.
    pub short: bool,
}

/// The significant digits of a number in scientific notation, and the decimal place of the last.
fn digits_and_decimals(scientific: &str) -> (i32, i32) {
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    let digits = mantissa.trim_end_matches('0').bytes().filter(u8::is_ascii_digit).count() as i32;
    (digits, digits - 1 - exponent.parse().unwrap_or(0))
}

impl Precision {
    pub const DOUBLES: Self =
        Self { relative: 0.0, absolute: 0.0, arithmetic: DOUBLE, short: false };

    pub fn of(column: &[f64]) -> Self {
        let entries = || column.iter().map(|x| x.abs()).filter(|x| x.is_normal());
        let is_single = entries().all(|x| f64::from(x as f32) == x);
        let (mut seen, mut lengths, mut text) = (FxHashSet::default(), Vec::new(), String::new());
        let mut could_be_single = true;
        for x in entries().filter(|x| seen.insert(x.to_bits())) {
            text.clear();
            // Fifteen digits forgive a parser that is off in the last bit.
            let _ =
                if is_single { write!(text, "{:e}", x as f32) } else { write!(text, "{x:.14e}") };
            let (digits, decimals) = digits_and_decimals(&text);
            let last_place = 10f64.powi(-decimals - (COARSEST - digits).max(0));
            could_be_single &= (x - f64::from(x as f32)).abs() <= 0.51 * last_place;
            if digits >= FULL && !could_be_single {
                return Self::DOUBLES;
            }
            lengths.push((digits, decimals));
        }
        let digits = lengths.iter().map(|length| length.0).max().unwrap_or(0);
        let decimals = lengths.iter().map(|length| length.1).max().unwrap_or(0);
        // Rounding fills most entries to the last place. One long entry is a change, not rounding.
        let usual = |full: &dyn Fn(&(i32, i32)) -> bool| {
            4 * lengths.iter().filter(|length| full(length)).count() >= lengths.len()
        };
        let to_digits = digits <= COARSEST || usual(&|length| length.0 >= digits - 1);
        let to_decimals = decimals == COARSEST
            || (decimals > COARSEST
                && digits >= COARSEST
                && usual(&|length| length.1 >= decimals - 1));
        let short = digits < COARSEST && !to_decimals;
        Self {
            relative: if to_digits { 5.0 * 10f64.powi(-digits.max(COARSEST)) } else { 0.0 },
            absolute: if to_decimals { 0.5 * 10f64.powi(-decimals) } else { 0.0 },
            arithmetic: if could_be_single && !short { SINGLE } else { DOUBLE },
            short,
        }
    }

    /// The same, but taking a short column at its word.
    pub fn trusting(self) -> Self {
        if self.short { Self::DOUBLES } else { self }
    }

    /// A number as a column of this precision would hold it.
    pub fn round(self, x: f64) -> f64 {
        let digits = (5.0 / self.relative).log10().round() as usize;
        match self.trusting() {
            Self { absolute, .. } if absolute > 0.0 && self.arithmetic != SINGLE => {
                format!("{x:.*}", (0.5 / absolute).log10().round() as usize).parse().unwrap_or(x)
            }
            Self { arithmetic: SINGLE, .. } if digits > 7 => f64::from(x as f32),
            Self { relative, .. } if relative > 0.0 => {
                format!("{x:.*e}", digits - 1).parse().unwrap_or(x)
            }
            _ => x,
        }
    }

    /// How far an entry may be off, when the numbers around it reach `size`.
    #[inline]
    pub fn slack(self, entry: f64, size: f64) -> f64 {
        self.relative * entry + self.absolute + self.arithmetic * size
    }

    pub fn describe(self) -> String {
        let digits = (5.0 / self.relative).log10().round();
        match self {
            Self { absolute, .. } if absolute >= 4e-7 && digits > 6.0 => "6 decimals".into(),
            Self { arithmetic: SINGLE, .. } if digits > 7.0 => "single precision".into(),
            Self { relative, .. } if relative > 0.0 => format!("{digits} significant digits"),
            _ => "double precision".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(round: impl Fn(f64) -> f64) -> Vec<f64> {
        (1..200).map(|i| round(f64::from(i).sin() * 40.0)).collect()
    }

    #[test]
    fn each_kind_of_rounding_is_recognised() {
        let described = |round: &dyn Fn(f64) -> f64| Precision::of(&column(round)).describe();
        assert_eq!(described(&|x| x), "double precision");
        assert_eq!(described(&|x| f64::from(x as f32)), "single precision");
        assert_eq!(described(&|x| (x as f32).to_string().parse().unwrap()), "single precision");
        assert_eq!(described(&|x| format!("{x:.5e}").parse().unwrap()), "6 significant digits");
        assert_eq!(described(&|x| format!("{x:.6}").parse().unwrap()), "6 decimals");
    }

    #[test]
    fn one_long_entry_is_not_rounding() {
        let mut column = column(|x| x.round() * 1e5);
        assert!(Precision::of(&column).short);
        column[7] += 0.01;
        assert_eq!(Precision::of(&column), Precision::DOUBLES);
    }
}
