//! The line theorem, and what follows from it.

use super::membership::Bracket;
use super::{Polytope, PolytopeOptions};
use crate::error::reject;
use crate::linalg::NONE;
use crate::observer::watched;
use crate::{Model, Observer, Policy, Result};

/// The values of all policies that agree outside one state (Theorem 1).
#[derive(Clone, Debug)]
pub struct Segment {
    /// The actions of its two deterministic ends, the worse first.
    pub actions: [usize; 2],
    /// Every state's value at each end. The second is nowhere below the first.
    pub ends: [Vec<f64>; 2],
    /// At each end, the discounted number of visits to the state when starting there.
    pub visits: [f64; 2],
}

impl Segment {
    /// How far along the segment the policy lies that takes the better action with chance `mu`,
    /// and else the worse (Lemma 4).
    pub fn rho(&self, mu: f64) -> f64 {
        mu * self.visits[0] / (mu * self.visits[0] + (1.0 - mu) * self.visits[1])
    }
}

/// A value function as a convex combination of deterministic policies' values (Corollary 1).
#[derive(Clone, Debug)]
pub struct Decomposition {
    /// Positive, and adding up to 1. There is at most one more than there are free states.
    pub weights: Vec<f64>,
    /// The policies. Each is deterministic in the free states.
    pub policies: Vec<Policy>,
    /// Their values.
    pub values: Vec<Vec<f64>>,
}

/// A path of straight segments inside the polytope (Corollary 2).
#[derive(Clone, Debug)]
pub struct Staircase {
    /// For each segment, the one state in which the policy changes. None comes twice.
    pub states: Vec<usize>,
    /// The policy at each corner, from first to last.
    pub policies: Vec<Policy>,
    /// Their values.
    pub values: Vec<Vec<f64>>,
}

