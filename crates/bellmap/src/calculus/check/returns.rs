//! One infinite path from each state. Its return is the only candidate for the potential, with the
//! sign changed (Proposition 2), so any edge that misses it refutes conservativeness.

use crate::calculus::closure::Closure;
use crate::calculus::path::integral;
use crate::linalg::NONE;
use crate::linalg::digraph::{Components, Digraph};

/// Which loops the paths make for.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    /// The nearest short one, which keeps witnesses small.
    Nearest,
    /// One in each closed class, so that paths meet.
    Shared,
    /// One in each strongly connected component, never leaving it.
    Within,
}

pub struct Topology {
    pub forward: Digraph,
    pub backward: Digraph,
    pub components: Components,
}

impl Topology {
    pub fn new(graph: &Closure) -> Self {
        let forward = graph.digraph();
        Self { backward: forward.reversed(), components: forward.components(), forward }
    }
}

/// The paths, as a choice of one edge in each state.
pub struct Routes<'a> {
    pub graph: &'a Closure,
    /// `NONE` only under [`Aim::Within`], in a state that is on no loop.
    choice: Vec<u32>,
    /// The state on its loop that each path is measured to.
    pub root: Vec<u32>,
    /// The steps that it takes to get there.
    pub depth: Vec<u32>,
    /// Each state but a root comes after the one that it leads to.
    order: Vec<u32>,
}

impl<'a> Routes<'a> {
    pub fn new(graph: &'a Closure, topology: &Topology, aim: Aim) -> Self {
        let (n, class) = (graph.nodes(), &topology.components.of);
        let (choice, root) = (vec![NONE; n], vec![NONE; n]);
        let mut routes = Self { graph, choice, root, depth: vec![0; n], order: Vec::new() };
        let stays = |state: u32| graph.hop(state as usize, state).is_some();
        let admits = |from: usize, to: usize| aim != Aim::Within || class[from] == class[to];
        if aim == Aim::Nearest {
            (0..n as u32).filter(|&state| stays(state)).for_each(|state| routes.plant(state));
            for state in 0..n {
                let returns = |&&other: &&u32| {
                    routes.root[other as usize] == NONE
                        && graph.hop(other as usize, state as u32).is_some()
                };
                if routes.root[state] == NONE
                    && let Some(&partner) = topology.forward.targets(state).iter().find(returns)
                {
                    routes.plant(state as u32);
                    routes.attach(partner as usize, state);
                    routes.choose(state, partner as usize);
                }
            }
            routes.spread(0, topology, admits);
        }
        // A class comes before all that lead to it, and the sink before any other.
        let mut roots: Vec<u32> =
            (0..n as u32).filter(|&s| routes.root[s as usize] == NONE).collect();
        roots.sort_by_cached_key(|&s| (s as usize != n - 1, class[s as usize], !stays(s)));
        for state in roots {
            if routes.root[state as usize] == NONE {
                routes.plant(state);
                routes.spread(routes.order.len() - 1, topology, admits);
            }
        }
        routes
    }

    fn choose(&mut self, state: usize, next: usize) {
        self.choice[state] =
            self.graph.hop(state, next as u32).map_or(NONE, |hop| hop.least() as u32);
    }

    fn plant(&mut self, root: u32) {
        self.root[root as usize] = root;
        self.choose(root as usize, root as usize);
        self.order.push(root);
    }

    fn attach(&mut self, state: usize, next: usize) {
        (self.root[state], self.depth[state]) = (self.root[next], self.depth[next] + 1);
        self.choose(state, next);
        self.order.push(state as u32);
    }

    /// Searches backwards from `order[done..]`. A root's first way back closes its shortest loop.
    fn spread(
        &mut self,
        mut done: usize,
        topology: &Topology,
        admits: impl Fn(usize, usize) -> bool,
    ) {
        while let Some(next) = self.order.get(done).map(|&next| next as usize) {
            for state in topology.backward.targets(next).iter().map(|&state| state as usize) {
                if self.root[state] == NONE && admits(state, next) {
                    self.attach(state, next);
                } else if self.choice[state] == NONE && self.root[next] as usize == state {
                    self.choose(state, next);
                }
            }
            done += 1;
        }
    }

