//! States that are cells, drawn as a map with arrows.

use std::ops::Range;
use std::str::FromStr;

use bellmap::{Comparison, Error, Label, Policy, Result, Transition};

use super::charts::{CANDIDATE, NEUTRAL, WIDTH, figure};
use crate::canvas::{Canvas, INK, Pixel, heading, moved, shortened};

/// A map shows at most this many rows and columns.
const WINDOW: usize = 24;

/// Says that a model's states are cells, numbered row by row from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// The number of rows.
    pub rows: usize,
    /// The number of cells in each.
    pub columns: usize,
}

impl FromStr for Grid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let sides = text
            .split_once(['x', 'X', '×', ','])
            .map(|(rows, columns)| (rows.trim().parse(), columns.trim().parse()));
        match sides {
            Some((Ok(rows), Ok(columns))) => Ok(Self { rows, columns }),
            _ => {
                Err(Error::Input(format!("a grid is rows by columns, such as 4x12, not '{text}'")))
            }
        }
    }
}

pub struct Map<'a> {
    comparison: &'a Comparison,
    grid: Grid,
    /// Each state's column and row.
    cells: Vec<[usize; 2]>,
    /// The way that each action tends to go. In a corner of a slippery floor, one state cannot tell.
    ways: Vec<Option<Pixel>>,
    /// Whether an episode ends on entering each state.
    ends: Vec<bool>,
}

/// Some cells of a map, being drawn.
pub struct Sheet<'a> {
    map: &'a Map<'a>,
    window: [Range<usize>; 2],
    side: f64,
    canvas: Canvas,
}

impl<'a> Map<'a> {
    pub fn new(comparison: &'a Comparison, grid: Grid) -> Result<Self> {
        let (model, Grid { rows, columns }) = (&comparison.model, grid);
        let cell = |label| match label {
            Label::Integer(number)
                if (number as usize) < rows.saturating_mul(columns) && number >= 0 =>
            {
                Ok([number as usize % columns, number as usize / columns])
            }
            _ => Err(Error::Input(format!(
                "state {label} is no cell of a {rows}x{columns} grid, whose cells are numbered row by row from 0"
            ))),
        };
        let cells = model.states().iter().map(cell).collect::<Result<Vec<_>>>()?;
        let (mut drift, mut ends) =
            (vec![([0.0; 2], 0.0); model.actions().len()], vec![false; cells.len()]);
        for (Transition { state, action, next_state, terminal, .. }, chance) in
            model.list_transitions(Some(&comparison.names[0]))?
        {
            let step = [0, 1].map(|k| cells[next_state][k] as f64 - cells[state][k] as f64);
            ends[next_state] |= terminal;
            if step[0].abs().max(step[1].abs()) == 1.0 {
                drift[action] = (moved(drift[action].0, step, chance), drift[action].1 + chance);
            }
        }
        let way = |(sum, total): (Pixel, f64)| {
            let eighth = std::f64::consts::FRAC_PI_4;
            let (sine, cosine) = ((sum[1].atan2(sum[0]) / eighth).round() * eighth).sin_cos();
            (sum[0].hypot(sum[1]) > 0.15 * total).then_some([cosine, sine])
        };
        Ok(Self { comparison, grid, cells, ways: drift.into_iter().map(way).collect(), ends })
    }

    /// The cells round a state, each with a fill and its opacity.
    pub fn sheet(
        &self,
        centre: usize,
        fill: impl Fn(usize) -> Option<(&'static str, f64)>,
    ) -> Sheet<'_> {
        let window = [(0, self.grid.columns), (1, self.grid.rows)].map(|(k, len)| {
            let first =
                self.cells[centre][k].saturating_sub(WINDOW / 2).min(len.saturating_sub(WINDOW));
            first..len.min(first + WINDOW)
        });
        let side = (WIDTH / window[0].len().max(window[1].len()) as f64).min(64.0);
        let mut sheet = Sheet { map: self, window, side, canvas: Canvas::default() };
        for (state, [x, y]) in sheet.shown() {
            let plain = (NEUTRAL, if self.ends[state] { 0.55 } else { 0.13 });
            sheet.canvas.rectangle(
                [x, y].map(|at| at - 0.5 * side + 0.7),
                [side - 1.4; 2],
                fill(state).unwrap_or(plain),
            );
            if side >= 28.0 {
                let label = self.comparison.model.states().get(state).to_string();
                sheet.canvas.text(
                    [x - 0.5 * side + 2.5, y - 0.5 * side + 0.13 * side + 2.0],
                    &label,
                    (0.2 * side).max(7.5),
                    "start",
                    INK,
                );
            }
        }
        sheet
    }
}

