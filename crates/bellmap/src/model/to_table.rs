//! From a model back to its table.

use super::{Column, Labels, Model, Table};

impl Model {
    /// A heading that no column has: `wanted`, with `suffix` added until it is free.
    pub(crate) fn free_heading(&self, wanted: &str, suffix: &str) -> String {
        let mut heading = wanted.to_owned();
        while self.headings().contains(&heading.as_str()) {
            heading = format!("{heading}_{suffix}");
        }
        heading
    }

    /// The headings of [`to_table`](Self::to_table), and `terminal` is always among them.
    pub fn headings(&self) -> Vec<&str> {
        let rows = self.shape.rows.as_ref();
        let mut headings = vec!["state", "action", "next_state"];
        headings
            .extend(rows.is_none_or(|rows| rows.probability.is_some()).then_some("probability"));
        headings.push("terminal");
        headings.extend(rows.is_some_and(|rows| rows.weight.is_some()).then_some("weight"));
        headings.extend(self.start.is_some().then_some("start_probability"));
        headings.extend(self.minimize.then_some("model_minimize"));
        let others = self.shape.others.iter().map(|(heading, _)| heading.as_str());
        headings.extend(others.filter(|&other| self.reward_names().all(|name| name != other)));
        headings.extend(self.reward_names());
        headings
    }

    /// One column of the rows as they were given.
    pub fn column(&self, heading: &str) -> Option<Column> {
        if let Some(reward) = self.rewards.iter().find(|reward| reward.name == heading) {
            return Some(Column::Numbers(reward.on_rows(&self.shape).into_owned()));
        }
        let rows = self.shape.rows();
        let labelled = |labels: &Labels, indices: &[u32]| {
            labels.column(indices.iter().map(|&i| Some(i as usize)))
        };
        Some(match heading {
            "state" => labelled(self.states(), &rows.state),
            "action" => labelled(self.actions(), &rows.action),
            "next_state" => labelled(self.states(), &rows.next_state),
            "terminal" => Column::Flags(rows.terminal.clone()),
            "probability" => Column::Numbers(rows.probability.clone()?),
            "weight" => Column::Numbers(rows.weight.clone()?),
            "model_minimize" if self.minimize => Column::Flags(vec![true; rows.len()]),
            "start_probability" => {
                let start = self.start.as_ref()?;
                Column::Numbers(rows.state.iter().map(|&state| start[state as usize]).collect())
            }
            _ => self.shape.others.iter().find(|(other, _)| other == heading)?.1.clone(),
        })
    }

    /// The rows as they were given, in their order, with every reward.
    pub fn to_table(&self) -> Table {
        let columns = self
            .headings()
            .into_iter()
            .filter_map(|heading| Some((heading.into(), self.column(heading)?)));
        Table { columns: columns.collect(), ..Table::default() }
    }
}
