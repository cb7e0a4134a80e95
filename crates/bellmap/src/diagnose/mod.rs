//! Why a reward differs, what an agent would do with it, and how to mend it.

mod cause;
mod exploit;
mod fit;
mod problem;
mod repair;
mod search;

use std::fmt;

pub(crate) use cause::Explained;
use cause::Labelled;
pub use cause::{Cause, Excess};
pub use exploit::{Exploit, Move};
use problem::Problem;
pub use repair::{Parts, Repair};
use serde::{Serialize, Serializer};

use crate::model::precision::Precision;
use crate::model::{Part, Reward};
use crate::observer::{Watch, watched};
use crate::{
    Column, CompareOptions, Comparison, Kind, Model, ModelOptions, Observer, Result, Transition,
    Verdict, present,
};

const SHOWN_TRANSITIONS: usize = 5;

/// A comparison with its causes and its exploit.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    /// What is explained.
    pub comparison: Comparison,
    /// For `SameOptimum`, `Different` and `NotEquivalent`, the main one first.
    ///
    /// One or two mistakes are named only if they leave nothing above the rewards' rounding on 99%
    /// of the transitions, with equations to spare. What they leave is a last cause,
    /// [`Cause::Residual`]; if none is named, that is the only one.
    pub causes: Vec<Cause>,
    /// For `Different`, what the agent would do.
    pub exploit: Option<Exploit>,
}

impl Model {
    /// A transition of a part of the graph, with some reward.
    pub(crate) fn transition(&self, part: &Part, t: usize, reward: f64) -> Transition {
        let (own, whole) = (&part.graph.dynamics, &self.shape.graph.dynamics);
        let pair = own.matrix.row_of(t);
        let in_whole =
            whole.matrix.range(part.whole_pair(pair)).start + t - own.matrix.range(pair).start;
        let named = match part.graph.successors()[t] {
            end if end as usize == own.states() => self.shape.next_states()[in_whole],
            next => next,
        };
        Transition::of(&part.graph, (own.state_of(pair), pair, t), named, reward)
    }
}

impl Comparison {
    pub(crate) fn rewards(&self) -> Result<[&Reward; 2]> {
        Ok([self.model.reward(Some(&self.names[0]))?, self.model.reward(Some(&self.names[1]))?])
    }

    /// Whether the rewards of a log would be equivalent if its time limits were ends.
    fn ends_at_time_limits(&self, watch: Watch) -> Result<bool> {
        let mut table = self.model.to_table();
        let (Some(truncated), Some(Column::Flags(terminal))) =
            (table.truncated(), self.model.column("terminal"))
        else {
            return Ok(false);
        };
        let ends = Vec::from_iter(terminal.iter().zip(truncated).map(|(ends, cut)| *ends || cut));
        if ends == terminal {
            return Ok(false);
        }
        table.columns.retain(|(heading, _)| heading != "terminal");
        table.push("terminal", Column::Flags(ends));
        let log = Model::from_table(
            table,
            self.model.gamma(),
            &ModelOptions { kind: Some(Kind::Log), ..Default::default() },
        )?;
        let again = log.compare(
            &self.names[0],
            &self.names[1],
            &CompareOptions { minimize: self.minimize },
            watch.0,
        )?;
        Ok(again.verdict == Verdict::Equivalent)
    }

    fn causes(&self, watch: Watch) -> Result<Vec<Cause>> {
        let has_limits = self.model.kind() == Kind::Log
            && self
                .model
                .headings()
                .iter()
                .any(|heading| heading.eq_ignore_ascii_case("truncated"));
        if has_limits && self.ends_at_time_limits(watch)? {
            return Ok(vec![Cause::TimeLimitPotential]);
        }
        let (model, rewards) = (&self.model, self.rewards()?);
        let (part, _) = model.reachable_part(&*model.common_payoff(&rewards, self.minimize)?);
        let problem = Problem::new(model, &part, rewards);
        if problem.rows.is_empty() {
            return Ok(vec![Cause::Residual { count: 0, of: 0, transitions: Vec::new() }]);
        }
        let largest = problem.rows.iter().fold([0.0f64; 2], |most, row| {
            [most[0].max(row.reference.abs()), most[1].max(row.candidate.abs())]
        });
        let setting = fit::Setting {
            sizes: [0, 1]
                .map(|side| (Precision::of(rewards[side].as_given()).trusting(), largest[side])),
            frees_constant: model.gamma() < 1.0 && !problem.rows.iter().any(|row| row.ends),
            fixes_scale: false,
            watch,
        };
        search::causes(&problem, model.gamma(), setting, |t, excess| {
            model.transition(&part, t, excess)
        })
    }

    /// Explains the verdict. One that needs no explaining costs nothing.
    pub fn diagnose(&self, observer: &dyn Observer) -> Result<Diagnosis> {
        let mut diagnosis =
            Diagnosis { comparison: self.clone(), causes: Vec::new(), exploit: None };
        if matches!(
            self.verdict,
            Verdict::SameOptimum | Verdict::Different | Verdict::NotEquivalent
        ) {
            diagnosis.causes =
                watched(self.model.transitions(), observer, |watch| self.causes(watch))?;
        }
        if let (Verdict::Different, Some(witness)) = (self.verdict, &self.witness) {
            let [reference, candidate] =
                self.rewards()?.map(|reward| reward.on_transitions(&self.model.shape));
            diagnosis.exploit =
                Some(Exploit::new(self, &witness.policies[1], [&reference, &candidate]));
        }
        Ok(diagnosis)
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (model, mut causes) = (&self.comparison.model, String::new());
        for cause in &self.causes {
            causes += &format!("\n\n{}", cause.describe(model.gamma()));
            if let Cause::Residual { transitions: listed, .. } = cause
                && !listed.is_empty()
            {
                let headings = ["state", "action", "next_state", "too high by"];
                present::grid(
                    &mut causes,
                    &headings,
                    listed.len().min(SHOWN_TRANSITIONS),
                    usize::MAX,
                    |at| listed[at].cells(model, 3),
                )?;
            }
        }
        let exploit =
            self.exploit.as_ref().map(|exploit| format!("\n\n{}", exploit.describe(model)));
        self.comparison.write(out, &causes, &exploit.unwrap_or_default())
    }
}

#[derive(Serialize)]
struct Explanation<'a> {
    causes: Vec<Explained<'a>>,
    exploit: Option<Labelled<'a, Exploit>>,
}

#[derive(Serialize)]
struct Form<'a, T> {
    #[serde(flatten)]
    comparison: &'a Comparison,
    #[serde(flatten)]
    explanation: T,
}

impl Diagnosis {
    /// The `causes` and the `exploit` of the JSON form, without the comparison's own fields.
    pub fn explanation(&self) -> impl Serialize + '_ {
        let model = &self.comparison.model;
        let causes = self
            .causes
            .iter()
            .map(|cause| Explained { cause, gamma: model.gamma(), model: Some(model) })
            .collect();
        Explanation { causes, exploit: self.exploit.as_ref().map(|own| Labelled(model, own)) }
    }
}

impl Serialize for Diagnosis {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        Form { comparison: &self.comparison, explanation: self.explanation() }.serialize(serializer)
    }
}
