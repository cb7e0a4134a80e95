//! A comparison as a person reads it, on one screen.

use std::fmt;

use super::{Comparison, Verdict};
use crate::present::{self, apart, digits};

const SHOWN_CHANGES: usize = 8;

impl Comparison {
    /// The verdict in a sentence.
    pub fn headline(&self) -> String {
        let [reference, candidate] =
            self.names.each_ref().map(|name| format!("'{}'", crate::Label::Text(name)));
        match self.verdict {
            Verdict::Equivalent => {
                let times = self.scale.map(|scale| digits(scale, 6)).filter(|scale| scale != "1");
                let times = times.map_or(String::new(), |scale| format!("{scale} times "));
                format!(
                    "Equivalent: {candidate} is {times}{reference} plus potential shaping, so \
                     it asks for the same behaviour."
                )
            }
            Verdict::SameOrder => format!(
                "Same order: {candidate} ranks all policies as {reference} does under these \
                 dynamics, though perhaps not under others."
            ),
            Verdict::SameOptimum => format!(
                "Same optimum: every policy that is best for {candidate} is best for \
                 {reference}, but they rank other policies differently."
            ),
            Verdict::Different => format!(
                "Different: a policy that is best for {candidate} is not best for {reference}."
            ),
            Verdict::NotEquivalent => format!(
                "Not equivalent: no positive scale and potential turn {reference} into \
                 {candidate} on this log."
            ),
            Verdict::Undecided | Verdict::Indistinguishable => format!(
                "Undecided: this data cannot tell whether {candidate} asks for the same \
                 behaviour as {reference}."
            ),
        }
    }

    fn write_changes(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (states, actions) = (self.model.states(), self.model.actions());
        write!(out, "\n\nBehaviour changes in {}:", present::count(self.changes.len(), "state"))?;
        let headings = ["state", "reference takes", "candidate takes", "costs"];
        present::grid(out, &headings, self.changes.len(), SHOWN_CHANGES, |row| {
            let change = self.changes[row];
            let labels = [
                states.get(change.state),
                actions.get(change.reference),
                actions.get(change.candidate),
            ];
            labels.iter().map(ToString::to_string).chain([digits(change.cost, 3)]).collect()
        })
    }

    /// What is lost, or why that cannot be told, in a sentence or two.
    pub fn consequence(&self) -> String {
        let start = self.model.describe_start();
        let (earns, most) = if self.minimize {
            ("costs", "no more than it must")
        } else {
            ("earns", "all that is possible")
        };
        let returns = self.witness.as_ref().map(|witness| {
            [witness.reference_returns, witness.candidate_returns].map(|[a, b]| apart(a, b))
        });
        match (&self.reason, self.regret, returns) {
            (Some(reason), ..) => reason.clone(),
            (None, Some(regret), Some([(possible, earned), _]))
                if self.verdict == Verdict::Different =>
            {
                format!(
                    "Regret {}: following the candidate {earns} {earned} where {possible} is \
                     possible, {start}.",
                    digits(regret, 3)
                )
            }
            (None, Some(_), returns) => {
                let pair = returns.map(|[(a, b), (c, d)]| format!(
                    "\nOf two other policies, one {earns} {a} and the other {b} under the reference, but {c} and {d} under the candidate."
                ));
                format!(
                    "Regret 0: following the candidate {earns} {most}, {start}.{}",
                    pair.unwrap_or_default()
                )
            }
            (None, None, _) => "A log has no dynamics, so there is no regret to measure.".into(),
        }
    }

    /// The distance, and all else that was noticed, a sentence each.
    pub fn remarks(&self) -> Vec<String> {
        let distance = format!(
            "Distance {}, on a scale from 0 (equivalent) to 1 (opposite).",
            digits(self.distance, 3)
        );
        let left_out = (self.left_out > 0).then(|| {
            format!(
                "Left out {} that the start cannot reach.",
                present::count(self.left_out, "transition")
            )
        });
        [distance].into_iter().chain(left_out).chain(self.notes.iter().cloned()).collect()
    }

    /// Writes the text, with room for more before the changes and after them.
    pub(crate) fn write(&self, out: &mut fmt::Formatter, before: &str, after: &str) -> fmt::Result {
        write!(out, "{}\n\n{}{before}", self.headline(), self.consequence())?;
        if self.verdict == Verdict::Different {
            self.write_changes(out)?;
        }
        write!(out, "{after}\n\n{}", self.remarks().join("\n"))
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.write(out, "", "")
    }
}
