//! Diamonds and their curl (Definitions 7 and 8).

use super::Path;
use super::closure::{Closure, Hop};
use crate::error::reject;
use crate::observer::{Watch, watched};
use crate::{Model, Observer, Result};

/// Two paths of two steps with the same start and the same end.
///
/// All episodes end in the same place and then stay there for nothing, so a path that ends its
/// episode, or reaches a state with no rows, may show only one step.
#[derive(Clone, Debug, PartialEq)]
pub struct Diamond {
    /// The two paths.
    pub paths: [Path; 2],
    /// The first one's line integral less the second's.
    pub curl: f64,
}

impl Diamond {
    fn new(paths: [Path; 2]) -> Self {
        Self { curl: paths[0].integral - paths[1].integral, paths }
    }

    fn of(graph: &Closure, sides: Sides) -> Self {
        Self::new(sides.map(|side| graph.path(&side, &[])))
    }
}

/// A diamond's edges.
pub type Sides = [[usize; 2]; 2];

/// Every diamond, made only when it is asked for. Each pair of distinct paths comes once.
pub struct Diamonds {
    graph: Closure,
    next_state: usize,
    /// The paths of two steps from the last state, in order of where they end.
    paths: Vec<[usize; 2]>,
    last: (usize, usize),
}

impl Iterator for Diamonds {
    type Item = Diamond;

    fn next(&mut self) -> Option<Diamond> {
        let Self { graph, next_state, paths, last: (first, second) } = self;
        loop {
            *second += 1;
            if paths
                .get(*second)
                .is_some_and(|other| graph.to(other[1]) == graph.to(paths[*first][1]))
            {
                return Some(Diamond::of(graph, [paths[*first], paths[*second]]));
            }
            (*first, *second) = (*first + 1, *first + 1);
            if *first >= paths.len() {
                if *next_state == graph.nodes() {
                    return None;
                }
                let onward = |edge| graph.out(graph.to(edge)).map(move |later| [edge, later]);
                *paths = graph.out(*next_state).flat_map(onward).collect();
                paths.sort_by_key(|path| graph.to(path[1]));
                (*first, *second, *next_state) = (0, 0, *next_state + 1);
            }
        }
    }
}

/// Finds each state's diamond of largest curl from the best and worst way to each end.
pub struct CurlSearch<'a> {
    graph: &'a Closure,
    /// How far each edge's reward may be off. Empty if not at all.
    slack: &'a [f64],
    /// For each state, the hop whose edges differ most.
    widest: Vec<Hop>,
    /// For each end, the least and the greatest return that the slack leaves certain.
    ends: Vec<[(f64, [u32; 2]); 2]>,
    touched: Vec<u32>,
}

const UNTOUCHED: [(f64, [u32; 2]); 2] = [(f64::INFINITY, [0; 2]), (f64::NEG_INFINITY, [0; 2])];

impl<'a> CurlSearch<'a> {
    pub fn new(graph: &'a Closure, slack: &'a [f64]) -> Self {
        let ends = vec![UNTOUCHED; graph.nodes()];
        let mut search = Self { graph, slack, widest: Vec::new(), ends, touched: Vec::new() };
        let width = |hop: Hop| search.extremes(hop)[1] - search.extremes(hop)[0];
        let widest = |from| {
            let hops = graph.hops(from);
            hops.iter()
                .fold(hops[0], |widest, &hop| if width(hop) > width(widest) { hop } else { widest })
        };
        search.widest = (0..graph.nodes()).map(widest).collect();
        search
    }

    #[inline(always)]
    fn extremes(&self, hop: Hop) -> [f64; 2] {
        let slack = |edge: usize| self.slack.get(edge).copied().unwrap_or(0.0);
        [
            self.graph.edges[hop.least()].reward + slack(hop.least()),
            self.graph.edges[hop.greatest()].reward - slack(hop.greatest()),
        ]
    }

    #[inline(always)]
    fn reach(&mut self, first: Hop, before: [f64; 2], second: Hop) {
        let after = self.extremes(second);
        let [low, high] = [0, 1].map(|side| before[side] + self.graph.gamma * after[side]);
        let [least, greatest] = &mut self.ends[second.to as usize];
        if least.0 == f64::INFINITY {
            self.touched.push(second.to);
        }
        if low < least.0 {
            *least = (low, [first.least() as u32, second.least() as u32]);
        }
        if high > greatest.0 {
            *greatest = (high, [first.greatest() as u32, second.greatest() as u32]);
        }
    }