impl Sheet<'_> {
    fn middle(&self, state: usize) -> Option<Pixel> {
        let cell = self.map.cells[state];
        let is_shown = (0..2).all(|k| self.window[k].contains(&cell[k]));
        is_shown
            .then(|| [0, 1].map(|k| ((cell[k] - self.window[k].start) as f64 + 0.5) * self.side))
    }

    fn shown(&self) -> Vec<(usize, Pixel)> {
        (0..self.map.cells.len()).filter_map(|state| Some((state, self.middle(state)?))).collect()
    }

    fn stroke(&self) -> f64 {
        (self.side / 20.0).clamp(1.2, 2.6)
    }

    /// The likeliest action in each cell where an episode can go on.
    pub fn policy(mut self, policy: &Policy, colour: &str) -> Self {
        for (state, middle) in self.shown().into_iter().filter(|&(state, _)| !self.map.ends[state])
        {
            let Some((action, _)) = policy.choices(state).max_by(|a, b| a.1.total_cmp(&b.1)) else {
                continue;
            };
            match self.map.ways[action] {
                Some(way) => {
                    let [from, to] =
                        [-0.27, 0.27].map(|share| moved(middle, way, share * self.side));
                    self.canvas.arrow(from, to, colour, self.stroke());
                }
                None => {
                    let label =
                        shortened(&self.map.comparison.model.actions().get(action).to_string(), 4);
                    self.canvas.text(middle, &label, 0.3 * self.side, "middle", colour);
                }
            }
        }
        self
    }

    /// An arrow for each transition, or a ring for one that stays.
    pub fn moves(mut self, transitions: impl Iterator<Item = Transition>, colour: &str) -> Self {
        for transition in transitions {
            let (Some(from), Some(to)) =
                (self.middle(transition.state), self.middle(transition.next_state))
            else {
                continue;
            };
            let ((along, length), stroke) = (heading(from, to), self.stroke());
            if length == 0.0 {
                let radius = 0.2 * self.side;
                self.canvas.raw(format_args!(
                    r#"<circle cx="{:.1}" cy="{:.1}" r="{radius:.1}" fill="none" stroke="{colour}" stroke-width="{stroke}"/>"#,
                    from[0], from[1]
                ));
                self.canvas.arrowhead(
                    [from[0] + radius, from[1] + 2.0 * stroke],
                    [0.0, 1.0],
                    4.0 * stroke,
                    colour,
                );
                continue;
            }
            // Each keeps to its right, so that there and back do not overlap.
            let from = moved(from, [-along[1], along[0]], 0.09 * self.side);
            self.canvas.arrow(
                moved(from, along, 0.12 * self.side),
                moved(from, along, length - 0.12 * self.side),
                colour,
                stroke,
            );
        }
        self
    }

    pub fn finish(self, caption: &str) -> String {
        let [columns, rows] = &self.window;
        let crop = match (rows.len(), columns.len()) == (self.map.grid.rows, self.map.grid.columns)
        {
            true => String::new(),
            false => format!(
                " Rows {} to {}, columns {} to {}.",
                rows.start,
                rows.end - 1,
                columns.start,
                columns.end - 1
            ),
        };
        figure(&format!("{caption}{crop}"), [WIDTH, rows.len() as f64 * self.side], self.canvas)
    }
}

/// The fill of a cell that is to stand out.
pub const MARKED: (&str, f64) = (CANDIDATE, 0.25);
