//! One page with a verdict, its causes, and the figures that show them.

mod charts;
mod map;

use std::collections::HashSet;
use std::path::Path;

use bellmap::{
    Cause, Change, Comparison, Diagnosis, Excess, Kind, Observer, Parts, Result, TradeoffOptions,
    Verdict, Witness, digits,
};
use charts::{CANDIDATE, NEUTRAL, REFERENCE, bars};
pub use map::Grid;
use map::{MARKED, Map};

use crate::canvas::{INK, shortened};

const SHOWN_ROWS: usize = 10;
/// The frontier gets at most this many solves, and fewer on a large model.
const SOLVES: usize = 100;

/// A diagnosis as HTML that has no script, needs no network, and is under 2 MB. Labels in it are
/// only ever text.
#[derive(Clone, Debug)]
pub struct Report {
    title: String,
    body: String,
}

fn escaped(text: &str) -> String {
    let lines: Vec<String> = text.lines().take(4).map(|line| shortened(line, 1000)).collect();
    html_escape::encode_text(&lines.join("\n")).into_owned()
}

fn section(title: &str, text: &str, figures: impl IntoIterator<Item = String>) -> String {
    let figures: String = figures.into_iter().collect();
    format!(
        "<details open><summary>{title}</summary>\n<p>{}</p>\n<div class=\"figures\">\n{figures}</div></details>\n",
        escaped(text)
    )
}

struct Writer<'a> {
    diagnosis: &'a Diagnosis,
    comparison: &'a Comparison,
    map: Option<Map<'a>>,
}

