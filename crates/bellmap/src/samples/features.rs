//! The functions of an observation from which potentials are made, the plainest first.
//!
//! They are what people shape with (polynomials, absolute values, lengths and angles), then splines
//! and random features for the rest. Any first so many of them are a class of their own.

use serde::{Deserialize, Serialize};

use super::random::RandomFeatures;
use super::steps::Steps;
use crate::error::reject;
use crate::linalg::vector;
use crate::{Result, parallel};

/// An observation may have this many numbers that vary.
pub const WIDEST: usize = 1024;
const MOST: usize = 1280;
/// The features that a narrow observation gets, if there are rows enough.
const USUAL: usize = 640;
const FEWEST_RANDOM: usize = 320;
const ROWS_EACH: usize = 12;
const KNOTS: [f64; 5] = [0.5, 0.25, 0.75, 0.05, 0.95];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Input {
    Number(usize),
    /// Of a cosine and a sine.
    Angle(usize, usize),
    /// Of so many numbers in a row, as of a vector to a goal.
    Length(usize, usize),
    /// The absolute value of an angle.
    Turn(usize, usize),
}

impl Input {
    fn of(self, x: &[f64]) -> f64 {
        match self {
            Self::Number(at) => x[at],
            Self::Angle(cosine, sine) => x[sine].atan2(x[cosine]),
            Self::Turn(cosine, sine) => x[sine].atan2(x[cosine]).abs(),
            Self::Length(first, count) => {
                x[first..][..count].iter().map(|x| x * x).sum::<f64>().sqrt()
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Term {
    One,
    /// Less its mean, and times a factor that brings its deviation to 1.
    Input(Input, f64, f64),
    /// Of two earlier terms.
    Product(usize, usize),
    /// The square of an earlier term's excess over a knot, on the side of the sign.
    Spline(usize, f64, f64),
}

impl Term {
    #[inline(always)]
    fn of(self, x: &[f64], earlier: &[f64]) -> f64 {
        match self {
            Self::One => 1.0,
            Self::Input(input, mean, factor) => (input.of(x) - mean) * factor,
            Self::Product(a, b) => earlier[a] * earlier[b],
            Self::Spline(of, knot, side) => (side * (earlier[of] - knot)).max(0.0).powi(2),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Features {
    pub width: usize,
    terms: Vec<Term>,
    /// The terms after the first that are the observation's own numbers.
    linear: usize,
    /// Functions of those.
    random: RandomFeatures,
    /// A first guess at the potential, on the first features. The last features bend it at `knots`.
    guess: Vec<f64>,
    knots: Vec<f64>,
    /// Whether there were too few rows for even the linear terms.
    pub is_starved: bool,
}

impl Features {
    /// Fits the scales to some observations. `rows` is the number that the features will be fitted on.
    ///
    /// With a `guess`, in the coefficients of the features without one, there are twice as many.
    pub fn new(sample: &[&[f64]], range: &[[f64; 2]], rows: usize, guess: &[f64]) -> Result<Self> {
        let (width, count) = (range.len(), sample.len() as f64);
        let standardised = |input: Input| {
            let values = Vec::from_iter(sample.iter().map(|x| input.of(x)));
            let mean = values.iter().sum::<f64>() / count;
            let deviation = (values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count).sqrt();
            // A number that seldom changes may not do so in the sample.
            let span =
                if let Input::Number(at) = input { range[at][1] - range[at][0] } else { 0.0 };
            let size = if values.iter().all(|&x| x == values[0]) { span } else { deviation };
            (size > 1e-150).then(|| Term::Input(input, mean, 1.0 / size))
        };
        let mut terms = vec![Term::One];
        terms.extend((0..width).map(Input::Number).filter_map(standardised));
        let linear = terms.len() - 1;
        if linear > WIDEST {
            reject!(
                "an observation has {linear} numbers that vary, and the limit is {WIDEST}; \
                 pass fewer features of it, such as a network's last layer"
            );
        }
        let standard = |x: &&[f64]| Vec::from_iter(terms[1..].iter().map(|term| term.of(x, &[])));
        let standard = Vec::from_iter(sample.iter().map(standard));
        let pairs = (0..width.min(64)).flat_map(|sine| (0..sine).map(move |cosine| (cosine, sine)));
        let is_circle =
            |&(a, b): &(usize, usize)| sample.iter().all(|x| (x[a].hypot(x[b]) - 1.0).abs() < 1e-4);
        for (a, b) in pairs.filter(is_circle).take(4) {
            terms.extend(
                [Input::Angle(a, b), Input::Turn(a, b), Input::Turn(b, a)]
                    .into_iter()
                    .filter_map(standardised),
            );
        }
        let inputs = terms.len() - 1;
        terms.extend((1..=inputs).map(|at| Term::Product(at, at)));
        let has_kink = |&at: &usize| range[at][0] < 0.0 && range[at][1] > 0.0;
        terms.extend(
            (0..width).filter(has_kink).map(|at| Input::Length(at, 1)).filter_map(standardised),
        );
        if linear <= 40 {
            let runs = [2, 3]
                .into_iter()
                .filter(|&len| len < width)
                .flat_map(|len| (0..=width - len).map(move |first| Input::Length(first, len)));
            terms.extend(
                runs.take(80)
                    .chain((width > 1).then_some(Input::Length(0, width)))
                    .filter_map(standardised),
            );
            // Each monomial is an earlier one times a number that comes no earlier than any in it.
            let mut last = Vec::from_iter((1..=linear).map(|at| (at, at)));
            for degree in 2..=6 {
                let next = Vec::from_iter(
                    last.iter().flat_map(|&(term, from)| (from..=linear).map(move |at| (term, at))),
                );
                if degree > 2 && terms.len() + next.len() > USUAL / 4 {
                    break;
                }
                let place = |(term, at): (usize, usize)| match term == at {
                    true => (inputs + at, at),
                    false => (terms.push(Term::Product(term, at)), (terms.len() - 1, at)).1,
                };
                last = next.into_iter().map(place).collect();
            }
            let sorted = |at: usize| {
                let mut values = Vec::from_iter(standard.iter().map(|z| z[at]));
                values.sort_by(f64::total_cmp);
                values
            };
            let sorted = Vec::from_iter((0..linear).map(sorted));
            for share in KNOTS {
                let knots = sorted.iter().zip(1..).map(|(values, at)| {
                    Term::Spline(at, values[(share * count) as usize], (share - 0.5).signum())
                });
                terms.extend(knots);
            }
        }
        let wanted = if linear == 0 { 1 } else { (terms.len() + FEWEST_RANDOM).clamp(USUAL, MOST) };
        let wanted = if guess.is_empty() || linear == 0 {
            wanted
        } else {
            (2 * wanted).min(MOST + FEWEST_RANDOM)
        };
        let len = wanted.min(rows / ROWS_EACH).max(1);
        terms.truncate(len);
        let random = RandomFeatures::new(&standard, len - terms.len());
        let mut features = Self {
            width,
            terms,
            linear,
            random,
            guess: Vec::new(),
            knots: Vec::new(),
            is_starved: len <= linear,
        };
        let mut values = vec![0.0; if guess.is_empty() { 0 } else { sample.len() * len }];
        features.evaluate(sample, &mut values);
        let mut guessed = Vec::from_iter(
            values.chunks(len).map(|own| vector::dot_here(&own[..guess.len()], guess)),
        );
        guessed.sort_by(f64::total_cmp);
        if let (Some(low), Some(high)) = (guessed.first(), guessed.last())
            && low < high
        {
            features.guess = guess.iter().map(|coefficient| coefficient / (high - low)).collect();
            features.knots = guessed
                .iter()
                .step_by(sample.len().div_ceil(24))
                .chain([high])
                .map(|knot| knot / (high - low))
                .collect();
        }
        Ok(features)
    }

    pub fn len(&self) -> usize {
        self.terms.len() + self.random.len() + self.knots.len()
    }

    /// Where the random features stand.
    pub fn random(&self) -> std::ops::Range<usize> {
        self.terms.len()..self.terms.len() + self.random.len()
    }

    /// The sizes of three classes, each about twice the last.
    pub fn levels(&self) -> [usize; 3] {
        [4, 2, 1].map(|part| (self.len() / part).max(1 + self.linear).min(self.len()))
    }

    /// Writes every feature of each observation in turn.
    pub fn evaluate(&self, observations: &[&[f64]], out: &mut [f64]) {
        parallel::vectorized(
            #[inline(always)]
            || {
                for (x, out) in observations.iter().zip(out.chunks_exact_mut(self.len())) {
                    let (fixed, bends) = out.split_at_mut(self.len() - self.knots.len());
                    let (plain, random) = fixed.split_at_mut(self.terms.len());
                    for (at, term) in self.terms.iter().enumerate() {
                        plain[at] = term.of(x, plain);
                    }
                    self.random.evaluate(&plain[1..=self.linear.min(plain.len() - 1)], random);
                    let guess = vector::dot_here(&fixed[..self.guess.len()], &self.guess);
                    bends
                        .iter_mut()
                        .zip(&self.knots)
                        .for_each(|(bend, knot)| *bend = (guess - knot) * (guess - knot).abs());
                }
            },
        )
    }
}

/// The observations at both ends of some rows, with one that two rows share given once.
pub struct Points<'a> {
    pub observations: Vec<&'a [f64]>,
    /// Where each row's first is. Its second comes next.
    pub starts: Vec<usize>,
}

impl<'a> Points<'a> {
    pub fn new(steps: &Steps<'a>, rows: &[u32]) -> Self {
        let (mut observations, mut starts) =
            (Vec::with_capacity(rows.len() + 8), Vec::with_capacity(rows.len()));
        for row in rows.iter().map(|&row| row as usize) {
            if observations.last() != Some(&steps.here(row)) {
                observations.push(steps.here(row));
            }
            starts.push(observations.len() - 1);
            observations.push(steps.there(row));
        }
        Self { observations, starts }
    }
}
