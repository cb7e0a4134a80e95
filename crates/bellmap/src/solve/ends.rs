//! End components: the sets of states in which a policy can stay for ever.

use super::{Dynamics, Payoff};
use crate::linalg::digraph::Digraph;
use crate::linalg::{NONE, Sparse};

/// The maximal end components under some of the pairs.
pub struct EndComponents {
    /// The component of each state and of the end, or `NONE`.
    pub of: Vec<u32>,
    /// Whether each pair is sure to stay in its state's component.
    pub inner: Vec<bool>,
    pub count: usize,
}

/// For each state and the end, the pairs that can lead to it.
pub struct Inflow<'a> {
    dynamics: &'a Dynamics,
    kept: Vec<bool>,
    /// Nodes are the states, the end and then the pairs.
    graph: Digraph,
    state_of: Vec<u32>,
    first_pair: u32,
}

impl<'a> Inflow<'a> {
    pub fn new(dynamics: &'a Dynamics, keep: impl Fn(usize) -> bool) -> Self {
        let kept: Vec<bool> = (0..dynamics.pair_count()).map(keep).collect();
        let first_pair = dynamics.matrix.width();
        let outcomes = |node: usize| match node.checked_sub(first_pair).filter(|&pair| kept[pair]) {
            Some(pair) => dynamics.matrix.columns(pair).iter().copied(),
            None => [].iter().copied(),
        };
        let graph = Digraph::new(first_pair + dynamics.pair_count(), outcomes).reversed();
        Self {
            dynamics,
            kept,
            graph,
            state_of: dynamics.all_pairs().map(|(state, _)| state as u32).collect(),
            first_pair: first_pair as u32,
        }
    }

    /// Each pair that can lead to `state`, after its own state.
    fn pairs_into(&self, state: usize) -> impl Iterator<Item = (usize, usize)> {
        let pairs = self.graph.targets(state).iter().map(|node| (node - self.first_pair) as usize);
        pairs.map(|pair| (self.state_of[pair] as usize, pair))
    }

    /// Gives every state that `usable` pairs can lead to a `reached` one a pair that takes it
    /// nearer, and marks it as reached too.
    pub fn attract(
        &self,
        reached: &mut [bool],
        policy: &mut [u32],
        usable: impl Fn(usize, usize) -> bool,
    ) {
        let mut queue: std::collections::VecDeque<usize> =
            (0..reached.len()).filter(|&state| reached[state]).collect();
        while let Some(next) = queue.pop_front() {
            for (state, pair) in self.pairs_into(next) {
                if !reached[state] && usable(state, pair) {
                    // Any such pair gets there in the end, but one that seldom moves on takes ages.
                    let progress = |pair: usize| {
                        self.dynamics
                            .matrix
                            .row(pair)
                            .map(|(next, p)| if reached[next] { p } else { 0.0 })
                            .sum::<f64>()
                    };
                    let others = self
                        .dynamics
                        .pairs(state)
                        .filter(|&other| self.kept[other] && usable(state, other));
                    let likeliest =
                        others.max_by(|&a, &b| progress(a).total_cmp(&progress(b))).unwrap_or(pair);
                    (reached[state], policy[state]) = (true, likeliest as u32);
                    queue.push_back(state);
                }
            }
        }
    }

    /// Rules out every pair that can lead to a `lost` state. A state left with none is lost too.
    pub fn erode(&self, usable: &mut [bool], mut lost: Vec<usize>) {
        let dynamics = self.dynamics;
        let mut left = vec![0u32; dynamics.states()];
        dynamics.all_pairs().for_each(|(state, pair)| left[state] += u32::from(usable[pair]));
        while let Some(next) = lost.pop() {
            for (state, pair) in self.pairs_into(next) {
                if std::mem::take(&mut usable[pair]) {
                    left[state] -= 1;
                    lost.extend((left[state] == 0).then_some(state));
                }
            }
        }
    }
}