impl Writer<'_> {
    fn state(&self, state: usize) -> String {
        shortened(&self.comparison.model.states().get(state).to_string(), 10)
    }

    fn action(&self, action: usize) -> String {
        shortened(&self.comparison.model.actions().get(action).to_string(), 8)
    }

    fn opening(&self) -> String {
        let comparison = self.comparison;
        let class = match comparison.verdict {
            Verdict::Undecided => "undecided",
            verdict if verdict.meets(Default::default()) => "same",
            _ => "differs",
        };
        let mut html = format!(
            "<h1 class=\"{class}\">{}</h1>\n<p>{}</p>\n",
            escaped(&comparison.headline()),
            escaped(&comparison.consequence())
        );
        if !self.diagnosis.causes.is_empty() {
            let item = |cause: &Cause| {
                format!(
                    "<li><p><strong>{}</strong>\n{}</p></li>\n",
                    escaped(&cause.finding()),
                    escaped(&cause.advice(comparison.model.gamma()))
                )
            };
            html += &format!(
                "<h2>Causes</h2>\n<ol>\n{}</ol>\n",
                self.diagnosis.causes.iter().map(item).collect::<String>()
            );
        }
        html
    }

    fn parts(&self, parts: &Parts) -> String {
        let [reference, shaping, remainder] = parts.norms;
        let remainder =
            if self.comparison.verdict == Verdict::Equivalent { 0.0 } else { remainder };
        let rows = [
            (format!("reference, times {}", digits(parts.scale, 3)), reference, REFERENCE),
            ("shaping".into(), shaping, NEUTRAL),
            ("remainder".into(), remainder, CANDIDATE),
        ];
        let finite = parts.potential.iter().copied().filter(|potential| potential.is_finite());
        let (low, high) =
            (finite.clone().fold(f64::MAX, f64::min), finite.fold(f64::MIN, f64::max));
        let potential =
            self.map.as_ref().filter(|_| high - low > 1e-9 * (reference + shaping)).map(|map| {
                let depth = |state: usize| {
                    Some((parts.potential[state] - low) / (high - low))
                        .filter(|depth| depth.is_finite())
                };
                let centre = self.comparison.changes.first().map_or(0, |change| change.state);
                map.sheet(centre, |state| Some((REFERENCE, 0.05 + 0.75 * depth(state)?))).finish(
                    &format!(
                        "The shaping's potential, from {} to {} in the deepest blue.",
                        digits(low, 3),
                        digits(high, 3)
                    ),
                )
            });
        let text =
            "Shaping never changes what is best, however large it is. Only the remainder can.";
        section(
            "What the candidate is made of",
            text,
            [bars("The weighted norm of each part.", &rows)].into_iter().chain(potential),
        )
    }

    fn worst(&self, parts: &Parts) -> Option<String> {
        // Least squares would smear a corrupted row over its neighbours.
        let (worst, beyond) = match self.diagnosis.causes.last() {
            Some(Cause::Residual { transitions, .. }) if self.diagnosis.causes.len() > 1 => {
                (transitions, "what those causes explain")
            }
            Some(Cause::Residual { transitions, .. }) => {
                (transitions, "the reference with correct shaping")
            }
            _ if self.comparison.verdict == Verdict::Equivalent => return None,
            _ => (&parts.worst, "the reference with the nearest correct shaping"),
        };
        let worst = &worst[..worst.len().min(SHOWN_ROWS)];
        let row = |at: &Excess| {
            let label = format!(
                "{} → {}, action {}",
                self.state(at.state),
                self.state(at.next_state),
                self.action(at.action)
            );
            (label, at.reward, if at.reward > 0.0 { CANDIDATE } else { REFERENCE })
        };
        let first = worst.first()?;
        let map = self.map.as_ref().map(|map| {
            let with_sign =
                |sign: f64| worst.iter().copied().filter(move |at| sign * at.reward > 0.0);
            let sheet = map
                .sheet(first.state, |_| None)
                .moves(with_sign(-1.0), REFERENCE)
                .moves(with_sign(1.0), CANDIDATE);
            sheet.finish("Where they are. Episodes end in the grey cells.")
        });
        let chart = bars(
            "Orange is too high, and blue too low.",
            &worst.iter().map(row).collect::<Vec<_>>(),
        );
        Some(section(
            "The worst transitions",
            &format!("By how much the candidate exceeds {beyond}."),
            [chart].into_iter().chain(map),
        ))
    }

    fn policies(&self, witness: &Witness) -> String {
        let (changes, is_different) =
            (&self.comparison.changes, self.comparison.verdict == Verdict::Different);
        let differs = |&state: &usize| {
            !witness.policies[0].choices(state).eq(witness.policies[1].choices(state))
        };
        let marked: Vec<usize> = match is_different {
            true => changes.iter().map(|change| change.state).collect(),
            false => (0..self.comparison.model.states().len()).filter(differs).collect(),
        };
        let titles = match is_different {
            true => ["Best for the reference", "Best for the candidate"],
            false => ["Preferred by the reference", "Preferred by the candidate"],
        };
        let is_marked: HashSet<_> = marked.iter().collect();
        let side = |at: usize| {
            let (policy, colour) = (&witness.policies[at], [REFERENCE, CANDIDATE][at]);
            let [reference, candidate] =
                [witness.reference_returns[at], witness.candidate_returns[at]]
                    .map(|earned| digits(earned, 4));
            let caption = format!(
                "{}: its return is {reference}, and {candidate} under the candidate.",
                titles[at]
            );
            if let Some(map) = &self.map {
                let sheet = map.sheet(marked.first().copied().unwrap_or(0), |state| {
                    is_marked.contains(&state).then_some(MARKED)
                });
                return sheet.policy(policy, INK).finish(&caption);
            }
            let row = |&state: &usize| {
                let (action, chance) = policy.choices(state).max_by(|a, b| a.1.total_cmp(&b.1))?;
                Some((
                    format!("state {}: action {}", self.state(state), self.action(action)),
                    chance,
                    colour,
                ))
            };
            bars(
                &format!("{caption} Bars are chances."),
                &marked.iter().filter_map(row).take(SHOWN_ROWS).collect::<Vec<_>>(),
            )
        };
        let cost = |at: &Change| {
            (
                format!(
                    "state {}: action {}, not {}",
                    self.state(at.state),
                    self.action(at.candidate),
                    self.action(at.reference)
                ),
                at.cost,
                CANDIDATE,
            )
        };
        let costs = (!changes.is_empty()).then(|| {
            bars(
                "The costliest changes, with their parts of the regret.",
                &changes.iter().take(SHOWN_ROWS).map(cost).collect::<Vec<_>>(),
            )
        });
        let tinted = if self.map.is_some() { ", tinted on the maps" } else { "" };
        let text = format!("States where they part: {}{tinted}.", marked.len());
        section("The two policies", &text, [side(0), side(1)].into_iter().chain(costs))
    }

    fn exploit(&self) -> Option<String> {
        let (exploit, model) = (self.diagnosis.exploit.as_ref()?, &self.comparison.model);
        let first = exploit.cycle.first().or(exploit.path.first())?.transition.state;
        let map = self.map.as_ref().map(|map| {
            let [path, cycle] = [&exploit.path, &exploit.cycle]
                .map(|steps| steps.iter().map(|step| step.transition));
            let caption = if exploit.cycle.is_empty() {
                "Its path."
            } else {
                "Its path, and its loop in orange."
            };
            map.sheet(first, |_| None).moves(path, INK).moves(cycle, CANDIDATE).finish(caption)
        });
        Some(section(
            "The exploit",
            &exploit.describe(model),
            [charts::chain(model, exploit)].into_iter().chain(map),
        ))
    }

    fn frontier(&self, observer: &dyn Observer) -> Result<Option<String>> {
        let Comparison { model, names, minimize, witness, verdict, .. } = self.comparison;
        let Some(witness) = witness.as_ref().filter(|_| {
            *verdict == Verdict::Different && model.kind() == Kind::Model && model.gamma() < 1.0
        }) else {
            return Ok(None);
        };
        let solves = Some(TradeoffOptions::default_solves(model).min(SOLVES));
        let tradeoff = model.tradeoff(
            &names[0],
            &names[1],
            &TradeoffOptions { minimize: *minimize, solves },
            observer,
        )?;
        let ahead: Vec<_> = tradeoff
            .frontier
            .iter()
            .filter(|stretch| stretch.to.is_none_or(|to| to > 0.0) && stretch.weight >= 0.0)
            .collect();
        let corners: Vec<_> =
            ahead.iter().map(|stretch| [stretch.bonus, stretch.reference]).collect();
        let safe = match tradeoff.safe()[1] {
            end if end.is_finite() => {
                format!("has no regret for λ from 0 up to {}", digits(end, 3))
            }
            _ => "has no regret for any λ from 0 up; only the candidate's ties lose".into(),
        };
        let more = if ahead.iter().all(|stretch| stretch.to.is_some()) {
            ""
        } else {
            " More lie between those that are drawn."
        };
        let text = format!(
            "Each corner is a policy that is best for reference + λ · candidate at some weight λ.{more} That sum {safe}."
        );
        let worst = [witness.candidate_returns[1], witness.reference_returns[1]];
        let caption =
            "The blue circle is best for the reference, and the orange square for the candidate.";
        Ok((!corners.is_empty()).then(|| {
            section("The frontier", &text, [charts::frontier(caption, &corners, Some(worst))])
        }))
    }
}

