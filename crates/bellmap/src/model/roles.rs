//! What each column of a table is for.

use super::table::{Column, Places, Table};
use crate::error::reject;
use crate::{Error, Label, Result, present};

/// Numbers are limited so that no sum or square of them overflows.
pub(crate) const LARGEST_NUMBER: f64 = 1e100;
/// The most rows that a table may have. They are numbered in 32 bits, and the Laplacian stores two
/// entries for each.
pub const MOST_ROWS: usize = 2_000_000_000;

/// The meaning of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// `state`
    State,
    /// `action`
    Action,
    /// `next_state`
    NextState,
    /// `probability`
    Probability,
    /// `terminal`
    Terminal,
    /// `weight`
    Weight,
    /// `start_probability`
    Start,
    /// `model_discount`: the discount that a file carries, on every row.
    Discount,
    /// `model_minimize`: true on every row if the rewards are costs.
    Minimize,
    /// `idoutcome`: which of several equally likely models a row belongs to.
    Outcome,
    /// `episode`, `step` or `truncated`: where a log's row stands in time.
    Time,
    /// The unnamed index that pandas and R write.
    Index,
    /// Any other: a reward, if it holds numbers.
    Other,
}

/// A heading in lower case, with only its letters and digits.
pub(super) fn bare(heading: &str) -> String {
    heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A heading as it is compared where none matches exactly: in lower case, with no blanks or `_`.
pub fn loose(heading: &str) -> String {
    heading.replace([' ', '_'], "").to_lowercase()
}

impl Role {
    /// The role of a heading, whatever its case and spacing.
    pub fn of(heading: &str) -> Self {
        match bare(heading).as_str() {
            "state"
                if heading.trim_end().ends_with(['\'', '’', '′']) && !heading.starts_with('\'') =>
            {
                Self::NextState
            }
            "state" | "idstatefrom" => Self::State,
            "action" | "idaction" => Self::Action,
            "nextstate" | "idstateto" => Self::NextState,
            "probability" | "prob" => Self::Probability,
            "terminal" | "terminated" => Self::Terminal,
            "weight" => Self::Weight,
            "startprobability" => Self::Start,
            "modeldiscount" => Self::Discount,
            "modelminimize" => Self::Minimize,
            "idoutcome" => Self::Outcome,
            "episode" | "step" | "truncated" => Self::Time,
            "" | "unnamed0" | "unnamed01" | "unnamed02" | "indexlevel0" | "nulldaskindex" => {
                Self::Index
            }
            _ => Self::Other,
        }
    }

    /// Whether the column's cells name states or actions.
    pub fn holds_labels(self) -> bool {
        matches!(self, Self::State | Self::Action | Self::NextState)
    }

    pub(super) fn heading(self) -> &'static str {
        match self {
            Self::State => "state",
            Self::Action => "action",
            Self::NextState => "next_state",
            Self::Probability => "probability",
            Self::Terminal => "terminal",
            Self::Weight => "weight",
            Self::Start => "start_probability",
            Self::Discount => "model_discount",
            Self::Minimize => "model_minimize",
            Self::Outcome => "idoutcome",
            Self::Time | Self::Index | Self::Other => "",
        }
    }

    /// Whether a column that has no role was probably meant to have this one.
    fn resembles(self, heading: &str, column: &Column) -> bool {
        let speaks_of_an_end = heading.split(|c: char| !c.is_alphanumeric()).any(|word| {
            ["done", "terminal", "terminated", "over", "end", "ended", "last", "final"]
                .contains(&&*word.to_lowercase())
        });
        if self == Self::Terminal
            && speaks_of_an_end
            && !column.has_numbers()
            && column.gaps().len() < column.len()
            && column.to_flags().is_ok()
        {
            return true;
        }
        let heading = bare(heading);
        let usual = match self {
            Self::Probability => {
                "p pr proba probs chance probabilities transitionprob transitionprobability"
            }
            Self::Terminal => {
                "done dones isdone term isterminal terminals terminations termination \
                 isterminated end ends ended isend finished final isfinal last islast absorbing \
                 gameover episodeend"
            }
            _ => "",
        };
        usual.split(' ').any(|word| word == heading)
            || strsim::damerau_levenshtein(&heading, self.heading()) <= 2
    }
}

