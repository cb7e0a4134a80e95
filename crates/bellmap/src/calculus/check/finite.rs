//! Finite conservativeness (Definition 5) of a reward that is not conservative.
//!
//! Two searches in linear time refute it wherever episodes can end or states recur. What is left
//! takes pairs of walks, of which there can be quadratically many.

use super::returns::{Aim, Fit, Routes, Topology};
use super::{Evidence, Finding};
use crate::Result;
use crate::calculus::closure::Closure;
use crate::linalg::NONE;
use crate::observer::Watch;

/// The most steps of two walks together that are looked at.
pub const PAIRED_STEPS: usize = 10_000_000;

/// Two paths that are brought together by making for the same loop.
pub fn by_meeting(graph: &Closure, topology: &Topology, slack: &[f64]) -> Option<Evidence> {
    let fit = Fit::new(Routes::new(graph, topology, Aim::Shared), slack);
    let routes = &fit.routes;
    let edge = fit.plainest(|edge| {
        let (from, to) = (graph.from(edge), graph.to(edge));
        let lag = routes.depth[from].abs_diff(routes.depth[to] + 1);
        routes.root[from] == routes.root[to]
            && lag.is_multiple_of(routes.lap(routes.root[from] as usize))
    })?;
    let mut steps = [routes.edge(graph.from(edge)), edge];
    let mut paths = steps.map(|edge| vec![edge]);
    while graph.to(steps[0]) != graph.to(steps[1]) {
        steps = steps.map(|edge| routes.edge(graph.to(edge)));
        (0..2).for_each(|side| paths[side].push(steps[side]));
    }
    Some(Evidence::finite(graph, paths))
}

/// Two loops through one state, in either order. These differ unless the reward is a gradient on
/// each strongly connected component.
pub fn by_looping(graph: &Closure, topology: &Topology, slack: &[f64]) -> Option<Evidence> {
    let fit = Fit::new(Routes::new(graph, topology, Aim::Within), slack);
    let routes = &fit.routes;
    let inside = |edge: usize| routes.root[graph.from(edge)] == routes.root[graph.to(edge)];
    let root = routes.root[graph.from(fit.plainest(inside)?)] as usize;
    // The way from the root to the nearest break, so that no edge on it breaks.
    let (mut arrival, mut queue) =
        (vec![NONE; graph.nodes()], std::collections::VecDeque::from([root]));
    let (state, breaking) = loop {
        let state = queue.pop_front()?;
        let out = graph.out(state).filter(|&edge| inside(edge));
        if let Some(edge) = out.clone().find(|&edge| fit.breaks(edge)) {
            break (state, edge);
        }
        for edge in out {
            if graph.to(edge) != root && arrival[graph.to(edge)] == NONE {
                arrival[graph.to(edge)] = edge as u32;
                queue.push_back(graph.to(edge));
            }
        }
    };
    let into = |state: usize| (state != root).then(|| arrival[state] as usize);
    let mut back: Vec<usize> =
        std::iter::successors(into(state), |&edge| into(graph.from(edge))).collect();
    back.reverse();
    let [a, b] =
        [routes.edge(state), breaking].map(|edge| [&routes.by_way_of(edge)[..], &back].concat());
    Some(Evidence::finite(graph, [[&a[..], &b].concat(), [b, a].concat()]))
}

/// A step of two walks. Their positions are numbered, and 0 stands for being in the same state.
#[derive(Clone, Copy)]
struct Stride {
    from: u32,
    to: u32,
    edges: [u32; 2],
}

/// All steps of two walks from where they part until they meet, and the first into each position.
fn strides(graph: &Closure, watch: Watch) -> Result<Option<(Vec<Stride>, Vec<Stride>)>> {
    let mut positions =
        indexmap::IndexSet::<_, rustc_hash::FxBuildHasher>::from_iter([(NONE, NONE)]);
    let (mut all, mut arrival) = (Vec::new(), vec![Stride { from: 0, to: 0, edges: [0; 2] }]);
    for task in 0.. {
        let (from, (x, y)) = match task < graph.nodes() {
            true => (0, (task as u32, task as u32)),
            false => match positions.get_index(task + 1 - graph.nodes()) {
                Some(&position) => ((task + 1 - graph.nodes()) as u32, position),
                None => break,
            },
        };
        let (left, right) = (graph.hops(x as usize), graph.hops(y as usize));
        if all.len() + left.len() * right.len() > PAIRED_STEPS {
            return Ok(None);
        }
        if task.is_multiple_of(1024) {
            watch.check("pairing paths", None)?;
        }
        for (a, b) in left.iter().flat_map(|a| right.iter().map(move |b| (a, b))) {
            if x != y || a.to < b.to {
                let (to, is_new) =
                    if a.to == b.to { (0, false) } else { positions.insert_full((a.to, b.to)) };
                let stride =
                    Stride { from, to: to as u32, edges: [a, b].map(|hop| hop.least() as u32) };
                all.push(stride);
                arrival.extend(is_new.then_some(stride));
            }
        }
    }
    Ok(Some((all, arrival)))
}

/// The full test, for a reward with no curl, whose parallel edges therefore agree. It is `None`
/// past the budget.
pub fn by_pairing(graph: &Closure, slack: &[f64], watch: Watch) -> Result<Option<Finding>> {
    let Some((mut all, arrival)) = strides(graph, watch)? else { return Ok(None) };
    all.sort_by_key(|stride| stride.to);
    // What the first walk gains over the second until they meet, how far that may be off, and how
    // they go on. Found backwards, since forwards would divide by the discount.
    let mut ahead: Vec<Option<(f64, f64, Stride)>> = vec![None; arrival.len()];
    ahead[0] = Some((0.0, 0.0, arrival[0]));
    let mut queue = std::collections::VecDeque::from([(0, 0.0, 0.0)]);
    while let Some((to, later_gain, later_error)) = queue.pop_front() {
        let first = all.partition_point(|stride| stride.to < to);
        for &stride in all[first..].iter().take_while(|stride| stride.to == to) {
            let [a, b] = stride.edges.map(|edge| edge as usize);
            let gain = graph.edges[a].reward - graph.edges[b].reward + graph.gamma * later_gain;
            let error = slack[a] + slack[b] + graph.gamma * later_error;
            let Some((known, known_error, onward)) = ahead[stride.from as usize] else {
                ahead[stride.from as usize] = Some((gain, error, stride));
                queue.push_back((stride.from, gain, error));
                continue;
            };
            if (gain - known).abs() > error + known_error && (graph.gamma > 0.0 || stride.from == 0)
            {
                let through = |stride: Stride| {
                    let earlier =
                        |stride: &Stride| (stride.from != 0).then(|| arrival[stride.from as usize]);
                    let later = |stride: &Stride| {
                        ahead[stride.to as usize].filter(|_| stride.to != 0).map(|own| own.2)
                    };
                    let mut walk: Vec<Stride> =
                        std::iter::successors(Some(stride), earlier).collect();
                    walk.reverse();
                    walk.extend(std::iter::successors(later(&stride), later));
                    let side = |side: usize| {
                        walk.iter().map(|stride| stride.edges[side] as usize).collect()
                    };
                    Evidence::finite(graph, [side(0), side(1)])
                };
                let ways = [Some(stride), (stride.from != 0).then_some(onward)];
                let ways = ways.into_iter().flatten().map(through);
                return Ok(ways.max_by(|a, b| a.size().total_cmp(&b.size())).map(Finding::Fails));
            }
        }
    }
    Ok(Some(Finding::Holds))
}