    /// The hop to the state with most successors. Those are looked up, so one hub costs nothing.
    fn busiest(&self, state: usize) -> Hop {
        let (hops, onward) =
            (self.graph.hops(state), |hop: Hop| self.graph.hops(hop.to as usize).len());
        hops.iter().fold(hops[0], |most, &hop| if onward(hop) > onward(most) { hop } else { most })
    }

    /// The number of steps that [`from`](Self::from) takes.
    pub fn cost(&self, state: usize) -> usize {
        let onward = |hop: &Hop| self.graph.hops(hop.to as usize).len();
        self.graph.hops(state).iter().map(onward).sum::<usize>() - onward(&self.busiest(state))
    }

    /// The diamond from `state` whose curl most exceeds its slack, and by how much, if any does.
    pub fn from(&mut self, state: usize) -> Option<(f64, Sides)> {
        let (graph, busiest) = (self.graph, self.busiest(state));
        for &first in graph.hops(state).iter().filter(|hop| hop.to != busiest.to) {
            let before = self.extremes(first);
            graph
                .hops(first.to as usize)
                .iter()
                .for_each(|&second| self.reach(first, before, second));
        }
        let before = self.extremes(busiest);
        self.reach(busiest, before, self.widest[busiest.to as usize]);
        let mut best: Option<(f64, Sides)> = None;
        while let Some(end) = self.touched.pop() {
            if let Some(second) = graph.hop(busiest.to as usize, end) {
                self.reach(busiest, before, second);
            }
            let [least, greatest] = std::mem::replace(&mut self.ends[end as usize], UNTOUCHED);
            if greatest.0 - least.0 > best.map_or(0.0, |best| best.0) {
                let sides = [greatest.1, least.1].map(|side| side.map(|edge| edge as usize));
                best = Some((greatest.0 - least.0, sides));
            }
        }
        best
    }
}

fn largest(graph: &Closure, watch: Watch) -> Result<Option<Diamond>> {
    let (mut search, mut best) = (CurlSearch::new(graph, &[]), None::<(f64, Sides)>);
    for state in 0..graph.nodes() {
        if state.is_multiple_of(64) {
            watch.check("looking at diamonds", None)?;
        }
        best = search.from(state).filter(|own| best.is_none_or(|best| own.0 > best.0)).or(best);
    }
    Ok(best.map(|(_, sides)| Diamond::of(graph, sides)))
}

impl Model {
    /// The curl of a reward on one diamond. Its paths are given as for
    /// [`line_integral`](Self::line_integral).
    pub fn curl(&self, reward: Option<&str>, first: &[&str], second: &[&str]) -> Result<Diamond> {
        let paths =
            [self.line_integral(reward, first, &[])?, self.line_integral(reward, second, &[])?];
        let is_dead_end = |state: usize| self.shape.graph.dynamics.pairs(state).is_empty();
        let ends = |path: &Path| match path.steps[..] {
            [only] if only.terminal || is_dead_end(only.next_state) => Some((only.state, None)),
            [first, last] => Some((first.state, (!last.terminal).then_some(last.next_state))),
            _ => None,
        };
        if ends(&paths[0]).is_none() || ends(&paths[0]) != ends(&paths[1]) {
            reject!(
                "a diamond is two paths of two steps, from one state to one state or to the end"
            );
        }
        Ok(Diamond::new(paths))
    }

    /// A diamond on which the reward's curl is largest, or `None` if it is 0 on all.
    ///
    /// No diamonds are listed. Time is at most proportional to the number of pairs of states in a
    /// row that each state can lead to.
    pub fn max_curl(
        &self,
        reward: Option<&str>,
        observer: &dyn Observer,
    ) -> Result<Option<Diamond>> {
        let graph = Closure::new(self, self.reward(reward)?)?;
        watched(self.transitions(), observer, |watch| largest(&graph, watch))
    }

    /// All diamonds with their curl, lazily, in order of the state that they start from.
    pub fn diamonds(&self, reward: Option<&str>) -> Result<Diamonds> {
        let graph = Closure::new(self, self.reward(reward)?)?;
        Ok(Diamonds { graph, next_state: 0, paths: Vec::new(), last: (0, 0) })
    }
}
