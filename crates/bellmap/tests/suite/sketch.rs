//! Small models as plain lists, for the oracles and the library alike.

use bellmap::{Column, Comparison, Model, ModelOptions, Silent, Table};
use rand::{RngExt, SeedableRng};
pub type Rng = rand_pcg::Pcg64;

pub fn rng(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}

pub fn noise(rng: &mut Rng, len: usize) -> Vec<f64> {
    (0..len).map(|_| rng.random_range(-1.0..1.0)).collect()
}

/// `a` plus a multiple of `b`.
pub fn mixed(a: &[f64], factor: f64, b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + factor * b).collect()
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub state: usize,
    pub action: usize,
    pub next: usize,
    pub probability: f64,
    pub terminal: bool,
}

/// Every state below `states` occurs in some row, so labels are indices.
#[derive(Clone, Debug, Default)]
pub struct Sketch {
    pub states: usize,
    pub gamma: f64,
    pub rows: Vec<Row>,
    pub weights: Option<Vec<f64>>,
}

impl Sketch {
    pub fn new(gamma: f64) -> Self {
        Self { gamma, ..Self::default() }
    }

    pub fn add(
        &mut self,
        state: usize,
        action: usize,
        next: usize,
        probability: f64,
        terminal: bool,
    ) {
        self.states = self.states.max(state + 1).max(next + 1);
        self.rows.push(Row { state, action, next, probability, terminal });
    }

    /// Up to `actions` actions a state and three distinct outcomes each; some end, or are dead ends.
    pub fn random(rng: &mut Rng, states: usize, actions: usize, gamma: f64) -> Self {
        let mut sketch = Self::new(gamma);
        let ending = [0.0, 0.0, 0.2][rng.random_range(0..3)];
        let dead_end = rng.random_bool(0.3);
        let targets = states + usize::from(dead_end);
        for state in 0..states {
            for action in 0..rng.random_range(1..=actions) {
                let mut nexts: Vec<usize> =
                    (0..rng.random_range(1..=3)).map(|_| rng.random_range(0..targets)).collect();
                nexts.sort_unstable();
                nexts.dedup();
                let masses: Vec<f64> =
                    nexts.iter().map(|_| f64::from(rng.random_range(1..5))).collect();
                for (&next, mass) in nexts.iter().zip(&masses) {
                    sketch.add(
                        state,
                        action,
                        next,
                        mass / masses.iter().sum::<f64>(),
                        rng.random_bool(ending),
                    );
                }
            }
        }
        sketch
    }

    /// A walk on a square that slips sideways with chance `slip`, and ends in the last cell.
    pub fn grid(side: usize, slip: f64, gamma: f64) -> Self {
        let mut sketch = Self::new(gamma);
        let goal = side * side - 1;
        for state in 0..goal {
            let (y, x) = (state / side, state % side);
            let lands = [
                (y, (x + 1).min(side - 1)),
                ((y + 1).min(side - 1), x),
                (y, x.max(1) - 1),
                (y.max(1) - 1, x),
            ];
            for action in 0..4 {
                for (turn, chance) in [(0, 1.0 - slip), (1, slip / 2.0), (3, slip / 2.0)] {
                    let next = lands[(action + turn) % 4].0 * side + lands[(action + turn) % 4].1;
                    if chance > 0.0 {
                        sketch.add(state, action, next, chance, next == goal);
                    }
                }
            }
        }
        sketch
    }

    /// Left and right along a line, ending past the right end.
    pub fn corridor(length: usize, gamma: f64) -> Self {
        let mut sketch = Self::new(gamma);
        for state in 0..length {
            sketch.add(state, 0, state.max(1) - 1, 1.0, false);
            sketch.add(state, 1, state + 1, 1.0, state + 1 == length);
        }
        sketch
    }

    pub fn reward(&self, rule: impl FnMut(&Row) -> f64) -> Vec<f64> {
        self.rows.iter().map(rule).collect()
    }

    /// The number of actions of each state.
    pub fn choices(&self) -> Vec<usize> {
        let mut choices = vec![0; self.states];
        self.rows
            .iter()
            .for_each(|row| choices[row.state] = choices[row.state].max(row.action + 1));
        choices
    }