pub(super) fn may_be_probabilities(heading: &str) -> Error {
    Error::Input(format!(
        "column '{heading}' may hold the probabilities. If so rename it to 'probability' (--column \
         probability={heading}); if it is a reward, give it another name, and read the table --as log"
    ))
}

impl Table {
    /// The discount that the table carries, if it does.
    pub fn discount(&self) -> Result<Option<f64>> {
        let Some((heading, column)) =
            self.columns.iter().find(|own| Role::of(&own.0) == Role::Discount && !own.1.is_empty())
        else {
            return Ok(None);
        };
        let row = (0..column.len()).find(|&row| !column.is_same(0, row));
        match (row, column.cell(0).parse()) {
            (None, Ok(gamma)) => Ok(Some(gamma)),
            (row, _) => reject!(
                "{}: {heading} is {}; it must be one number, on every row",
                self.places.of(row.unwrap_or(0)),
                column.quote(row.unwrap_or(0))
            ),
        }
    }

    /// The same rows under the usual headings, with no index, and with true and false as flags.
    pub fn tidied(mut self) -> Self {
        self.columns.retain(|(heading, _)| Role::of(heading) != Role::Index);
        for (heading, column) in &mut self.columns {
            let role = Role::of(heading);
            if matches!(role, Role::Terminal | Role::Minimize) || bare(heading) == "truncated" {
                column.to_flags().into_iter().for_each(|flags| *column = Column::Flags(flags));
            }
            if !role.heading().is_empty() {
                *heading = role.heading().into();
            }
        }
        self
    }
}

/// A table whose columns are taken out by role, and checked as they go.
pub(crate) struct Columns {
    pub rest: Vec<(String, Column)>,
    pub places: Places,
    pub rows: usize,
    pub headings: String,
}

impl Columns {
    pub fn new(table: Table) -> Result<Self> {
        Self::checked(table, true)
    }

    /// For a table that need not have states.
    pub fn of_any(table: Table) -> Result<Self> {
        Self::checked(table, false)
    }

    fn checked(table: Table, needs_state: bool) -> Result<Self> {
        let rows = table.rows();
        let Table { columns: mut rest, places } = table;
        rest.retain(|(heading, _)| Role::of(heading) != Role::Index);
        if rows > MOST_ROWS {
            reject!("the table has {}; the limit is {MOST_ROWS}", present::count(rows, "row"));
        }
        let headings = present::some_of(rest.iter().map(|(heading, _)| Label::Text(heading)), 12);
        let columns = Self { rest, places, rows, headings };
        if needs_state && columns.rest.iter().all(|(heading, _)| Role::of(heading) != Role::State) {
            return Err(columns.missing(Role::State));
        }
        let mut seen = rustc_hash::FxHashMap::default();
        for (heading, column) in &columns.rest {
            if column.len() != rows {
                reject!(
                    "column '{heading}' has {}, but the first has {rows}",
                    present::count(column.len(), "row")
                );
            }
            let fixed = Role::of(heading).heading();
            if let Some(twin) = seen.insert(if fixed.is_empty() { heading } else { fixed }, heading)
            {
                reject!("columns '{twin}' and '{heading}' mean the same; rename or remove one");
            }
        }
        Ok(columns)
    }

    fn missing(&self, role: Role) -> Error {
        let numbers = self.rest.iter().filter(|own| own.0.parse::<f64>().is_ok()).count();
        if role == Role::State && numbers > 0 {
            return Error::Input(format!(
                "there seems to be no header row, since the first row is {}. Add headings \
                 that name the columns: state, action and next_state, a probability for a \
                 model, and a reward",
                self.headings
            ));
        }
        Error::Input(format!(
            "there is no '{}' column; the headings are {}. A table of transitions needs state, \
             action and next_state, and a policy needs state and action. If they go by other \
             headings, say so as in --column state=from (in Python, columns={{'state': 'from'}})",
            role.heading(),
            self.headings
        ))
    }