impl EndComponents {
    pub fn new(dynamics: &Dynamics, keep: impl Fn(usize, usize) -> bool) -> Self {
        let n = dynamics.states();
        let mut inner: Vec<bool> =
            dynamics.all_pairs().map(|(state, pair)| keep(state, pair)).collect();
        let mut inflow = None;
        loop {
            let components = dynamics.digraph(|pair| inner[pair]).components();
            let mut pruned = false;
            for (state, pair) in dynamics.all_pairs() {
                let leaves =
                    |&next: &u32| components.of.get(next as usize) != Some(&components.of[state]);
                if inner[pair] && dynamics.matrix.columns(pair).iter().any(leaves) {
                    (inner[pair], pruned) = (false, true);
                }
            }
            let stays = |state: usize| dynamics.pairs(state).any(|pair| inner[pair]);
            if !pruned {
                let (mut number, mut count, mut of) =
                    (vec![NONE; components.count], 0, vec![NONE; n + 1]);
                for state in (0..n).filter(|&state| stays(state)) {
                    let number = &mut number[components.of[state] as usize];
                    if *number == NONE {
                        (*number, count) = (count as u32, count + 1);
                    }
                    of[state] = *number;
                }
                return Self { of, inner, count };
            }
            // Without this, a long chain would lose one state for each search of the whole.
            let lost = (0..n).filter(|&state| !stays(state)).collect();
            inflow
                .get_or_insert_with(|| Inflow::new(dynamics, |pair| inner[pair]))
                .erode(&mut inner, lost);
        }
    }

    /// Each state that is in a component, after that component.
    pub fn members(&self) -> impl Iterator<Item = (usize, usize)> {
        self.of
            .iter()
            .enumerate()
            .filter(|&(_, &component)| component != NONE)
            .map(|(state, &component)| (component as usize, state))
    }
}

/// A model in which each end component has become its first state. No state changes its number.
pub struct Quotient {
    pub dynamics: Dynamics,
    pub payoff: Payoff,
    /// The state that stands for each state, and for the end.
    pub leader: Vec<u32>,
    /// The original of each pair, or `NONE` for stopping.
    pub origin: Vec<u32>,
}

impl Quotient {
    /// A component gets the allowed pairs that leave it, and one that stops for `stop[component]`
    /// unless that is -inf.
    pub fn new(dynamics: &Dynamics, payoff: &Payoff, ends: &EndComponents, stop: &[f64]) -> Self {
        let n = dynamics.states();
        let mut members = vec![Vec::new(); ends.count];
        ends.members().for_each(|(component, state)| members[component].push(state));
        let leader: Vec<u32> = (0..=n)
            .map(|state| members.get(ends.of[state] as usize).map_or(state, |all| all[0]) as u32)
            .collect();

        let mut matrix = Sparse::with_capacity(
            n + 1,
            dynamics.pair_count() + ends.count,
            dynamics.matrix.entries() + ends.count,
        );
        let (mut first_pair, mut origin, mut expected) = (vec![0], Vec::new(), Vec::new());
        for state in 0..n {
            if leader[state] as usize == state {
                let (component, alone) = (ends.of[state] as usize, [state]);
                let pairs = members
                    .get(component)
                    .map_or(&alone[..], |all| all)
                    .iter()
                    .flat_map(|&member| dynamics.pairs(member));
                for pair in pairs.filter(|&pair| payoff.allows(pair) && !ends.inner[pair]) {
                    matrix.push_row(dynamics.matrix.row(pair).map(|(next, p)| (leader[next], p)));
                    origin.push(pair as u32);
                    expected.push(payoff.expected[pair]);
                }
                // With no way out, the component needs a pair all the same, or it would be worth 0.
                if let Some(&stop) = stop.get(component) {
                    matrix.push_row([(n as u32, 1.0)]);
                    origin.push(NONE);
                    expected.push(stop);
                }
            }
            first_pair.push(origin.len() as u32);
        }
        let mut quotient = Dynamics::new(first_pair, matrix);
        quotient.rounding = dynamics.rounding;
        Self { dynamics: quotient, payoff: Payoff { expected, ..*payoff }, leader, origin }
    }

    /// From values of the quotient to values of every state.
    pub fn lift(&self, values: &[f64]) -> Vec<f64> {
        self.leader.iter().map(|&leader| values[leader as usize]).collect()
    }
}
