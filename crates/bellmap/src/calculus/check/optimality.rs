//! Whether a reward preserves optimality (Definition 6), decided exactly and in linear time.
//!
//! By Proposition 16 it does when all actions tie under all dynamics. That condition is affine in
//! each pair's probabilities once denominators are cleared, so deterministic dynamics suffice. Call
//! a state a *fork* if, for some choice of one edge in every other state, its own edges differ in
//! value. The reward preserves optimality exactly when no state with two actions is a fork.
//!
//! A state with an edge that breaks the fit is a fork. Any other state is worth a constant, or a
//! constant plus γ^k times the value of the one fork that all its paths reach in k steps. It is a
//! fork itself when its successors disagree on that fork or on k. Nothing here is numerical, so a
//! fault is found however far from a choice it lies.

use rustc_hash::FxHashMap;

use super::Evidence;
use super::returns::{Fit, Topology, lasso};
use crate::calculus::closure::Closure;
use crate::calculus::path::integral;
use crate::linalg::NONE;

struct Forks<'a> {
    graph: &'a Closure,
    fit: &'a Fit<'a>,
    /// Each state's distance from a breaking edge and the fork that it hangs on, or twice `NONE`.
    signature: Vec<(u32, u32)>,
}

impl Forks<'_> {
    fn after(&self, edge: usize) -> (u32, u32) {
        self.signature[self.graph.to(edge)]
    }

    /// The edge that brings a break nearest.
    fn nearest(&self, state: usize) -> usize {
        let out = self.graph.out(state);
        out.clone().min_by_key(|&edge| self.after(edge).0).unwrap_or(out.start)
    }

    /// Two edges of different actions, the first like `like` and the second not, by `kind`.
    fn rivals<K: PartialEq>(&self, like: usize, kind: impl Fn(usize) -> K) -> Option<[usize; 2]> {
        let (out, action) =
            (self.graph.out(self.graph.from(like)), |e: usize| self.graph.edges[e].action);
        let unlike = out.clone().find(|&edge| kind(edge) != kind(like))?;
        if action(unlike) != action(like) {
            return Some([like, unlike]);
        }
        let third = out.clone().find(|&edge| action(edge) != action(like))?;
        Some(if kind(third) == kind(like) { [third, unlike] } else { [like, third] })
    }

    /// Choices under which one of two states of different signatures meets a break, and the other
    /// does so later or never.
    fn steer(&self, mut walkers: [usize; 2]) -> Option<FxHashMap<usize, usize>> {
        let (mut choices, distance) =
            (FxHashMap::default(), |state: usize| self.signature[state].0);
        while distance(walkers[0]) == distance(walkers[1]) && distance(walkers[0]) > 0 {
            let apart = |[leader, other]: [usize; 2]| {
                let lead = self.nearest(leader);
                Some([
                    lead,
                    self.graph.out(other).find(|&edge| self.after(edge) != self.after(lead))?,
                ])
            };
            let edges = apart(walkers).or_else(|| apart([walkers[1], walkers[0]]))?;
            choices.extend(edges.map(|edge| (self.graph.from(edge), edge)));
            walkers = edges.map(|edge| self.graph.to(edge));
        }
        let mut leader = walkers[0];
        while distance(leader) > 0 {
            choices.insert(leader, self.nearest(leader));
            leader = self.graph.to(choices[&leader]);
        }
        choices.insert(leader, self.graph.out(leader).find(|&edge| self.fit.breaks(edge))?);
        Some(choices)
    }

    /// Two policies that differ only in `state`, if it is a fork with two actions.
    fn evidence(&self, state: usize) -> Option<Evidence> {
        let Self { graph, fit, .. } = *self;
        let (rivals, choices) = if self.signature[state].0 == 0 {
            (self.rivals(fit.routes.edge(state), |edge| fit.breaks(edge))?, FxHashMap::default())
        } else {
            let rivals = self.rivals(self.nearest(state), |edge| self.after(edge))?;
            (rivals, self.steer(rivals.map(|edge| graph.to(edge)))?)
        };
        let lassos = rivals.map(|first| {
            lasso(graph, state, |at| match at == state {
                true => first,
                false => choices.get(&at).copied().unwrap_or(fit.routes.edge(at)),
            })
        });
        // The returns themselves can agree to the last bit when the break is far away.
        let gain = |&edge: &usize| if fit.breaks(edge) { fit.miss(edge) } else { 0.0 };
        let [first, second] = lassos.each_ref().map(|[steps, cycle]| {
            integral(steps.iter().map(gain), cycle.iter().map(gain), graph.gamma)
        });
        let paths = lassos.map(|[steps, cycle]| graph.path(&steps, &cycle));
        Some(Evidence::Paths { paths, difference: first - second })
    }
}

/// Two policies that the reward tells apart under some dynamics, if there are any.
pub fn refute(fit: &Fit, topology: &Topology) -> Option<Evidence> {
    let graph = fit.routes.graph;
    let broken =
        (0..graph.nodes() as u32).filter(|&s| graph.out(s as usize).any(|e| fit.breaks(e)));
    let mut seen = vec![false; graph.nodes()];
    let layers =
        topology.backward.search(broken, |state| !std::mem::replace(&mut seen[state], true));
    let mut forks = Forks { graph, fit, signature: vec![(NONE, NONE); graph.nodes()] };
    // With no discounted future, only a state's own edges count.
    let reach = if graph.gamma == 0.0 { 1 } else { usize::MAX };
    for (layer, distance) in layers.iter().zip(0..).take(reach) {
        for &state in layer {
            let out = graph.out(state as usize);
            let first = forks.after(out.start);
            let is_fork = distance == 0 || out.clone().any(|edge| forks.after(edge) != first);
            forks.signature[state as usize] = (distance, if is_fork { state } else { first.1 });
        }
        let own_forks = layer.iter().filter(|&&state| forks.signature[state as usize].1 == state);
        if let Some(evidence) =
            own_forks.into_iter().find_map(|&state| forks.evidence(state as usize))
        {
            return Some(evidence);
        }
    }
    None
}