impl Polytope {
    fn whole_options(&self) -> PolytopeOptions<'_> {
        PolytopeOptions { reward: Some(&self.reward.name), ..Default::default() }
    }

    /// The segment of all policies that agree with `policy` outside the state labelled `state`.
    pub fn segment(
        &self,
        policy: &Policy,
        state: &str,
        observer: &dyn Observer,
    ) -> Result<Segment> {
        let options =
            PolytopeOptions { free: &[state], policy: Some(policy), ..self.whole_options() };
        let line = self.model.polytope(&options, observer)?;
        let mdp = line.mdp();
        let visits = |pair| {
            let ends = mdp
                .dynamics
                .matrix
                .row(pair)
                .filter(|&(next, _)| next == 1)
                .map(|(_, p)| p)
                .sum::<f64>();
            1.0 / (1.0 - mdp.gamma + mdp.gamma * ends)
        };
        let value = |pair: usize| mdp.payoff.expected[pair] * visits(pair);
        let mut pairs: Vec<usize> = mdp.dynamics.pairs(0).collect();
        pairs.sort_by(|&a, &b| value(a).total_cmp(&value(b)));
        let ends = [pairs[0], pairs[pairs.len() - 1]];
        Ok(Segment {
            actions: ends.map(|pair| line.action(pair)),
            ends: ends.map(|pair| line.complete(&[value(pair)])),
            visits: ends.map(visits),
        })
    }

    /// The values of `points` evenly spaced mixtures, from all of one policy to all of another.
    ///
    /// The curve need be neither straight nor monotone, unless they differ in one state only.
    pub fn curve(
        &self,
        ends: [&Policy; 2],
        points: usize,
        observer: &dyn Observer,
    ) -> Result<Vec<Vec<f64>>> {
        if points < 2 {
            reject!("a curve needs at least 2 points, not {points}");
        }
        let model: &Model = &self.model;
        ends.iter().try_for_each(|policy| model.check_policy(policy))?;
        let [from, to] = ends.map(Policy::probabilities);
        super::check_size("the curve", points, from.len())?;
        let mixture = |point: usize| {
            let share = point as f64 / (points - 1) as f64;
            from.iter().zip(&to).map(move |(from, to)| (1.0 - share) * from + share * to)
        };
        let options =
            crate::EvaluateOptions { reward: Some(&self.reward.name), ..Default::default() };
        let values = model.evaluate_batch(
            &(0..points).flat_map(mixture).collect::<Vec<_>>(),
            &options,
            observer,
        )?;
        Ok(values.converged()?.chunks(model.states().len()).map(Vec::from).collect())
    }

    /// Writes a value function as a convex combination of deterministic ones, with one evaluation
    /// for each and no enumeration. `tol` is as for [`contains`](Self::contains).
    pub fn decompose(
        &self,
        values: &[f64],
        tol: Option<f64>,
        observer: &dyn Observer,
    ) -> Result<Decomposition> {
        let (probe, mdp, n) = (self.inside(values, tol)?, self.mdp(), self.free.len());
        self.check_count("the decomposition", n + 1)?;
        let brackets: Vec<Bracket> = (0..n).map(|state| probe.bracket(state)).collect();
        // Start from each state's upper action. Take as much of that policy as leaves the rest
        // inside, which makes some state's lower action tight; switch to it, and repeat.
        let mut policy: Vec<u32> = brackets.iter().map(|bracket| bracket.pairs[1]).collect();
        let mut room: Vec<f64> =
            brackets.iter().map(|bracket| (-bracket.gaps[0]).max(0.0)).collect();
        let mut parts =
            Decomposition { weights: Vec::new(), policies: Vec::new(), values: Vec::new() };
        watched(n * self.model.transitions(), observer, |watch| {
            let mut left = 1.0;
            while left > 1e-14 {
                let chance = mdp.dynamics.chances_of(&policy);
                let mut own = self.evaluate(&chance, watch)?;
                own.push(0.0);
                let advantages = mdp.advantages(&own);
                let open =
                    (0..n).filter(|&s| policy[s] != brackets[s].pairs[0] && policy[s] != NONE);
                let uses: Vec<_> =
                    open.map(|s| (s, -advantages[brackets[s].pairs[0] as usize])).collect();
                let limits = uses
                    .iter()
                    .filter(|(_, used)| *used > 0.0)
                    .map(|&(s, used)| (room[s].max(0.0) / used, s));
                let tight =
                    limits.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|&(limit, _)| limit < left);
                let weight = tight.map_or(left, |(limit, _)| limit);
                uses.iter().for_each(|&(state, used)| room[state] -= weight * used);
                tight.into_iter().for_each(|(_, state)| policy[state] = brackets[state].pairs[0]);
                left -= weight;
                if weight > 1e-14 {
                    parts.weights.push(weight);
                    parts.policies.push(self.policy(&chance));
                    parts.values.push(self.complete(&own));
                }
            }
            Ok(())
        })?;
        Ok(parts)
    }

    /// A path inside the polytope from one value function to another, with at most one straight
    /// segment for each free state. `tol` is as for [`contains`](Self::contains).
    pub fn staircase(
        &self,
        ends: [&[f64]; 2],
        tol: Option<f64>,
        observer: &dyn Observer,
    ) -> Result<Staircase> {
        let (mut chance, goal) =
            (self.inside(ends[0], tol)?.chances(), self.inside(ends[1], tol)?.chances());
        let dynamics = self.mdp().dynamics;
        let differs = |&state: &usize| {
            dynamics.pairs(state).any(|pair| (chance[pair] - goal[pair]).abs() > 1e-14)
        };
        let changed: Vec<usize> = (0..dynamics.states()).filter(differs).collect();
        self.check_count("the path", changed.len() + 1)?;
        let mut corners = chance.clone();
        for own in changed.iter().map(|&state| dynamics.pairs(state)) {
            chance[own.clone()].copy_from_slice(&goal[own]);
            corners.extend(&chance);
        }
        let work = changed.len() * self.model.transitions();
        Ok(Staircase {
            states: changed.iter().map(|&state| self.free[state]).collect(),
            policies: corners.chunks(chance.len()).map(|chance| self.policy(chance)).collect(),
            values: watched(work, observer, |watch| self.values_of(&corners, watch))?,
        })
    }
}
