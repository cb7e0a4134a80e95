//! Directed graphs in compressed form: searches and strongly connected components.

use super::{NONE, accumulate, span_of};

pub struct Digraph {
    offsets: Vec<u32>,
    targets: Vec<u32>,
}

/// The nodes that a breadth-first search met, in order, and where each layer of them starts.
pub struct Layers {
    pub nodes: Vec<u32>,
    pub offsets: Vec<u32>,
}

impl Layers {
    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.offsets.len() - 1).map(|layer| &self.nodes[span_of(&self.offsets, layer)])
    }
}

/// Strongly connected components, numbered so that no edge leads to a higher number.
pub struct Components {
    pub of: Vec<u32>,
    pub count: usize,
}

impl Digraph {
    /// The graph with the given edges out of each node, less loops, repeats and targets past `nodes`.
    pub fn new<I: Iterator<Item = u32>>(nodes: usize, edges: impl Fn(usize) -> I) -> Self {
        let mut last_source = vec![NONE; nodes];
        let (mut offsets, mut targets) = (Vec::with_capacity(nodes + 1), Vec::new());
        offsets.push(0);
        for node in 0..nodes {
            last_source[node] = node as u32;
            edges(node).for_each(|target| {
                if let Some(last) = last_source.get_mut(target as usize)
                    && *last != node as u32
                {
                    *last = node as u32;
                    targets.push(target);
                }
            });
            offsets.push(targets.len() as u32);
        }
        Self { offsets, targets }
    }

    pub fn nodes(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn targets(&self, node: usize) -> &[u32] {
        &self.targets[span_of(&self.offsets, node)]
    }

    /// The number of edges into each node.
    pub fn in_degrees(&self) -> Vec<u32> {
        let mut degrees = vec![0; self.nodes()];
        self.targets.iter().for_each(|&target| degrees[target as usize] += 1);
        degrees
    }

    pub fn reversed(&self) -> Self {
        let mut offsets = [&[0], &self.in_degrees()[..]].concat();
        accumulate(&mut offsets);
        let (mut free, mut targets) = (offsets.clone(), vec![0; self.targets.len()]);
        for node in 0..self.nodes() {
            for &target in self.targets(node) {
                targets[free[target as usize] as usize] = node as u32;
                free[target as usize] += 1;
            }
        }
        Self { offsets, targets }
    }

    /// Searches breadth-first from `seeds`. A node joins the search when `admit` says so, which
    /// it must do at most once.
    pub fn search(
        &self,
        seeds: impl IntoIterator<Item = u32>,
        mut admit: impl FnMut(usize) -> bool,
    ) -> Layers {
        let mut is_new = |node: &u32| admit(*node as usize);
        let mut nodes: Vec<u32> = seeds.into_iter().filter(&mut is_new).collect();
        let (mut offsets, mut done) = (vec![0], 0);
        while done < nodes.len() {
            offsets.push(nodes.len() as u32);
            for at in std::mem::replace(&mut done, nodes.len())..nodes.len() {
                let targets = self.targets(nodes[at] as usize);
                nodes.extend(targets.iter().copied().filter(&mut is_new));
            }
        }
        Layers { nodes, offsets }
    }

    /// Which nodes a path from `seeds` reaches.
    pub fn reachable(&self, seeds: impl IntoIterator<Item = u32>) -> Vec<bool> {
        let mut seen = vec![false; self.nodes()];
        self.search(seeds, |node| !std::mem::replace(&mut seen[node], true));
        seen
    }

    /// Tarjan's algorithm, with its own stack so that a long chain cannot overflow the thread's.
    pub fn components(&self) -> Components {
        let (mut of, mut count) = (vec![NONE; self.nodes()], 0);
        // A node's index is its place among the open nodes.
        let mut low = vec![NONE; self.nodes()];
        let mut open: Vec<u32> = Vec::new();
        let mut path: Vec<(usize, u32, std::slice::Iter<u32>)> = Vec::new();
        for root in 0..self.nodes() {
            let mut entering = (low[root] == NONE).then_some(root);
            loop {
                if let Some(node) = entering.take() {
                    low[node] = open.len() as u32;
                    path.push((node, low[node], self.targets(node).iter()));
                    open.push(node as u32);
                }
                let Some((node, index, targets)) = path.last_mut() else { break };
                let (node, index) = (*node, *index);
                match targets.next().map(|&target| target as usize) {
                    Some(target) if low[target] == NONE => entering = Some(target),
                    Some(target) if of[target] == NONE => low[node] = low[node].min(low[target]),
                    Some(_) => {}
                    None => {
                        path.pop();
                        if low[node] == index {
                            open.drain(index as usize..).for_each(|n| of[n as usize] = count);
                            count += 1;
                        } else if let Some(&(parent, ..)) = path.last() {
                            low[parent] = low[parent].min(low[node]);
                        }
                    }
                }
            }
        }
        Components { of, count: count as usize }
    }
}
