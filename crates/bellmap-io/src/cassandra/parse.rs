//! From the tokens of a Cassandra file to what it declares.

use bellmap::Result;
use rustc_hash::FxHashMap;

use super::sheet::{ANY, DIAGONAL, Key, Sheet};
use crate::choices::quoted;
use crate::delimited::number;
use crate::refuse;

/// The most states times actions, and the most observations.
pub const MOST_PAIRS: u64 = 5_000_000;

/// States, actions or observations: named, or only counted.
#[derive(Default)]
pub struct Items<'a> {
    pub len: usize,
    pub names: Vec<&'a str>,
    indices: FxHashMap<&'a str, u32>,
}

impl Items<'_> {
    pub fn name(&self, index: u32) -> String {
        self.names
            .get(index as usize)
            .map_or_else(|| index.to_string(), |name| bellmap::Label::Text(name).to_string())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    State,
    Action,
    Observation,
}

#[derive(Default)]
pub struct File<'a> {
    tokens: Vec<(u64, &'a str)>,
    at: usize,
    pub items: [Items<'a>; 3],
    pub discount: Option<f64>,
    pub are_costs: bool,
    pub start: Option<Vec<f64>>,
    pub transitions: Sheet,
    pub observations: Sheet,
    pub rewards: Sheet,
}

impl<'a> File<'a> {
    fn peek(&self, ahead: usize) -> &'a str {
        self.tokens.get(self.at + ahead).map_or("", |token| token.1)
    }

    fn line(&self) -> u64 {
        self.tokens.get(self.at).or(self.tokens.last()).map_or(1, |token| token.0)
    }

    fn skips(&mut self, token: &str) -> bool {
        let is_next = self.peek(0) == token;
        self.at += usize::from(is_next);
        is_next
    }

    fn unexpected<T>(&self, wanted: &str) -> Result<T> {
        match self.peek(0) {
            "" => refuse!("line {}: the file ends where {wanted} should come", self.line()),
            token => refuse!("line {}: {} should be {wanted}", self.line(), quoted(token)),
        }
    }

    fn number(&mut self) -> Result<f64> {
        let Some(value) = number(self.peek(0)).filter(|x| x.is_finite()) else {
            return self.unexpected("a number");
        };
        self.at += 1;
        Ok(value)
    }

    /// The number of tokens before the next statement.
    fn list_len(&self) -> usize {
        let is_statement = |ahead: usize| {
            self.peek(ahead + 1) == ":"
                || (self.peek(ahead) == "start"
                    && self.peek(ahead + 2) == ":"
                    && matches!(self.peek(ahead + 1), "include" | "exclude"))
        };
        (0..).take_while(|&ahead| !self.peek(ahead).is_empty() && !is_statement(ahead)).count()
    }

    pub fn len(&self, axis: Axis) -> usize {
        self.items[axis as usize].len.max(usize::from(axis == Axis::Observation))
    }

    fn item(&mut self, axis: Axis) -> Result<u32> {
        let (items, token) = (&self.items[axis as usize], self.peek(0));
        let numbered = token.parse().ok().filter(|&index| (index as usize) < self.len(axis));
        let Some(index) =
            items.indices.get(token).copied().or(numbered).or((token == "*").then_some(ANY))
        else {
            return self.unexpected(
                ["one of the states", "one of the actions", "one of the observations"]
                    [axis as usize],
            );
        };
        self.at += 1;
        Ok(index)
    }

    fn declare(&mut self, axis: Axis) -> Result<()> {
        let (line, names) =
            (self.line(), Vec::from_iter((0..self.list_len()).map(|ahead| self.peek(ahead))));
        let count = Some(&names)
            .filter(|names| names.len() == 1 && names[0].bytes().all(|c| c.is_ascii_digit()))
            .map(|names| names[0].parse().unwrap_or(u64::MAX));
        let (len, items) = (count.unwrap_or(names.len() as u64), &self.items);
        let others = [items[1].len, items[0].len, 1][axis as usize].max(1) as u64;
        if len.saturating_mul(others) > MOST_PAIRS {
            refuse!(
                "line {line}: the limit is {MOST_PAIRS} for states times actions, and for \
                 observations; save a larger model as a table"
            );
        } else if items[axis as usize].len > 0 || (len == 0 && axis != Axis::Observation) {
            refuse!(
                "line {line}: states, actions and observations are each declared once, as a \
                 count or as names"
            );
        }
        self.at += names.len();
        let names = if count.is_some() { Vec::new() } else { names };
        let indices = FxHashMap::from_iter(names.iter().copied().zip(0..));
        if indices.len() < names.len() {
            refuse!("line {line}: a name is declared twice");
        }
        self.items[axis as usize] = Items { len: len as usize, names, indices };
        Ok(())
    }

    fn read_start(&mut self, mode: &str) -> Result<()> {
        let (states, listed) = (self.len(Axis::State), self.list_len());
        let are_numbers = (0..listed).all(|ahead| number(self.peek(ahead)).is_some());
        if mode.is_empty() && listed == states && are_numbers && (states > 1 || self.peek(0) != "0")
        {
            self.start = Some((0..states).map(|_| self.number()).collect::<Result<_>>()?);
            return Ok(());
        }
        let mut is_listed = vec![self.skips("uniform"); states];
        for _ in 0..self.list_len() {
            match self.item(Axis::State)? {
                ANY => is_listed.fill(true),
                state => is_listed[state as usize] = true,
            }
        }
        let count = is_listed.iter().filter(|&&is| is != (mode == "exclude")).count();
        if count == 0 {
            refuse!("line {}: the start has no states", self.line());
        }
        self.start = Some(
            is_listed
                .iter()
                .map(|&is| f64::from(is != (mode == "exclude")) / count as f64)
                .collect(),
        );
        Ok(())
    }

    /// Reads an entry, a row or a matrix. The last of `axes` runs along each row.
    fn read_entry(&mut self, sheet: &mut Sheet, axes: &[Axis]) -> Result<()> {
        let mut fields = vec![self.item(axes[0])?];
        while fields.len() < axes.len() && self.skips(":") {
            fields.push(self.item(axes[fields.len()])?);
        }
        let (last, width) = (axes.len() - 1, self.len(axes[axes.len() - 1]));
        let mut key: Key =
            [0, 1, 2].map(|k| fields.get(k).copied().filter(|_| k < last).unwrap_or(ANY));
        let is_transition = axes[last] == Axis::State;
        if let Some(&column) = fields.get(last) {
            sheet.set(key, column, self.number()?);
        } else if axes.len() == 3 && self.skips("uniform") {
            sheet.set(key, ANY, 1.0 / width as f64);
        } else if axes.len() == 3
            && fields.len() == 1
            && width == self.len(Axis::State)
            && self.skips("identity")
        {
            sheet.set(key, ANY, 0.0);
            sheet.set(key, DIAGONAL, 1.0);
        } else if is_transition && self.skips("reset") {
            sheet.set(key, ANY, if self.start.is_some() { 0.0 } else { 1.0 / width as f64 });
            crate::check_room(sheet.written() + self.start.iter().flatten().count() as u64)?;
            self.start
                .iter()
                .flatten()
                .zip(0..)
                .filter(|own| *own.0 != 0.0)
                .for_each(|(&chance, state)| sheet.set(key, state, chance));
        } else {
            let sides =
                Vec::from_iter(axes[fields.len()..last].iter().map(|&axis| self.len(axis) as u64));
            for row in 0..sides.iter().product() {
                let mut rest = row;
                for (k, side) in (fields.len()..last).zip(&sides).rev() {
                    (key[k], rest) = ((rest % side) as u32, rest / side);
                }
                sheet.set(key, ANY, 0.0);
                for column in 0..width as u32 {
                    Some(self.number()?)
                        .filter(|&value| value != 0.0)
                        .into_iter()
                        .for_each(|value| sheet.set(key, column, value));
                }
            }
        }
        Ok(())
    }

    pub fn read(text: &'a str) -> Result<Self> {
        use Axis::{Action, Observation, State};
        let mut file = Self::default();
        for (line, text) in (1..).zip(text.lines()) {
            for word in text.split('#').next().unwrap_or("").split_whitespace() {
                let parts = word
                    .split_inclusive(':')
                    .flat_map(|part| part.strip_suffix(':').map_or([part, ""], |name| [name, ":"]));
                file.tokens.extend(parts.filter(|part| !part.is_empty()).map(|part| (line, part)));
            }
        }
        let mut sheets: [Sheet; 3] = Default::default();
        while !file.peek(0).is_empty() {
            let (keyword, mode) = (
                file.peek(0),
                Some(file.peek(1))
                    .filter(|mode| matches!(*mode, "include" | "exclude"))
                    .unwrap_or(""),
            );
            let is_known = matches!(
                keyword,
                "discount"
                    | "values"
                    | "states"
                    | "actions"
                    | "observations"
                    | "start"
                    | "T"
                    | "O"
                    | "R"
            );
            if !is_known || file.peek(1 + usize::from(!mode.is_empty())) != ":" {
                return file.unexpected(
                    "the start of a statement, such as 'T:'; look for a row or a matrix with \
                     too many numbers",
                );
            } else if matches!(keyword, "start" | "T" | "O" | "R")
                && (file.len(State) == 0 || (keyword != "start" && file.len(Action) == 0))
            {
                refuse!(
                    "line {}: the states and the actions must be declared before this",
                    file.line()
                );
            } else if keyword == "observations" && sheets.iter().any(|sheet| sheet.written() > 0) {
                refuse!(
                    "line {}: the observations must be declared before any T, O or R",
                    file.line()
                );
            }
            file.at += 2 + usize::from(!mode.is_empty());
            match keyword {
                "discount" => file.discount = Some(file.number()?),
                "values" if file.skips("cost") || file.skips("costs") => file.are_costs = true,
                "values" if file.skips("reward") || file.skips("rewards") => file.are_costs = false,
                "values" => return file.unexpected("'reward' or 'cost'"),
                "states" => file.declare(State)?,
                "actions" => file.declare(Action)?,
                "observations" => file.declare(Observation)?,
                "start" => file.read_start(mode)?,
                "T" => file.read_entry(&mut sheets[0], &[Action, State, State])?,
                "O" => file.read_entry(&mut sheets[1], &[Action, State, Observation])?,
                _ => file.read_entry(&mut sheets[2], &[Action, State, State, Observation])?,
            }
        }
        [file.transitions, file.observations, file.rewards] = sheets;
        file.tokens = Vec::new();
        Ok(file)
    }
}
