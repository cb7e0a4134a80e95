//! The two properties of the graph alone, which the converses of Figure 1 assume.

use super::{Evidence, Finding, STEPS, over_budget};
use crate::Result;
use crate::calculus::closure::{Closure, Hop};
use crate::observer::Watch;

fn fails(graph: &Closure, hops: [Hop; 2]) -> Finding {
    let transitions = graph.transitions(&hops.map(Hop::least));
    Finding::Fails(Evidence::Transitions([transitions[0], transitions[1]]))
}

/// It fails where two successors of a state can each be reached by only one action, the same.
pub fn distinguishing_actions(graph: &Closure) -> Finding {
    let mut lone = Vec::new();
    for state in 0..graph.nodes() {
        let action = |hop: &Hop| graph.edges[hop.least()].action;
        let is_lone = |hop: &&Hop| hop.edges().all(|edge| graph.edges[edge].action == action(hop));
        lone.clear();
        lone.extend(graph.hops(state).iter().filter(is_lone));
        lone.sort_by_key(action);
        if let Some(two) = lone.windows(2).find(|two| action(&two[0]) == action(&two[1])) {
            return fails(graph, [two[0], two[1]]);
        }
    }
    Finding::Holds
}

/// Definition 9: any two successors of a state share a successor.
pub fn diamond_complete(graph: &Closure, watch: Watch) -> Result<Finding> {
    let mut popularity = vec![0u32; graph.nodes()];
    let all_hops = (0..graph.nodes()).flat_map(|state| graph.hops(state));
    all_hops.for_each(|hop| popularity[hop.to as usize] += 1);
    let favourite = |state| {
        let hops = graph.hops(state).iter();
        hops.max_by_key(|hop| popularity[hop.to as usize]).map_or(0, |hop| hop.to)
    };
    let favourites: Vec<u32> = (0..graph.nodes()).map(favourite).collect();
    let mut steps = 0;
    for state in 0..graph.nodes() {
        // Those that lead to one popular state, such as a reset, need not be paired.
        let hops = graph.hops(state);
        let shared = favourites[hops[0].to as usize];
        let (mut paired, others): (Vec<Hop>, Vec<Hop>) =
            hops.iter().partition(|hop| graph.hop(hop.to as usize, shared).is_some());
        for hop in others {
            for &other in &paired {
                let mut two = [hop.to as usize, other.to as usize];
                two.sort_by_key(|&state| graph.hops(state).len());
                let meets = |onward: &Hop| graph.hop(two[1], onward.to).is_some();
                let Some(tried) = graph.hops(two[0]).iter().position(meets) else {
                    return Ok(fails(graph, [other, hop]));
                };
                // A lookup takes several steps.
                steps += 8 * (tried + 1);
            }
            watch.check("completing diamonds", None)?;
            if steps > STEPS {
                return Ok(over_budget(STEPS, "step"));
            }
            paired.push(hop);
        }
    }
    Ok(Finding::Holds)
}
