//! An exact region, with its text, JSON and table.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::present;
use crate::{Column, Model, Polytope, Table};

/// What an edge or a face is made by: the policies that take one action in one state.
#[derive(Clone, Debug, PartialEq)]
pub struct Side {
    /// The state.
    pub state: usize,
    /// The action, and any that do just the same. There are none in an absorbing state.
    pub actions: Vec<usize>,
    /// Whether that is the state's best action there, and not its worst.
    pub is_upper: bool,
}

/// A polygon: a part of a region of two states, or a face of a region of three.
///
/// A region that has collapsed is one piece with two vertices, or with one.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    /// The free states' values at each corner, anticlockwise as seen from outside.
    pub vertices: Vec<Vec<f64>>,
    /// With two states, one for the edge that leaves each vertex. With three, the face's own.
    pub sides: Vec<Side>,
    /// Its area.
    pub area: f64,
}

/// The polytope of two or three free states.
#[derive(Clone, Debug)]
pub struct Region {
    /// What it is the region of.
    pub polytope: Polytope,
    /// Every state's value at the vertex that dominates all others.
    pub best: Vec<f64>,
    /// With two states, polygons that meet only at points. With three, the faces.
    pub pieces: Vec<Piece>,
    pub(super) measure: f64,
    /// An estimate of the rounding in a vertex. Parts that are thinner count as touching.
    pub resolution: f64,
}

impl Region {
    /// Its area, if two states are free.
    pub fn area(&self) -> Option<f64> {
        (self.polytope.free.len() == 2).then_some(self.measure)
    }

    /// Its volume, if three states are free, or the model has three.
    pub fn volume(&self) -> Option<f64> {
        match self.polytope.free.len() {
            3 => Some(self.measure),
            _ => (self.polytope.model.states().len() == 3).then_some(0.0),
        }
    }

    /// Each vertex, after its piece and with the side that goes with it.
    fn corners(&self) -> impl Iterator<Item = (usize, &[f64], Option<&Side>)> + Clone {
        self.pieces.iter().enumerate().flat_map(|(index, piece)| {
            let side = |at: usize| piece.sides.get(at).or(piece.sides.last());
            piece
                .vertices
                .iter()
                .enumerate()
                .map(move |(at, vertex)| (index, &vertex[..], side(at)))
        })
    }

    fn axes(&self) -> impl Iterator<Item = String> {
        self.polytope
            .free
            .iter()
            .map(|&state| format!("V({})", self.polytope.model.states().get(state)))
    }

    /// `piece`, a column for each free state, and the `state` and `action` behind the edge that
    /// leaves the vertex, or behind its face.
    pub fn to_table(&self) -> Table {
        let (model, mut table) = (&self.polytope.model, Table::default());
        table.push(
            "piece",
            Column::Integers(self.corners().map(|corner| corner.0 as i64).collect()),
        );
        for (axis, heading) in self.axes().enumerate() {
            table.push(
                heading,
                Column::Numbers(self.corners().map(|corner| corner.1[axis]).collect()),
            );
        }
        table.push(
            "state",
            model.states().column(self.corners().map(|corner| Some(corner.2?.state))),
        );
        table.push(
            "action",
            model.actions().column(self.corners().map(|corner| corner.2?.actions.first().copied())),
        );
        table
    }
}

impl Side {
    /// Its actions' labels, such as "left or wait".
    pub fn describe_actions(&self, model: &Model) -> String {
        let labels: Vec<String> = self
            .actions
            .iter()
            .take(3)
            .map(|&action| model.actions().get(action).to_string())
            .collect();
        labels.join(" or ") + if self.actions.len() > 3 { " or others" } else { "" }
    }
}

impl fmt::Display for Region {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Polytope { model, free, .. } = &self.polytope;
        let (measure, count) = (present::digits(self.measure, 6), self.pieces.len());
        let show = |value: f64| present::within(value, self.resolution);
        match (self.pieces[0].vertices.len(), free.len()) {
            (1, _) => write!(out, "All policies have the same values."),
            (2, _) => write!(out, "The policies' values lie on one segment."),
            (_, 2) => write!(
                out,
                "The policies' values fill an area of {measure}, in {}.",
                present::count(count, "piece")
            ),
            _ => write!(
                out,
                "The policies' values fill a volume of {measure}, with {}.",
                present::count(count, "face")
            ),
        }?;
        let best: Vec<String> = self
            .axes()
            .zip(free.iter())
            .map(|(axis, &s)| format!("{axis} = {}", show(self.best[s])))
            .collect();
        writeln!(out, "\nThe best are {}.", best.join(", "))?;
        let (corners, axes): (Vec<_>, Vec<_>) = (self.corners().collect(), self.axes().collect());
        let [first, last] =
            if free.len() == 2 { ["piece", "on the next edge"] } else { ["face", "on the face"] };
        let headings: Vec<&str> =
            [first].into_iter().chain(axes.iter().map(String::as_str)).chain([last]).collect();
        present::grid(out, &headings, corners.len(), present::SHOWN_ROWS, |at| {
            let (piece, vertex, side) = corners[at];
            let side = side.map(|side| match model.states().get(side.state) {
                state if side.actions.is_empty() => format!("state {state} absorbs"),
                state => format!("state {state}, action {}", side.describe_actions(model)),
            });
            [piece.to_string()]
                .into_iter()
                .chain(vertex.iter().map(|&x| show(x)))
                .chain(side)
                .collect()
        })
    }
}

struct Named<'a, T>(&'a Region, &'a T);

impl Serialize for Named<'_, Side> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (model, side) = (&self.0.polytope.model, self.1);
        let actions: Vec<_> =
            side.actions.iter().map(|&action| model.actions().get(action)).collect();
        present::object!(serializer, {
            "state": model.states().get(side.state),
            "action": actions.first(),
            "actions": actions,
            "upper": side.is_upper,
        })
    }
}

impl Serialize for Named<'_, Piece> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(region, piece) = *self;
        let sides: Vec<_> = piece.sides.iter().map(|side| Named(region, side)).collect();
        match region.polytope.free.len() {
            2 => {
                present::object!(serializer, { "vertices": piece.vertices, "edges": sides, "area": piece.area, })
            }
            _ => {
                present::object!(serializer, { "vertices": piece.vertices, "face": sides.first(), "area": piece.area, })
            }
        }
    }
}

impl Serialize for Region {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Polytope { model, free, .. } = &self.polytope;
        present::object!(serializer, {
            "free": free.iter().map(|&state| model.states().get(state)).collect::<Vec<_>>(),
            "area": self.area(),
            "volume": self.volume(),
            "best": present::numbers(model.states(), &self.best),
            "pieces": self.pieces.iter().map(|piece| Named(self, piece)).collect::<Vec<_>>(),
            "resolution": self.resolution,
            "input": model,
        })
    }
}