impl Report {
    /// Works out the figures. With a `grid`, states are drawn as a map.
    pub fn new(diagnosis: &Diagnosis, grid: Option<Grid>, observer: &dyn Observer) -> Result<Self> {
        let comparison = &diagnosis.comparison;
        let writer = Writer {
            diagnosis,
            comparison,
            map: grid.map(|grid| Map::new(comparison, grid)).transpose()?,
        };
        let (parts, model) = (comparison.parts(observer)?, &comparison.model);
        let read = format!("Compared on {model}, at discount {}.", model.gamma());
        let remarks =
            comparison.remarks().into_iter().chain([read]).chain(model.notes().iter().cloned());
        let sections = [
            Some(writer.opening()),
            Some(writer.parts(&parts)),
            writer.worst(&parts),
            comparison.witness.as_ref().map(|witness| writer.policies(witness)),
            writer.exploit(),
            writer.frontier(observer)?,
            Some(format!(
                "<h2>Notes</h2>\n{}",
                remarks.map(|remark| format!("<p>{}</p>\n", escaped(&remark))).collect::<String>()
            )),
        ];
        let title = escaped(&format!(
            "{} against {}: {}",
            comparison.names[1],
            comparison.names[0],
            comparison.verdict.name()
        ));
        Ok(Self { title, body: sections.into_iter().flatten().collect() })
    }

    /// An element for another page, such as a notebook, whose colours it takes on.
    pub fn fragment(&self) -> String {
        format!(
            "<div class=\"bellmap\">\n<style>\n{}</style>\n{}</div>\n",
            include_str!("style.css"),
            self.body
        )
    }

    /// A whole page.
    pub fn page(&self) -> String {
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta name=\"color-scheme\" content=\"light dark\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <title>{}</title>\n</head>\n<body>\n<main style=\"max-width: 54rem; margin: auto; padding: 0.5rem\">\n{}</main>\n</body>\n</html>\n",
            self.title,
            self.fragment()
        )
    }

    /// Writes the page. If that fails, any old file is left whole.
    pub fn save(&self, path: &Path) -> Result<()> {
        bellmap_io::save_bytes(self.page().as_bytes(), path)
    }
}
