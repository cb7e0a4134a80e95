//! Three states: each face is the part of a plane that lies within every state's range.

use super::{Arrangement, Piece, Place, Plane};
use crate::Result;
use crate::observer::Watch;
use crate::parallel;

/// Lines within so many hairs of each other are one, since slivers between them were left out.
const NEAR: f64 = 64.0;

/// A convex polygon, anticlockwise. Each corner has the plane that cut the edge which leaves it.
#[derive(Clone)]
struct Polygon(Vec<(Place, Option<usize>)>);

fn cross(a: Place, b: Place) -> f64 {
    a[0] * b[1] - a[1] * b[0]
}

fn less(a: Place, b: Place) -> Place {
    [a[0] - b[0], a[1] - b[1]]
}

fn length(a: Place) -> f64 {
    a[0].hypot(a[1])
}

/// The height of one plane above another, if `sign` is 1. Swapping them changes only the sign.
fn lead(a: &Plane, b: &Plane, sign: f64) -> impl Fn(Place) -> f64 {
    let (height, slope) = (a.height - b.height, less(a.slope, b.slope));
    move |z| sign * (height + slope[0] * z[0] + slope[1] * z[1])
}

impl Polygon {
    fn edges(&self) -> impl Iterator<Item = [Place; 2]> {
        self.0.iter().zip(self.0.iter().cycle().skip(1)).map(|(a, b)| [a.0, b.0])
    }

    /// The part where `margin` is not negative, if there is any.
    fn clip(self, margin: impl Fn(Place) -> f64, cutter: Option<usize>) -> Option<Self> {
        if self.0.iter().all(|corner| margin(corner.0) >= 0.0) {
            return Some(self);
        }
        let mut kept = Vec::new();
        for ([a, b], &(_, own)) in self.edges().zip(&self.0) {
            let (here, there) = (margin(a), margin(b));
            if here >= 0.0 {
                kept.push((a, own));
            }
            if (here >= 0.0) != (there >= 0.0) {
                let share = here / (here - there);
                kept.push((
                    [0, 1].map(|k| a[k] + share * (b[k] - a[k])),
                    if here >= 0.0 { cutter } else { own },
                ));
            }
        }
        (kept.len() >= 3).then_some(Self(kept))
    }

    /// Whether it is wider than rounding could make a line or a point.
    fn is_broad(&self, hair: f64) -> bool {
        let girth: f64 = self.edges().map(|[a, b]| length(less(b, a))).sum();
        self.integral(|_| 1.0) > hair * girth
    }

    /// The integral over it of a linear function.
    fn integral(&self, of: impl Fn(Place) -> f64) -> f64 {
        let apex = self.0[0].0;
        self.edges()
            .map(|[a, b]| cross(less(a, apex), less(b, apex)) * (of(apex) + of(a) + of(b)) / 6.0)
            .sum()
    }
}

/// Where one plane is the highest of its state's, or the lowest.
struct Cell {
    state: usize,
    plane: usize,
    /// 1 for the highest, and -1 for the lowest.
    sign: f64,
    polygon: Polygon,
}

struct Solid<'a> {
    arrangement: &'a Arrangement<'a>,
    /// For each state and side.
    diagrams: Vec<Vec<Cell>>,
    /// What is thinner than this has no outline.
    hair: f64,
}

