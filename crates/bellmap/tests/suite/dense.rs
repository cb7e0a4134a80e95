//! Slow, plain answers that share no code with the library.

use crate::sketch::Sketch;

/// Gaussian elimination with row pivoting.
pub fn solve(mut a: Vec<Vec<f64>>, mut b: Vec<f64>) -> Vec<f64> {
    let n = b.len();
    for k in 0..n {
        let pivot = (k..n).max_by(|&i, &j| a[i][k].abs().total_cmp(&a[j][k].abs())).unwrap();
        a.swap(k, pivot);
        b.swap(k, pivot);
        let row = a[k].clone();
        for i in (0..n).filter(|&i| i != k) {
            let factor = a[i][k] / row[k];
            if factor != 0.0 {
                a[i].iter_mut().zip(&row).for_each(|(x, y)| *x -= factor * y);
                b[i] -= factor * b[k];
            }
        }
    }
    (0..n).map(|i| b[i] / a[i][i]).collect()
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn identity(n: usize) -> Vec<Vec<f64>> {
    (0..n).map(|i| (0..n).map(|j| f64::from(i == j)).collect()).collect()
}

impl Sketch {
    /// The values of the policy that takes an action in a state with `chance(state, action)`.
    pub fn values(&self, reward: &[f64], chance: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let (mut a, mut b) = (identity(self.states), vec![0.0; self.states]);
        for (row, r) in self.rows.iter().zip(reward) {
            let p = chance(row.state, row.action) * row.probability;
            b[row.state] += p * r;
            a[row.state][row.next] -= if row.terminal { 0.0 } else { self.gamma * p };
        }
        solve(a, b)
    }

    pub fn values_of(&self, reward: &[f64], policy: &[usize]) -> Vec<f64> {
        self.values(reward, |state, action| f64::from(policy[state] == action))
    }

    /// Every deterministic policy.
    pub fn policies(&self) -> Vec<Vec<usize>> {
        self.choices().iter().fold(vec![vec![]], |all, &count| {
            let longer = all.iter().flat_map(|policy| {
                (0..count.max(1)).map(move |action| [&policy[..], &[action]].concat())
            });
            longer.collect()
        })
    }

    pub fn action_values(&self, reward: &[f64], values: &[f64]) -> Vec<Vec<f64>> {
        let mut q: Vec<_> = self.choices().iter().map(|&count| vec![0.0; count]).collect();
        for (row, r) in self.rows.iter().zip(reward) {
            q[row.state][row.action] += row.probability
                * (r + if row.terminal { 0.0 } else { self.gamma * values[row.next] });
        }
        q
    }

    /// Howard's policy iteration.
    pub fn optimal_values(&self, reward: &[f64]) -> Vec<f64> {
        let mut policy = vec![0; self.states];
        loop {
            let (values, before) = (self.values_of(reward, &policy), policy.clone());
            for (held, q) in policy.iter_mut().zip(self.action_values(reward, &values)) {
                *held = (0..q.len()).fold(*held, |best, a| {
                    if q[a] > q[best] + 1e-13 * (1.0 + q[best].abs()) { a } else { best }
                });
            }
            if policy == before {
                return values;
            }
        }
    }

    pub fn row_weights(&self) -> Vec<f64> {
        self.weights.clone().unwrap_or_else(|| self.reward(|row| row.probability))
    }

    pub fn inner(&self, a: &[f64], b: &[f64]) -> f64 {
        self.row_weights().iter().zip(a).zip(b).map(|((w, a), b)| w * a * b).sum()
    }

    pub fn norm(&self, reward: &[f64]) -> f64 {
        self.inner(reward, reward).sqrt()
    }

    /// The reward less its projection on each state's gradient, by Gram-Schmidt.
    /// With `free_ends`, a state with no rows has a potential too.
    pub fn canonical(&self, reward: &[f64], free_ends: bool) -> Vec<f64> {
        let mut basis: Vec<Vec<f64>> = Vec::new();
        let reduce = |mut x: Vec<f64>, basis: &[Vec<f64>]| {
            for unit in basis.iter().chain(basis) {
                let along = self.inner(&x, unit);
                x.iter_mut().zip(unit).for_each(|(x, unit)| *x -= along * unit);
            }
            x
        };
        let stays = |s: usize| {
            self.rows
                .iter()
                .all(|row| row.state != s || (self.gamma == 1.0 && row.next == s && !row.terminal))
        };
        for state in (0..self.states).filter(|&state| free_ends || !stays(state)) {
            let gradient = self.reward(|row| {
                self.gamma * f64::from(row.next == state && !row.terminal)
                    - f64::from(row.state == state)
            });
            let rest = reduce(gradient, &basis);
            let norm = self.inner(&rest, &rest).sqrt();
            if norm > 1e-10 {
                basis.push(rest.iter().map(|x| x / norm).collect());
            }
        }
        reduce(reward.to_vec(), &basis)
    }
}

/// A policy's long-run reward per step, and what it earns beyond that in all.
pub fn gain_and_bias(sketch: &Sketch, reward: &[f64], policy: &[usize]) -> (Vec<f64>, Vec<f64>) {
    let n = sketch.states + 1;
    let (mut p, mut r) = (vec![vec![0.0; n]; n], vec![0.0; n]);
    for (row, reward) in
        sketch.rows.iter().zip(reward).filter(|(row, _)| policy[row.state] == row.action)
    {
        p[row.state][if row.terminal { n - 1 } else { row.next }] += row.probability;
        r[row.state] += row.probability * reward;
    }
    (0..n).for_each(|state| p[state][state] += 1.0 - p[state].iter().sum::<f64>().round());
    // Powers of the lazy chain reach the limit even where the chain itself is periodic.
    let mut limit: Vec<Vec<f64>> =
        (0..n).map(|i| (0..n).map(|j| 0.5 * (p[i][j] + f64::from(i == j))).collect()).collect();
    for _ in 0..30 {
        let squared = limit.iter().map(|row| {
            (0..n).map(|j| (0..n).map(|k| row[k] * limit[k][j]).sum()).collect::<Vec<f64>>()
        });
        limit =
            squared.map(|row| row.iter().map(|x| x / row.iter().sum::<f64>()).collect()).collect();
    }
    let gain: Vec<f64> = limit.iter().map(|row| dot(row, &r)).collect();
    let system = (0..n)
        .map(|i| (0..n).map(|j| f64::from(i == j) - p[i][j] + limit[i][j]).collect())
        .collect();
    let bias = solve(system, r.iter().zip(&gain).map(|(r, g)| r - g).collect());
    (gain[..n - 1].into(), bias[..n - 1].into())
}

/// The total reward, as the limit of the discounted one.
pub fn total(sketch: &Sketch, reward: &[f64], policy: &[usize]) -> Vec<f64> {
    let (gain, bias) = gain_and_bias(sketch, reward, policy);
    gain.iter()
        .zip(bias)
        .map(|(gain, bias)| if gain.abs() < 1e-10 { bias } else { gain * f64::INFINITY })
        .collect()
}

pub fn best_of(all: impl Iterator<Item = Vec<f64>>) -> Vec<f64> {
    all.reduce(|a, b| a.iter().zip(b).map(|(a, b)| a.max(b)).collect()).unwrap()
}
