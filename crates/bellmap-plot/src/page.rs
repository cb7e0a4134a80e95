//! A page on which a reader picks a learner and a start, and plays its steps.
//!
//! Every frame is worked out here. The page's script only shows them.

use bellmap::{LearnOptions, Method, Observer, Policy, Polytope, Region, Result, Run};
use serde_json::{Value, json};

use crate::canvas::{shortened, step_colour};
use crate::gallery::STARTS;
use crate::view::View;
use crate::{Figure, Plot};

/// A longer run shows this many of its steps, evenly spaced.
const MOST_FRAMES: usize = 500;

/// The user's start, and the paper's three or their like.
fn starts(polytope: &Polytope, given: Option<&[f64]>) -> Vec<(String, Vec<f64>)> {
    let count = polytope.logit_count();
    let own = given.map(|logits| ("your start".to_string(), logits.to_vec()));
    let paper = STARTS
        .map(|(_, [first, second])| (format!("logits {first}, {second}"), vec![first, second]));
    let alike =
        [("uniform policy", 0.0), ("last actions likely", -4.0), ("last actions unlikely", 4.0)];
    let alike = alike.map(|(name, logit)| (name.to_string(), vec![logit; count]));
    own.into_iter().chain(if count == 2 { paper } else { alike }).collect()
}

/// Each free state's value and its likeliest action.
fn describe(polytope: &Polytope, values: &[f64], policy: &Policy) -> Vec<Value> {
    let row = |&state: &usize| {
        let value = match values[state] {
            x if x == 0.0 || (0.01..1e6).contains(&x.abs()) => format!("{x:.4}"),
            x => format!("{x:.3e}"),
        };
        let likeliest = policy.choices(state).max_by(|a, b| a.1.total_cmp(&b.1));
        let action = likeliest
            .map(|(action, _)| shortened(&polytope.model().actions().get(action).to_string(), 40));
        json!([value, action, likeliest.map(|(_, chance)| format!("{chance:.3}"))])
    };
    polytope.free().iter().map(row).collect()
}

fn frames(run: &Run, view: &View, last_step: usize) -> Result<Vec<Value>> {
    let stride = run.path.len().div_ceil(MOST_FRAMES);
    let shown = run.path.iter().zip(run.policies()).enumerate();
    let frame = |(step, (values, policy)): (usize, (&Vec<f64>, Policy))| {
        let [x, y] =
            view.pixel(&run.polytope.coordinates(values)?).map(|x| (x * 100.0).round() / 100.0);
        Ok(json!([
            step,
            x,
            y,
            step_colour(step as f64, last_step),
            describe(&run.polytope, values, &policy)
        ]))
    };
    shown.filter(|(step, _)| step % stride == 0 || step + 1 == run.path.len()).map(frame).collect()
}

/// One HTML page that needs no network, with all seven learners from several starts.
///
/// It opens on the method `first`, and on the start in `options` if there is one.
pub fn page(
    region: &Region,
    first: Method,
    options: &LearnOptions,
    observer: &dyn Observer,
) -> Result<String> {
    let (polytope, mut plot) = (&region.polytope, Plot::new(region));
    let (starts, mut runs) = (starts(polytope, options.logits), Vec::new());
    for (method, (_, logits)) in
        Method::ALL.into_iter().flat_map(|method| starts.iter().map(move |start| (method, start)))
    {
        let run =
            polytope.learn(method, &LearnOptions { logits: Some(logits), ..*options }, observer)?;
        plot = plot.room_for(&run.path)?;
        runs.push(run);
    }
    let (view, last_step) =
        (plot.view(), runs.iter().map(|run| run.path.len() - 1).max().unwrap_or(0));
    let states = polytope
        .free()
        .iter()
        .map(|&state| shortened(&polytope.model().states().get(state).to_string(), 40));
    let data = json!({
        "learners": Method::ALL.map(Method::title),
        "first": first as usize,
        "starts": starts.iter().map(|start| &start.0).collect::<Vec<_>>(),
        "states": states.collect::<Vec<_>>(),
        "runs": runs.iter().map(|run| frames(run, &view, last_step)).collect::<Result<Vec<_>>>()?,
    });
    // With no "<" in it, no label can close the script's element.
    let parts = [
        Figure::from(plot).svg_with(Some(last_step)),
        data.to_string().replace('<', "\\u003c"),
        String::new(),
    ];
    Ok(include_str!("page.html")
        .split("<!-- filled in -->")
        .zip(&parts)
        .flat_map(|(fixed, part)| [fixed, part])
        .collect())
}
