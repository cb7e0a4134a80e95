//! Gauss-Seidel that moves outwards from where the news is, and skips what has settled.
//!
//! A plain sweep carries a reward one step. This carries it across the whole model, working on a
//! narrow band of states at a time, so the work stays in cache.

use super::Mdp;
use crate::Result;
use crate::linalg::Sparse;
use crate::linalg::digraph::{Digraph, Layers};
use crate::linalg::vector::Extent;
use crate::observer::Watch;

/// Layers that the front advances in a pass.
const PACE: usize = 2;
/// States that are backed up, and that settle, together.
const GROUP: usize = 32;

/// A change is settled when it is within `absolute` plus `relative` times the value.
#[derive(Clone, Copy)]
pub struct Settled {
    pub absolute: f64,
    pub relative: f64,
    /// The most backups that a state gets.
    pub patience: u32,
}

impl Settled {
    /// Stores a state's new value, and says whether the change is not settled.
    #[inline(always)]
    fn store(self, old: &mut f64, new: f64) -> bool {
        (new - std::mem::replace(old, new)).abs() > self.absolute + self.relative * new.abs()
    }
}

/// A Bellman residual, of which the part above `level` comes from better actions and the rest
/// from an evaluation that stopped early.
#[derive(Clone, Copy)]
pub struct News<'a> {
    pub residual: &'a [f64],
    pub level: f64,
}

pub struct Front<'a> {
    mdp: Mdp<'a>,
    predecessors: Digraph,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Due {
    No,
    /// The values have settled under the held actions; others may now be better.
    Check,
    /// A successor has changed.
    Backup,
}

/// Neighbours in the order of the front, with a copy of the backup of each one's best action.
struct Group {
    /// Self-loops are solved for, and the discount is multiplied in.
    rows: Sparse,
    reward: [f64; GROUP],
    /// Bit i says that the i-th state can lead to itself.
    loops: u32,
    /// The groups that can lead into this one.
    upstream: Vec<u32>,
    backups: u32,
    /// Changes that the last evaluation left here anyway.
    noise: f64,
}

impl<'a> Front<'a> {
    pub fn new(mdp: Mdp<'a>) -> Self {
        let dynamics = mdp.dynamics;
        let onwards = |state| dynamics.successors(state).iter().copied();
        Self { mdp, predecessors: Digraph::new(dynamics.states(), onwards).reversed() }
    }

    /// The states from which no cycle can be reached, each after its successors.
    fn acyclic(&self) -> Layers {
        let mut waiting: Vec<u32> =
            self.predecessors.in_degrees().iter().map(|successors| successors + 1).collect();
        self.predecessors.search(0..waiting.len() as u32, |state| {
            waiting[state] -= 1;
            waiting[state] == 0
        })
    }

    /// Up to `most` states, by their distance to the news.
    pub fn around(&self, news: News, mut most: usize) -> Layers {
        let mut seen = vec![false; news.residual.len()];
        let seeds =
            (0..seen.len() as u32).filter(|&state| news.residual[state as usize] > news.level);
        self.predecessors.search(seeds, |state| {
            let admitted = most > 0 && !std::mem::replace(&mut seen[state], true);
            most -= usize::from(admitted);
            admitted
        })
    }

