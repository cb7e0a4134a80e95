//! A comparison as a person reads it, on one screen.

use std::fmt;

use super::{Comparison, Verdict};
use crate::present::{self, apart, digits};

const SHOWN_CHANGES: usize = 8;

impl Comparison {
    fn headline(&self) -> String {
        let [reference, candidate] =
            self.names.each_ref().map(|name| format!("'{}'", crate::Label::Text(name)));
        match self.verdict {
            Verdict::Equivalent => {
                let times = self.scale.map(|scale| digits(scale, 6)).filter(|scale| scale != "1");
                let times = times.map_or(String::new(), |scale| format!("{scale} times "));
                format!(
                    "Equivalent: {candidate} is {times}{reference} plus potential shaping, so it asks for the same behaviour."
                )
            }
            Verdict::SameOrder => format!(
                "Same order: {candidate} ranks all policies as {reference} does under these dynamics, though perhaps not under others."
            ),
            Verdict::SameOptimum => format!(
                "Same optimum: every policy that is best for {candidate} is best for {reference}, but they rank other policies differently."
            ),
            Verdict::Different => format!(
                "Different: a policy that is best for {candidate} is not best for {reference}."
            ),
            Verdict::NotEquivalent => format!(
                "Not equivalent: no positive scale and potential turn {reference} into {candidate} on this log."
            ),
            Verdict::Undecided => format!(
                "Undecided: this data cannot tell whether {candidate} asks for the same behaviour as {reference}."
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
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.headline())?;
        let start = self.model.describe_start();
        let (earns, most) = if self.minimize {
            ("costs", "no more than it must")
        } else {
            ("earns", "all that is possible")
        };
        match (&self.reason, self.regret, &self.witness) {
            (Some(reason), ..) => write!(out, "\n\n{reason}")?,
            (None, Some(regret), Some(witness)) if self.verdict == Verdict::Different => {
                let (possible, earned) =
                    apart(witness.reference_returns[0], witness.reference_returns[1]);
                write!(
                    out,
                    "\n\nRegret {}: following the candidate {earns} {earned} where {possible} is possible, {start}.",
                    digits(regret, 3)
                )?;
                self.write_changes(out)?;
            }
            (None, Some(_), witness) => {
                write!(out, "\n\nRegret 0: following the candidate {earns} {most}, {start}.")?;
                if let Some(witness) = witness {
                    let (a, b) = apart(witness.reference_returns[0], witness.reference_returns[1]);
                    let (c, d) = apart(witness.candidate_returns[0], witness.candidate_returns[1]);
                    write!(
                        out,
                        "\nOf two other policies, one {earns} {a} and the other {b} under the reference, but {c} and {d} under the candidate."
                    )?;
                }
            }
            (None, None, _) => {
                write!(out, "\n\nA log has no dynamics, so there is no regret to measure.")?
            }
        }
        write!(
            out,
            "\n\nDistance {}, on a scale from 0 (equivalent) to 1 (opposite).",
            digits(self.distance, 3)
        )?;
        if self.left_out > 0 {
            write!(
                out,
                "\nLeft out {} that the start cannot reach.",
                present::count(self.left_out, "transition")
            )?;
        }
        self.notes.iter().try_for_each(|note| write!(out, "\n{note}"))
    }
}
