//! `check`: Figure 1, decided on any finite graph.

mod answer;
mod finite;
mod optimality;
mod returns;
mod shape;

pub use answer::{Evidence, Finding, Properties, Property};
use returns::{Aim, Fit, Routes, Topology, lasso};

use super::closure::Closure;
use super::curl::{CurlSearch, Sides};
use crate::compare::coverage;
use crate::linalg::vector;
use crate::model::precision::Precision;
use crate::observer::{Watch, watched};
use crate::{Kind, Model, Observer, Result, present};

/// The most steps that a search through diamonds takes.
const STEPS: usize = 1_000_000_000;
/// A reward is computed in several operations, each of which rounds.
const ROUNDINGS: f64 = 4.0;

fn over_budget(budget: usize, unit: &str) -> Finding {
    Finding::Undecided(format!(
        "the test is quadratic here, and found nothing against it within its budget of {}",
        present::count(budget, unit)
    ))
}

/// How far each edge's reward may be off, given the potential that it may have been made from.
fn slack(graph: &Closure, precision: Precision, mut sizes: Vec<f64>) -> Vec<f64> {
    let mut around = vec![0.0f64; graph.nodes()];
    for edge in &graph.edges {
        for end in [edge.from, edge.to] {
            around[end as usize] = around[end as usize].max(edge.reward.abs());
        }
    }
    vector::update(&mut sizes, &around, |value, around| value.abs() + around);
    sizes[graph.nodes() - 1] = 0.0;
    let on_edge = |edge: &super::closure::Edge| match edge.action {
        crate::linalg::NONE => 0.0,
        _ => {
            let size = sizes[edge.from as usize].max(sizes[edge.to as usize]);
            ROUNDINGS * precision.slack(edge.reward.abs(), size)
        }
    };
    graph.edges.iter().map(on_edge).collect()
}

/// A diamond with curl, and whether every state was looked at.
fn find_curl(graph: &Closure, slack: &[f64], watch: Watch) -> Result<(Option<Sides>, bool)> {
    let (mut search, mut left, mut complete) = (CurlSearch::new(graph, slack), STEPS, true);
    for state in 0..graph.nodes() {
        if state.is_multiple_of(64) {
            watch.check("looking at diamonds", None)?;
        }
        let Some(rest) = left.checked_sub(search.cost(state)) else {
            complete = false;
            continue;
        };
        left = rest;
        if let Some((_, sides)) = search.from(state) {
            return Ok((Some(sides), true));
        }
    }
    Ok((None, complete))
}

/// The findings on the reward, in the order of [`Property::ALL`].
fn judge(fit: &Fit, topology: &Topology, watch: Watch) -> Result<[Finding; 5]> {
    let (routes, graph, slack) = (&fit.routes, fit.routes.graph, fit.slack);
    let all_hold = || [const { Finding::Holds }; 5];
    if (0..slack.len()).all(|edge| fit.miss(edge).abs() <= slack[edge]) {
        return Ok(all_hold());
    }
    // Rounding adds up along an infinite path, so a diamond can show what the returns cannot.
    let (diamond, complete) = find_curl(graph, slack, watch)?;
    let breaking = fit.plainest(|_| true);
    let beginnings = match (breaking, diamond) {
        (Some(edge), _) => [vec![routes.edge(graph.from(edge))], vec![edge]],
        (None, Some(sides)) => sides.map(Vec::from),
        (None, None) => return Ok(all_hold()),
    };
    let infinite = Evidence::paths(beginnings.map(|mut steps| {
        let end = graph.to(steps[steps.len() - 1]);
        let [later, mut cycle] = lasso(graph, end, |state| routes.edge(state));
        steps.extend(later);
        while !steps.is_empty() && steps.last() == cycle.last() {
            steps.pop();
            cycle.rotate_right(1);
        }
        graph.path(&steps, &cycle)
    }));

    let curl = diamond.map(|sides| Evidence::finite(graph, sides.map(Vec::from)));
    let refuted = (curl.clone())
        .or_else(|| finite::by_meeting(graph, topology, slack))
        .or_else(|| finite::by_looping(graph, topology, slack));
    let curl_free = match curl {
        Some(evidence) => Finding::Fails(evidence),
        None if complete => Finding::Holds,
        None => over_budget(STEPS, "step"),
    };
    let shortest = refuted.iter().chain([&infinite]).min_by_key(|evidence| evidence.steps());
    let gradient = Finding::Fails(shortest.unwrap_or(&infinite).clone());
    let finitely = match refuted {
        Some(evidence) => Finding::Fails(evidence),
        None if complete => finite::by_pairing(graph, slack, watch)?
            .unwrap_or_else(|| over_budget(finite::PAIRED_STEPS, "paired step")),
        None => curl_free.clone(),
    };
    let optimality = match breaking {
        Some(_) => optimality::refute(fit, topology).map_or(Finding::Holds, Finding::Fails),
        None => Finding::Undecided(
            "the reward misses a gradient by too little for its rounding; save it with every digit"
                .into(),
        ),
    };
    Ok([gradient, Finding::Fails(infinite), finitely, curl_free, optimality])
}

impl Model {
    /// Decides the five properties of a reward in Figure 1, and the two of the graph.
    ///
    /// Each one that fails comes with evidence that the rounding of the reward cannot explain.
    /// Only the graph matters, not its probabilities or weights. Terminal rows and states with no
    /// rows lead to one sink, where nothing more is earned. The discount must be below 1.
    ///
    /// Three tests can be quadratic. `curl_free` and `diamond_complete` are undecided past 10⁹
    /// steps, and `finitely_conservative` past 10⁷ steps of paired paths.
    pub fn check(&self, reward: Option<&str>, observer: &dyn Observer) -> Result<Properties> {
        self.check_is_discounted("check")?;
        let reward = self.reward(reward)?;
        watched(self.transitions(), observer, |watch| {
            let graph = Closure::new(self, reward)?;
            let topology = Topology::new(&graph);
            let routes = Routes::new(&graph, &topology, Aim::Nearest);
            let precision = Precision::of(reward.as_given()).trusting();
            let slack = slack(&graph, precision, routes.returns(|edge| graph.edges[edge].reward));
            let fit = Fit::new(routes, &slack);
            let mut findings = Vec::from(judge(&fit, &topology, watch)?);
            findings.push(shape::distinguishing_actions(&graph));
            findings.push(shape::diamond_complete(&graph, watch)?);

            let (states, mut notes) = (0..self.states().len(), Vec::new());
            let potential = matches!(findings[0], Finding::Holds).then(|| {
                let misses = (0..slack.len()).map(|edge| fit.miss(edge).abs());
                (states.clone().map(|s| 0.0 - fit.values[s]).collect(), misses.fold(0.0, f64::max))
            });
            let part = self.allowed_part(&[reward])?;
            let tolerance = vector::largest(&slack);
            notes.extend(coverage::describe_disagreement(&self.shape, &part, reward, tolerance));
            let stopped = states.filter(|&s| self.shape.graph.dynamics.pairs(s).is_empty()).count();
            if self.kind() == Kind::Log && stopped > 0 && potential.is_none() {
                notes.push(format!(
                    "Recording stopped in {}, which this takes for the end. To leave the potential free there, use \
                     bellmap shaping (in Python, find_potential).",
                    present::count(stopped, "state")
                ));
            }
            Ok(Properties {
                model: self.clone(),
                name: reward.name.clone(),
                findings,
                potential,
                notes,
            })
        })
    }
}