    pub fn edge(&self, state: usize) -> usize {
        self.choice[state] as usize
    }

    /// The edges from a state to its root.
    pub fn to_root(&self, mut state: usize) -> Vec<usize> {
        let steps = 0..self.depth[state];
        steps
            .map(|_| {
                let edge = self.edge(state);
                state = self.graph.to(edge);
                edge
            })
            .collect()
    }

    /// An edge, and those that follow it to a root.
    pub fn by_way_of(&self, edge: usize) -> Vec<usize> {
        [vec![edge], self.to_root(self.graph.to(edge))].concat()
    }

    /// The length of the loop of a root.
    pub fn lap(&self, root: usize) -> u32 {
        1 + self.depth[self.graph.to(self.edge(root))]
    }

    /// Each state's return of a number on the edges.
    pub fn returns(&self, on_edge: impl Fn(usize) -> f64) -> Vec<f64> {
        let (mut values, gamma) = (vec![0.0; self.choice.len()], self.graph.gamma);
        for state in self.order.iter().map(|&state| state as usize) {
            let edge = self.edge(state);
            values[state] = match self.depth[state] {
                0 if edge == NONE as usize => 0.0,
                0 => {
                    integral([].into_iter(), self.by_way_of(edge).into_iter().map(&on_edge), gamma)
                }
                _ => on_edge(edge) + gamma * values[self.graph.to(edge)],
            };
        }
        values
    }
}

/// How each edge agrees with the returns of some routes.
pub struct Fit<'a> {
    pub routes: Routes<'a>,
    pub values: Vec<f64>,
    /// How far each edge's reward may be off.
    pub slack: &'a [f64],
    /// How far that lets each value be off.
    errors: Vec<f64>,
}

impl<'a> Fit<'a> {
    pub fn new(routes: Routes<'a>, slack: &'a [f64]) -> Self {
        let values = routes.returns(|edge| routes.graph.edges[edge].reward);
        Self { errors: routes.returns(|edge| slack[edge]), routes, values, slack }
    }

    /// What taking an edge gains over the state's own route.
    pub fn miss(&self, edge: usize) -> f64 {
        let graph = self.routes.graph;
        graph.edges[edge].reward + graph.gamma * self.values[graph.to(edge)]
            - self.values[graph.from(edge)]
    }

    /// Whether rounding cannot explain that.
    pub fn breaks(&self, edge: usize) -> bool {
        let graph = self.routes.graph;
        let errors = graph.gamma * self.errors[graph.to(edge)] + self.errors[graph.from(edge)];
        self.miss(edge).abs() > self.slack[edge] + errors
    }

    /// Of the breaking edges that pass `wanted`, the plainest: it misses by much, on short paths.
    pub fn plainest(&self, wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let Routes { graph, depth, .. } = &self.routes;
        let breaking = (0..graph.edges.len()).filter(|&edge| self.breaks(edge) && wanted(edge));
        let largest = breaking.clone().map(|edge| self.miss(edge).abs()).fold(0.0, f64::max);
        let plain = breaking.filter(|&edge| self.miss(edge).abs() >= 1e-3 * largest);
        plain.min_by_key(|&edge| depth[graph.from(edge)] + depth[graph.to(edge)])
    }
}

/// The steps, and then the loop, of the path that takes `choice` in each state.
pub fn lasso(
    graph: &Closure,
    mut state: usize,
    choice: impl Fn(usize) -> usize,
) -> [Vec<usize>; 2] {
    let (mut seen, mut steps) = (rustc_hash::FxHashMap::default(), Vec::new());
    while *seen.entry(state).or_insert(steps.len()) == steps.len() {
        steps.push(choice(state));
        state = graph.to(choice(state));
    }
    let cycle = steps.split_off(seen[&state]);
    [steps, cycle]
}