impl Solid<'_> {
    fn plane(&self, cell: &Cell) -> &Plane {
        &self.arrangement.planes[cell.state][cell.plane]
    }

    /// The convex parts of a cell's face: one for each choice of the other states' cells.
    fn parts(&self, cell: &Cell) -> Vec<Polygon> {
        let mut parts = vec![cell.polygon.clone()];
        for diagram in self
            .diagrams
            .iter()
            .filter(|diagram| diagram.iter().any(|other| other.state != cell.state))
        {
            let within = |part: &Polygon, other: &Cell| {
                let (plane, siblings) = (self.plane(other), &self.arrangement.planes[other.state]);
                let margin = lead(plane, self.plane(cell), other.sign);
                let part = part
                    .0
                    .iter()
                    .any(|corner| margin(corner.0) > 0.0)
                    .then(|| part.clone())?
                    .clip(margin, None)?;
                let mut neighbours = other.polygon.0.iter().filter_map(|corner| corner.1);
                neighbours.try_fold(part, |part, sibling| {
                    part.clip(lead(plane, &siblings[sibling], other.sign), None)
                })
            };
            parts = parts
                .iter()
                .flat_map(|part| diagram.iter().filter_map(|other| within(part, other)))
                .collect();
        }
        parts
    }

    /// Whether two edges run against each other for some way, as the two sides of a cut do.
    fn overlap(&self, mut edges: [[Place; 2]; 2]) -> bool {
        edges.sort_by(|[a, b], [c, d]| length(less(*d, *c)).total_cmp(&length(less(*b, *a))));
        let ([[a, b], other], near) = (edges, NEAR * self.hair);
        let (along, span) = (less(b, a), length(less(b, a)));
        let [from, to] = other.map(|end| less(end, a)).map(|[x, y]| x * along[0] + y * along[1]);
        (from / span).min(span) - (to / span).max(0.0) > near
            && other.iter().all(|&end| cross(along, less(end, a)).abs() <= near * span)
    }

    fn is_straight(&self, ring: &[Place], at: usize) -> bool {
        let [before, after] = [ring.len() - 1, 1].map(|step| ring[(at + step) % ring.len()]);
        let (first, second) = (less(ring[at], before), less(after, ring[at]));
        cross(first, second).abs() <= NEAR * self.hair * length(first).max(length(second))
    }

    /// The rings round some parts, without the cuts between them.
    fn outline(&self, parts: &[Polygon]) -> Vec<Vec<Place>> {
        let broad = parts.iter().filter(|part| part.is_broad(self.hair));
        let (mut waiting, mut edges) = (Vec::from_iter(broad.flat_map(Polygon::edges)), Vec::new());
        while let Some([a, b]) = waiting.pop() {
            match edges.iter().position(|&other| self.overlap([[a, b], other])) {
                Some(at) => {
                    let [c, d] = edges.swap_remove(at);
                    waiting.extend([[a, d], [c, b]]);
                }
                None => edges.extend((length(less(a, b)) > self.hair).then_some([a, b])),
            }
        }
        let mut rings = Vec::new();
        while let Some([start, mut end]) = edges.pop() {
            let mut ring = vec![start];
            loop {
                let gaps =
                    edges.iter().enumerate().map(|(at, edge)| (length(less(edge[0], end)), at));
                match gaps.min_by(|a, b| a.0.total_cmp(&b.0)) {
                    Some((gap, at)) if gap + self.hair < length(less(start, end)) => {
                        ring.push(end);
                        end = edges.swap_remove(at)[1];
                    }
                    _ => break,
                }
            }
            // One at a time, or a corner that rounding has doubled would go altogether.
            while let Some(at) = (0..ring.len()).find(|&at| self.is_straight(&ring, at)) {
                ring.remove(at);
            }
            rings.push(ring);
        }
        rings.retain(|ring| ring.len() >= 3);
        rings
    }

    /// A cell's faces, and their part of the volume.
    fn faces(&self, cell: &Cell) -> (Vec<Piece>, f64) {
        let (parts, plane) = (self.parts(cell), self.plane(cell));
        let volume: f64 = parts.iter().map(|part| cell.sign * part.integral(|z| plane.at(z))).sum();
        // The plane's area over a unit of z is the length of its normal among the values.
        let [a, b] = plane.slope;
        let stretch = length([length([a, b]), 1.0 + a + b]);
        let face = |mut ring: Vec<Place>| {
            let area =
                stretch * Polygon(ring.iter().map(|&z| (z, None)).collect()).integral(|_| 1.0);
            if cell.sign < 0.0 {
                ring.reverse();
            }
            let vertices = ring.iter().map(|&z| self.arrangement.point(z, plane.at(z))).collect();
            Piece {
                vertices,
                sides: vec![self.arrangement.side(cell.state, cell.plane, cell.sign > 0.0)],
                area,
            }
        };
        (self.outline(&parts).into_iter().map(face).collect(), volume)
    }
}

/// The faces and the volume. There are none if the region has collapsed to a segment.
pub(super) fn faces(arrangement: &Arrangement, watch: Watch) -> Result<(Vec<Piece>, f64)> {
    let Arrangement { planes, best, worst, resolution, .. } = arrangement;
    let reach = 1.5 * (0..3).map(|state| best[state] - worst[state]).fold(0.0, f64::max);
    if reach <= *resolution {
        return Ok((Vec::new(), 0.0));
    }
    let frame = [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]]
        .map(|z: Place| (z.map(|x| x * reach), None));
    let leak = 1.0 - arrangement.polytope.model.gamma();
    // Planes are as steep as 1/(1 − γ), which narrows their faces.
    let hair = (2e-14 * reach).max((1e-11 * reach).max(*resolution) * leak);
    let mut diagrams = Vec::new();
    for (state, sign) in (0..3).flat_map(|state| [(state, -1.0), (state, 1.0)]) {
        let own = &planes[state];
        let cells = parallel::map(0..own.len(), |plane| {
            watch.check("finding faces", None)?;
            // A stride through the planes meets a far better one, which empties the cell, sooner.
            let mut rivals = (0..own.len())
                .map(|at| at * 2_147_483_647 % own.len())
                .filter(|&rival| rival != plane);
            let polygon = rivals.try_fold(Polygon(frame.into()), |polygon, rival| {
                polygon.clip(lead(&own[plane], &own[rival], sign), Some(rival))
            });
            // The edges of a cell that has shrunk to a line need not enclose it.
            let polygon = polygon.filter(|polygon| polygon.is_broad(hair));
            Ok(polygon.map(|polygon| Cell { state, plane, sign, polygon }))
        });
        diagrams.push(cells.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>>>()?);
    }
    let solid = Solid { arrangement, diagrams, hair };
    // A state whose actions are all alike flattens the region onto its one plane.
    let flattening = planes.iter().position(|own| own.len() == 1);
    let cells = solid
        .diagrams
        .iter()
        .flatten()
        .filter(|cell| flattening.is_none_or(|state| (cell.state, cell.sign) == (state, 1.0)));
    let found =
        parallel::map(cells, |cell| watch.check("finding faces", None).map(|()| solid.faces(cell)));
    let (faces, volumes): (Vec<_>, Vec<f64>) = found.into_iter().collect::<Result<_>>()?;
    let volume = if flattening.is_some() { 0.0 } else { volumes.iter().sum::<f64>().max(0.0) };
    Ok((faces.concat(), volume))
}
