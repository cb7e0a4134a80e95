//! What a table of visits can and cannot show.

use crate::model::{Graph, Part, Reward, Shape};
use crate::present;

/// Why a fit on this graph proves nothing, if it does not. Where no state recurs, every reward is
/// a gradient, and any two would pass for equivalent.
pub fn too_thin(graph: &Graph, rank: usize) -> Option<String> {
    let weights = graph.weights();
    let constrained = constrained(graph);
    let visits = |only_constrained: bool| {
        (0..weights.len())
            .filter(|&t| constrained[t] || !only_constrained)
            .map(|t| weights[t])
            .sum::<f64>()
    };
    let share = visits(true) / visits(false);
    let equations = weights.iter().filter(|&&weight| weight > 0.0).count() - rank;
    if share < 0.5 {
        Some(format!(
            "only {:.0}% of the visits pass through states that recur, and shaping can \
             explain any reward on the rest",
            100.0 * share
        ))
    } else if equations < 2 {
        Some(format!(
            "the rows give {} beyond what shaping can explain, and the scale alone takes one",
            present::count(equations, "equation")
        ))
    } else {
        None
    }
}

/// Which transitions survive repeatedly removing those with an end that no other touches.
pub fn constrained(graph: &Graph) -> Vec<bool> {
    let n = graph.states();
    // A state's one transition is the XOR of all that it has left.
    let (mut degree, mut touching) = (vec![0u32; n], vec![0u32; n]);
    let ends = |t: usize, state: usize| {
        let next = graph.successors()[t] as usize;
        [state].into_iter().chain((next != state && next < n).then_some(next))
    };
    let mut source = Vec::with_capacity(graph.transitions());
    for (t, state, _) in graph.edges() {
        source.push(state as u32);
        for end in ends(t, state) {
            degree[end] += 1;
            touching[end] ^= t as u32;
        }
    }
    let mut survives = vec![true; graph.transitions()];
    let mut loose: Vec<usize> = (0..n).collect();
    while let Some(state) = loose.pop() {
        if degree[state] == 1 {
            let t = touching[state] as usize;
            survives[t] = false;
            for end in ends(t, source[t] as usize) {
                degree[end] -= 1;
                touching[end] ^= t as u32;
                loose.push(end);
            }
        }
    }
    survives
}

/// Repeated visits whose rewards are not the same, beyond `tolerance`.
pub struct Disagreement {
    pub transitions: usize,
    /// The first such visit, in words.
    pub example: String,
}

/// Says so if repeated visits differ in a reward.
pub fn describe_disagreement(
    shape: &Shape,
    part: &Part,
    reward: &Reward,
    tolerance: f64,
) -> Option<String> {
    let found =
        shape.observed.then(|| disagreement(shape, part, &[(reward, 1.0)], tolerance))??;
    let (name, many) = (&reward.name, present::count(found.transitions, "transition"));
    Some(format!("Repeated visits of {many} differ in '{name}', first at {}.", found.example))
}

/// Looks at the sum of the rewards, each times its factor, on the rows within `part`.
pub fn disagreement(
    shape: &Shape,
    part: &Part,
    terms: &[(&Reward, f64)],
    tolerance: f64,
) -> Option<Disagreement> {
    let rows = shape.merged_rows()?;
    let terms: Vec<_> =
        terms.iter().map(|(reward, factor)| (reward.on_rows(shape), factor)).collect();
    let on_row =
        |row: usize| terms.iter().map(|(reward, factor)| *factor * reward[row]).sum::<f64>();
    let mean = part.narrow(rows.average(&shape.graph, on_row).into());
    let mut mean = part.widen(mean.into_owned(), f64::NAN);
    let mut found: Option<Disagreement> = None;
    for (row, t) in (0..rows.len()).filter_map(|row| Some((row, rows.transition(row)?))) {
        if (on_row(row) - mean[t]).abs() > tolerance {
            // Each transition counts once.
            mean[t] = f64::NAN;
            found
                .get_or_insert_with(|| Disagreement {
                    transitions: 0,
                    example: shape.describe_row(row),
                })
                .transitions += 1;
        }
    }
    found
}
