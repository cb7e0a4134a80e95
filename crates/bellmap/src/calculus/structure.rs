//! The two things that make a Laplacian hard, found exactly from the graph: chains that dangle,
//! and components on which some potential has no gradient.

use crate::linalg::{NONE, Sparse};

/// A state that hangs by one edge, so that its potential can absorb that edge's mean reward.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub state: u32,
    pub stem: u32,
    /// Whether the edge runs from the leaf to its stem.
    pub is_source: bool,
}

/// The leaves in the order in which they come off. `ground` is positive where a state is held.
pub fn peel(edges: &Sparse, ground: &[f64]) -> Vec<Leaf> {
    let n = edges.height();
    let lone = |state: usize| ground[state] == 0.0 && edges.range(state).len() <= 1;
    if !(0..n).any(lone) {
        return Vec::new();
    }
    // A leaf's one neighbour is the XOR of all that it has left.
    let (mut outgoing, mut incoming, mut neighbours) =
        (vec![0u32; n], vec![0u32; n], vec![0u32; n]);
    for state in 0..n {
        outgoing[state] = edges.range(state).len() as u32;
        for &next in edges.columns(state) {
            incoming[next as usize] += 1;
            neighbours[state] ^= next;
            neighbours[next as usize] ^= state as u32;
        }
    }
    let hangs = |state: usize, outgoing: &[u32], incoming: &[u32]| {
        ground[state] == 0.0 && outgoing[state] + incoming[state] == 1
    };
    // Sources go first: a potential shrinks by γ towards a source, and grows by 1/γ towards a sink.
    let (mut sources, mut sinks): (Vec<usize>, Vec<usize>) = (0..n)
        .filter(|&state| hangs(state, &outgoing, &incoming))
        .partition(|&state| outgoing[state] == 1);
    let mut leaves = Vec::new();
    while let Some(state) = sources.pop().or_else(|| sinks.pop()) {
        if !hangs(state, &outgoing, &incoming) {
            continue;
        }
        let (stem, is_source) = (neighbours[state] as usize, outgoing[state] == 1);
        leaves.push(Leaf { state: state as u32, stem: stem as u32, is_source });
        (outgoing[state], incoming[state]) = (0, 0);
        (if is_source { &mut incoming } else { &mut outgoing })[stem] -= 1;
        neighbours[stem] ^= state as u32;
        if hangs(stem, &outgoing, &incoming) {
            (if outgoing[stem] == 1 { &mut sources } else { &mut sinks }).push(stem);
        }
    }
    leaves
}

/// One state to fix in each component that has a potential with no gradient.
///
/// Such a component has no ground and, if γ < 1, is *graded*: its states have levels and every
/// edge goes up by one. The potential is γ^−level, so the state is taken from the top.
pub fn anchors(edges: &Sparse, ground: &[f64], gamma: f64) -> Vec<u32> {
    let n = edges.height();
    let mut held: Vec<bool> = ground.iter().map(|&ground| ground > 0.0).collect();
    // One pass along the edges usually shows that every state is held.
    for state in 0..n {
        let nexts = edges.columns(state).iter().map(|&next| next as usize);
        if held[state] || nexts.clone().any(|next| held[next]) {
            nexts.chain([state]).for_each(|end| held[end] = true);
        }
    }
    if !held.contains(&false) {
        return Vec::new();
    }

    let mut forest = Forest { parent: (0..n as u32).collect(), rise: vec![0; n], held };
    for state in 0..n {
        for &next in edges.columns(state) {
            // Once both ends are known to be held, the edge can add nothing.
            if forest.held[state] && forest.held[next as usize] {
                continue;
            }
            let ((a, a_level), (b, b_level)) = (forest.find(state), forest.find(next as usize));
            let slip = if gamma == 1.0 { 0 } else { a_level + 1 - b_level };
            if a == b {
                forest.held[a] |= slip != 0;
            } else {
                let (root, child, rise) = if a < b { (a, b, slip) } else { (b, a, -slip) };
                (forest.parent[child], forest.rise[child]) = (root as u32, rise);
                forest.held[root] |= forest.held[child];
            }
            let held = forest.held[a.min(b)];
            (forest.held[state], forest.held[next as usize]) = (held, held);
        }
    }

    let mut top = vec![(i32::MIN, NONE); n];
    for state in 0..n {
        if !forest.held[state] {
            let (root, level) = forest.find(state);
            if !forest.held[root] && level > top[root].0 {
                top[root] = (level, state as u32);
            }
        }
    }
    top.into_iter().map(|(_, state)| state).filter(|&state| state != NONE).collect()
}

/// Union-find in which each state knows its level above its parent.
struct Forest {
    parent: Vec<u32>,
    rise: Vec<i32>,
    /// Whether the state's component is known to have no kernel. A root always knows.
    held: Vec<bool>,
}

impl Forest {
    /// The root, and the level above it. Halves the path on the way.
    fn find(&mut self, mut state: usize) -> (usize, i32) {
        let mut level = 0;
        while self.parent[state] as usize != state {
            let parent = self.parent[state] as usize;
            self.rise[state] += self.rise[parent];
            self.parent[state] = self.parent[parent];
            level += self.rise[state];
            state = self.parent[state] as usize;
        }
        (state, level)
    }
}