    pub fn take_named(&mut self, name: &str) -> Option<Column> {
        let at = self.rest.iter().position(|(heading, _)| bare(heading) == name)?;
        Some(self.rest.remove(at).1)
    }

    pub fn take(&mut self, role: Role) -> Option<Column> {
        let at = self.rest.iter().position(|(heading, _)| Role::of(heading) == role)?;
        Some(self.rest.remove(at).1)
    }

    /// Takes a column that may be absent, unless it seems to be there under another heading.
    fn take_optional(&mut self, role: Role) -> Result<Option<Column>> {
        let column = self.take(role);
        let mut others = self.rest.iter().filter(|(heading, _)| Role::of(heading) == Role::Other);
        match others.find(|(heading, cells)| column.is_none() && role.resembles(heading, cells)) {
            Some((heading, _)) if role == Role::Terminal => reject!(
                "column '{heading}' may say where episodes end, and may include time limits. If it marks \
                 only real ends, rename it to 'terminal' (--column terminal={heading}); if not, give it another name"
            ),
            Some((heading, _)) => Err(may_be_probabilities(heading)),
            None => Ok(column),
        }
    }

    /// Takes a column that must be there, though it may have gaps.
    pub fn required(&mut self, role: Role) -> Result<Column> {
        self.take(role).ok_or_else(|| self.missing(role))
    }

    pub fn labels(&mut self, role: Role) -> Result<Column> {
        let column = self.required(role)?;
        match column.gaps().first() {
            Some(&row) => Err(self.unlabelled(role, row)),
            None => Ok(column),
        }
    }

    pub fn unlabelled(&self, role: Role, row: usize) -> Error {
        let (place, heading) = (self.places.of(row), role.heading());
        Error::Input(format!("{place}: {heading} is empty; this row needs a label there"))
    }

    fn to_flags(&self, name: &str, column: Option<Column>) -> Result<Option<Vec<bool>>> {
        let flags = |column: Column| {
            column.to_flags().or_else(|row| {
                reject!(
                    "{}: {name} is {}; it must be true or false",
                    self.places.of(row),
                    column.quote(row)
                )
            })
        };
        column.map(flags).transpose()
    }

    /// Takes a column of true and false, if there is one of that name.
    pub fn flags(&mut self, name: &str) -> Result<Option<Vec<bool>>> {
        let column = self.take_named(&bare(name));
        self.to_flags(name, column)
    }

    pub fn terminal(&mut self) -> Result<Vec<bool>> {
        let column = self.take_optional(Role::Terminal)?;
        Ok(self.to_flags("terminal", column)?.unwrap_or_else(|| vec![false; self.rows]))
    }

    /// Takes a column of numbers that cannot be negative. `about` describes a row.
    pub fn masses(
        &mut self,
        role: Role,
        about: impl Fn(usize) -> String,
    ) -> Result<Option<Vec<f64>>> {
        let column =
            if role == Role::Probability { self.take_optional(role)? } else { self.take(role) };
        let (column, row) = match column.map(Column::into_numbers) {
            None => return Ok(None),
            Some(Err(fault)) => fault,
            Some(Ok(masses)) => {
                match masses.iter().position(|x| !(0.0..=LARGEST_NUMBER).contains(x)) {
                    None => return Ok(Some(masses)),
                    Some(row) => (Column::Numbers(masses), row),
                }
            }
        };
        let (place, name, cell) = (self.places.of(row), role.heading(), column.quote(row));
        reject!(
            "{place} ({}): {name} is {cell}; it must be a finite number that is not negative",
            about(row)
        )
    }
}