    /// The states that pass `keep`: the acyclic ones, then the rest by their distance to those
    /// with the highest `score`, and likewise for those that cannot reach these.
    pub fn layers(&self, score: &[f64], keep: impl Fn(usize) -> bool) -> Layers {
        let n = self.predecessors.nodes();
        let mut layers = Layers { nodes: Vec::with_capacity(n), offsets: vec![0] };
        let mut placed = vec![false; n];
        let mut add = |layer: &mut dyn Iterator<Item = u32>| {
            layers.nodes.extend(layer.filter(|&state| {
                keep(state as usize) && !std::mem::replace(&mut placed[state as usize], true)
            }));
            layers.offsets.push(layers.nodes.len() as u32);
        };
        let acyclic = self.acyclic();
        acyclic.iter().for_each(|layer| add(&mut layer.iter().copied()));
        if acyclic.nodes.len() == n {
            return layers;
        }
        // A state with no actions has a value of 0, which is no news.
        let acting =
            || (0..n as u32).filter(|&state| !self.mdp.dynamics.pairs(state as usize).is_empty());
        let score = |state: u32| score[state as usize];
        let extent = acting().fold(Extent::EMPTY, |extent, state| extent.with(score(state)));
        let mut seen = vec![false; n];
        let mut search = |seeds: &mut dyn Iterator<Item = u32>, seen: &mut [bool]| {
            let around =
                self.predecessors.search(seeds, |state| !std::mem::replace(&mut seen[state], true));
            around.iter().for_each(|layer| add(&mut layer.iter().copied()));
        };
        search(
            &mut acting().filter(|&state| score(state) >= extent.high - 1e-3 * extent.span()),
            &mut seen,
        );
        let mut rest: Vec<u32> = acting().filter(|&state| !seen[state as usize]).collect();
        rest.sort_by(|&a, &b| score(b).total_cmp(&score(a)));
        for seed in rest {
            if !seen[seed as usize] {
                search(&mut [seed].into_iter(), &mut seen);
            }
        }
        layers
    }

    /// Moves the front once over `layers`, and says whether all of them settled. With `news` it
    /// starts only where there is some.
    pub fn cross(
        &self,
        layers: &Layers,
        news: Option<News>,
        values: &mut [f64],
        settled: Settled,
        watch: Watch,
    ) -> Result<bool> {
        let stale = |state: usize| news.is_none_or(|news| news.residual[state] > news.level);
        let members: Vec<&[u32]> = layers.nodes.chunks(GROUP).collect();
        let count = members.len();
        // States outside the layers belong to one more group, which is never visited.
        let mut group_of = vec![count as u32; self.predecessors.nodes()];
        layers
            .nodes
            .iter()
            .zip(0..)
            .for_each(|(&state, at)| group_of[state as usize] = at / GROUP as u32);
        let is_stale = |states: &&[u32]| {
            if states.iter().any(|&state| stale(state as usize)) { Due::Backup } else { Due::No }
        };
        let mut due: Vec<Due> = members.iter().map(is_stale).chain([Due::No]).collect();
        let mut groups: Vec<Option<Box<Group>>> =
            std::iter::repeat_with(|| None).take(count).collect();

        let mut listed = vec![false; count + 1];
        let mut limits =
            layers.offsets.iter().step_by(PACE).map(|&limit| (limit as usize).div_ceil(GROUP));
        let (mut lowest, mut given_up, mut visits) = (0, 0, 0u32);
        while lowest < count {
            let limit = limits.next().unwrap_or(count);
            // Where little settles, as in diffusion, the front can only pass on the policy.
            let hopeless = given_up >= (count / 8).clamp(4, 16)
                && 2 * given_up > lowest
                && settled.relative == 0.0;
            let patience = if hopeless { settled.patience.min(12) } else { settled.patience };
            for at in std::mem::replace(&mut lowest, limit)..limit {
                let reason = std::mem::replace(&mut due[at], Due::No);
                if reason == Due::No {
                    continue;
                }
                let group = groups[at]
                    .get_or_insert_with(|| self.group(members[at], &group_of, &mut listed, news));
                let settled = Settled { absolute: settled.absolute.max(group.noise), ..settled };
                if group.backups >= patience {
                    given_up +=
                        usize::from(std::mem::replace(&mut group.backups, u32::MAX) != u32::MAX);
                    continue;
                }
                group.backups += 1;
                // Actions change early, so they are reviewed at ever longer intervals.
                let review = reason == Due::Check
                    || group.backups.is_power_of_two()
                    || group.backups.is_multiple_of(16);
                let changed = match review {
                    true => group.improve(self.mdp, members[at], values, settled),
                    false => group.evaluate(members[at], values, settled),
                };
                if !review {
                    (due[at], lowest) = (Due::Check, lowest.min(at));
                }
                if changed {
                    group.upstream.iter().for_each(|&other| due[other as usize] = Due::Backup);
                    lowest =
                        lowest.min(group.upstream.first().map_or(count, |&first| first as usize));
                }
                visits = visits.wrapping_add(1);
                if visits % 4096 == 0 {
                    watch.check("solving", None)?;
                }
            }
        }
        Ok(given_up == 0)
    }