    /// `scale` times `reward`, correctly shaped by `potential`.
    pub fn shaped(&self, reward: &[f64], scale: f64, potential: &[f64]) -> Vec<f64> {
        let choices = self.choices();
        let next = |row: &Row| {
            if row.terminal || choices[row.next] == 0 { 0.0 } else { potential[row.next] }
        };
        self.rows
            .iter()
            .zip(reward)
            .map(|(row, r)| scale * r + self.gamma * next(row) - potential[row.state])
            .collect()
    }

    pub fn gradient(&self, potential: &[f64]) -> Vec<f64> {
        self.shaped(&vec![0.0; self.rows.len()], 0.0, potential)
    }

    pub fn table(&self, rewards: &[(&str, &[f64])]) -> Table {
        let labels = |of: fn(&Row) -> usize| {
            Column::Integers(self.rows.iter().map(|row| of(row) as i64).collect())
        };
        let mut table = Table::default();
        table.push("state", labels(|row| row.state));
        table.push("action", labels(|row| row.action));
        table.push("next_state", labels(|row| row.next));
        table.push("probability", Column::Numbers(self.reward(|row| row.probability)));
        table.push("terminal", Column::Flags(self.rows.iter().map(|row| row.terminal).collect()));
        table.columns.extend(
            self.weights.clone().map(|weights| ("weight".into(), Column::Numbers(weights))),
        );
        rewards
            .iter()
            .for_each(|(name, reward)| table.push(*name, Column::Numbers(reward.to_vec())));
        table
    }

    pub fn model(&self, reward: &[f64]) -> Model {
        Model::from_table(self.table(&[("reward", reward)]), self.gamma, &ModelOptions::default())
            .unwrap()
    }

    pub fn compare(
        &self,
        reference: &[f64],
        candidate: &[f64],
        start: Option<usize>,
    ) -> Comparison {
        let mut model = self.model(reference).with_reward("candidate", candidate.to_vec()).unwrap();
        if let Some(start) = start {
            model = model.with_start(&start.to_string()).unwrap();
        }
        model.compare("reward", "candidate", &Default::default(), &Silent).unwrap()
    }
}

/// A table from comma-separated text, every cell as text.
pub fn table_of(text: &str) -> Table {
    let rows: Vec<Vec<&str>> =
        text.split_whitespace().map(|line| line.split(',').collect()).collect();
    let mut table = Table::default();
    for (at, heading) in rows[0].iter().enumerate() {
        table.push(*heading, Column::text(rows[1..].iter().map(|row| row[at])));
    }
    table
}

pub fn model_of(text: &str, gamma: f64) -> Model {
    Model::from_table(table_of(text), gamma, &ModelOptions::default()).unwrap()
}

#[track_caller]
pub fn assert_close(got: &[f64], wanted: &[f64], tolerance: f64) {
    assert_eq!(got.len(), wanted.len());
    for (at, (got, wanted)) in got.iter().zip(wanted).enumerate() {
        assert!(
            got == wanted || (got - wanted).abs() <= tolerance,
            "entry {at} is {got}, not within {tolerance:e} of {wanted}"
        );
    }
}

#[track_caller]
pub fn assert_rejected<T>(result: bellmap::Result<T>, words: &[&str]) {
    let Err(bellmap::Error::Input(message)) = result else {
        panic!("nothing was rejected for {words:?}")
    };
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}

/// Rewards with many zeros and ties, and a prize for ending.
pub fn sparse_reward(rng: &mut Rng, sketch: &Sketch) -> Vec<f64> {
    let (whole, high) = (rng.random_bool(0.5), rng.random_range(0..3));
    let draw = |row: &Row| match rng.random_range(0..5) {
        0 | 1 => 0.0,
        _ if row.terminal => 3.0,
        _ if whole => f64::from(rng.random_range(-2..=high)),
        _ => rng.random_range(-2.0..0.3 * f64::from(high)),
    };
    sketch.reward(draw)
}
