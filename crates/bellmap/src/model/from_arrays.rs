//! From arrays to a model.

use std::sync::Arc;

use super::graph::{Graph, Kind};
use super::labels::Labels;
use super::reward::Reward;
use super::roles::{LARGEST_NUMBER, MOST_ROWS};
use super::sums::{NORMALIZE_ADVICE, Sums};
use super::{Model, Places, Shape, discount};
use crate::error::reject;
use crate::linalg::Sparse;
use crate::solve::Dynamics;
use crate::{Result, present};

/// The size of a model that is given by arrays, and its rewards.
#[derive(Clone, Copy, Debug)]
pub struct Arrays<'a> {
    /// The number of states. They are labelled from 0.
    pub states: usize,
    /// The number of actions. They are labelled from 0.
    pub actions: usize,
    /// The reward of action `a` in state `s`, at `s * actions + a`.
    pub reward: &'a [f64],
    /// Rescales probabilities whatever they add up to.
    pub normalize: bool,
}

impl Model {
    /// Builds a model whose `outcomes(s, a)` lists each next state with its probability.
    ///
    /// Next states may repeat and come in any order. An action with no outcomes and a reward of 0
    /// or -inf is not available. Memory is proportional to the outcomes of positive probability.
    /// The reward is named `reward`, and the model's rows are its transitions in order of state,
    /// action and next state.
    pub fn from_arrays<I>(
        arrays: Arrays,
        gamma: f64,
        outcomes: impl Fn(usize, usize) -> I,
    ) -> Result<Self>
    where
        I: Iterator<Item = (usize, f64)>,
    {
        discount(Some(gamma))?;
        let Arrays { states, actions, reward, normalize } = arrays;
        if states.checked_mul(actions) != Some(reward.len())
            || reward.is_empty()
            || reward.len() > MOST_ROWS
        {
            reject!(
                "{states} states and {actions} actions do not go with {}",
                present::count(reward.len(), "reward")
            );
        }
        let all = (0..states).flat_map(|state| (0..actions).map(move |action| (state, action)));
        let total: usize =
            all.map(|(s, a)| outcomes(s, a).filter(|&(_, p)| p != 0.0).count()).sum();
        if total == 0 || total > MOST_ROWS {
            reject!(
                "there are {}; there must be from 1 to {MOST_ROWS}",
                present::count(total, "transition")
            );
        }

        let (mut columns, mut values) = (Vec::with_capacity(total), Vec::with_capacity(total));
        let (mut first_pair, mut offsets) = (vec![0], vec![0]);
        let (mut pair_action, mut expected) =
            (Vec::with_capacity(reward.len()), Vec::with_capacity(reward.len()));
        offsets.reserve(reward.len());
        let (mut sums, mut row) = (Sums::new(normalize), Vec::new());
        for state in 0..states {
            for (action, &reward) in reward[state * actions..][..actions].iter().enumerate() {
                let about = || format!("state {state}, action {action}");
                if reward.is_nan() || (reward.is_finite() && reward.abs() > LARGEST_NUMBER) {
                    reject!("{}: the reward is {reward:e}; {}", about(), super::reward::ADVICE);
                }
                row.clear();
                row.extend(outcomes(state, action).filter(|&(_, p)| p != 0.0));
                if let Some((next, p)) = row
                    .iter()
                    .find(|(next, p)| *next >= states || !(0.0..=LARGEST_NUMBER).contains(p))
                {
                    reject!(
                        "{}: next state {next} has probability {p}; it must be a state below \
                         {states}, with a finite probability that is not negative",
                        about()
                    );
                }
                if row.is_empty() && (reward == 0.0 || reward.is_infinite()) {
                    continue;
                }
                if !row.is_sorted_by(|a, b| a.0 < b.0) {
                    row.sort_by_key(|outcome| outcome.0);
                    row.dedup_by(|later, kept| {
                        let same = later.0 == kept.0;
                        kept.1 += if same { later.1 } else { 0.0 };
                        same
                    });
                }
                let divisor = sums.divisor(row.iter().map(|outcome| outcome.1), about);
                columns.extend(row.iter().map(|outcome| outcome.0 as u32));
                values.extend(row.iter().map(|outcome| outcome.1 / divisor));
                offsets.push(columns.len() as u32);
                pair_action.push(action as u32);
                expected.push(reward);
            }
            first_pair.push(expected.len() as u32);
        }
        let mut notes = Vec::from_iter(
            sums.finish(&format!("Check the layout of the array. {NORMALIZE_ADVICE}"))?,
        );
        if expected.len() < reward.len() {
            let missing = present::count(reward.len() - expected.len(), "action");
            notes.push(format!("Took {missing} with no next state as not available."));
        }

        let dynamics = Dynamics::new(first_pair, Sparse::new(states + 1, offsets, columns, values));
        let shape = Shape {
            states: Labels::counting(states),
            actions: Labels::counting(actions),
            graph: Graph { kind: Kind::Model, dynamics, action: pair_action, weight: None },
            rows: None,
            places: Places::default(),
            observed: false,
            others: Vec::new(),
        };
        let rewards = vec![Arc::new(Reward::on_pairs("reward", expected))];
        Ok(Self {
            shape: Arc::new(shape),
            rewards,
            faults: [].into(),
            gamma,
            minimize: false,
            start: None,
            state_weights: None,
            notes: notes.into(),
        })
    }
}