    fn group(
        &self,
        states: &[u32],
        group_of: &[u32],
        listed: &mut [bool],
        news: Option<News>,
    ) -> Box<Group> {
        let dynamics = self.mdp.dynamics;
        let (mut upstream, mut loops) = (Vec::with_capacity(8), 0);
        for (at, &state) in states.iter().enumerate() {
            let onwards = dynamics.successors(state as usize);
            loops |= u32::from(onwards.contains(&state)) << at;
            let before = self
                .predecessors
                .targets(state as usize)
                .iter()
                .map(|&before| group_of[before as usize]);
            upstream.extend(
                before.filter(|&other| !std::mem::replace(&mut listed[other as usize], true)),
            );
        }
        upstream.iter().for_each(|&other| listed[other as usize] = false);
        upstream.sort_unstable();
        let entries = states.iter().map(|&state| {
            dynamics
                .pairs(state as usize)
                .next()
                .map_or(0, |pair| dynamics.matrix.range(pair).len())
        });
        let rows = Sparse::with_capacity(dynamics.matrix.width(), states.len(), entries.sum());
        let noise = |news: News| {
            states
                .iter()
                .map(|&state| news.residual[state as usize].abs())
                .fold(0.0, f64::max)
                .min(0.5 * news.level)
        };
        Box::new(Group {
            noise: news.map_or(0.0, |news| 2.0 * noise(news)),
            rows,
            reward: [0.0; GROUP],
            loops,
            upstream,
            backups: 0,
        })
    }
}

impl Group {
    /// Backs up each state with its best action, and holds that action.
    fn improve(&mut self, mdp: Mdp, states: &[u32], values: &mut [f64], settled: Settled) -> bool {
        let Mdp { dynamics, payoff, gamma } = mdp;
        let (matrix, mut changed) = (&dynamics.matrix, false);
        self.rows.clear();
        for (at, state) in states.iter().map(|&state| state as usize).enumerate() {
            let (product, loops) = (matrix.times(values), self.loops >> at & 1 == 1);
            let stay = |pair| {
                gamma
                    * matrix
                        .row(pair)
                        .map(|(next, p)| if next == state { p } else { 0.0 })
                        .sum::<f64>()
            };
            let (mut best, mut winner) = (f64::NEG_INFINITY, usize::MAX);
            for pair in dynamics.pairs(state) {
                let mut q = payoff.expected[pair] + gamma * product.row(pair);
                if loops {
                    let stay = stay(pair);
                    q = (q - stay * values[state]) / (1.0 - stay);
                }
                winner = std::hint::select_unpredictable(q > best, pair, winner);
                best = if q > best { q } else { best };
            }
            if winner == usize::MAX {
                self.rows.push_row([]);
                continue;
            }
            let repeats = if loops { 1.0 / (1.0 - stay(winner)) } else { 1.0 };
            self.reward[at] = repeats * payoff.expected[winner];
            self.rows.push_mapped(matrix, winner, |next, p| {
                if next == state { 0.0 } else { repeats * gamma * p }
            });
            changed |= settled.store(&mut values[state], best);
        }
        changed
    }

    /// Backs up each state with the action that it holds.
    fn evaluate(&self, states: &[u32], values: &mut [f64], settled: Settled) -> bool {
        let mut changed = false;
        for (at, (&state, reward)) in states.iter().zip(self.reward).enumerate() {
            let value = reward + self.rows.times(values).row(at);
            changed |= settled.store(&mut values[state as usize], value);
        }
        changed
    }
}
