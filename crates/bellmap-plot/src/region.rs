//! The region itself: polygons with their edges' actions, or a solid's faces.

use bellmap::{Piece, Region};

use crate::canvas::{Canvas, INK, Pixel, STATES, heading, moved, shortened, text_width};
use crate::view::View;

pub const FILL: &str = "#d6e4f0";

fn colour(region: &Region, state: usize) -> &'static str {
    STATES[region.polytope.free().iter().position(|&free| free == state).unwrap_or(0)]
}

fn outline(piece: &Piece, view: &View) -> Vec<Pixel> {
    piece.vertices.iter().map(|vertex| view.pixel(vertex)).collect()
}

/// With `named`, edges that are long enough bear their action.
pub fn draw(region: &Region, view: &View, named: bool, canvas: &mut Canvas) {
    if let [piece] = &region.pieces[..]
        && piece.vertices.len() < 3
    {
        let colour = piece.sides.first().map_or(INK, |side| colour(region, side.state));
        return canvas.line(&outline(piece, view), colour, 2.0);
    }
    if region.area().is_none() {
        return draw_solid(region, view, canvas);
    }
    region
        .pieces
        .iter()
        .for_each(|piece| canvas.polygon(&outline(piece, view), (FILL, 0.85), ("none", 0.0)));
    for piece in &region.pieces {
        let corners = outline(piece, view);
        for (at, side) in piece.sides.iter().enumerate() {
            let (edge, colour) =
                ([corners[at], corners[(at + 1) % corners.len()]], colour(region, side.state));
            canvas.line(&edge, colour, 1.6);
            let (along, length) = heading(edge[0], edge[1]);
            let label = shortened(&side.describe_actions(region.polytope.model()), 16);
            // A bare number would be taken for a value.
            let label = if label.starts_with(|c: char| c.is_ascii_digit()) {
                format!("action {label}")
            } else {
                label
            };
            if named && length > text_width(&label, 10.0) + 8.0 {
                let place = moved(moved(edge[0], along, 0.5 * length), [-along[1], along[0]], 8.0);
                let degrees = (along[1] / along[0]).atan().to_degrees();
                canvas.placed(place, degrees, |canvas| {
                    canvas.text([0.0; 2], &label, 10.0, "middle", colour)
                });
            }
        }
    }
}

/// Faces are translucent, so that paths inside stay visible. Those that face away come first.
fn draw_solid(region: &Region, view: &View, canvas: &mut Canvas) {
    let eye = View::basis()[2];
    let towards_eye = |vector: [f64; 3]| (0..3).map(|k| vector[k] * eye[k]).sum::<f64>();
    let seen = |piece: &Piece| {
        let corners: Vec<[f64; 3]> =
            piece.vertices.iter().map(|vertex| view.shares(vertex)).collect();
        let sides = || corners.iter().zip(corners.iter().cycle().skip(1));
        let normal = [[1, 2], [2, 0], [0, 1]]
            .map(|[i, j]| sides().map(|(a, b)| a[i] * b[j] - a[j] * b[i]).sum::<f64>());
        let facing = towards_eye(normal) / normal[0].hypot(normal[1]).hypot(normal[2]).max(1e-300);
        (
            facing,
            corners.iter().map(|&corner| towards_eye(corner)).sum::<f64>() / corners.len() as f64,
        )
    };
    let mut faces: Vec<_> = region.pieces.iter().map(|piece| (seen(piece), piece)).collect();
    faces.sort_by(|(a, _), (b, _)| (a.0 > 0.0).cmp(&(b.0 > 0.0)).then(a.1.total_cmp(&b.1)));
    for ((facing, _), piece) in faces {
        let colour = colour(region, piece.sides[0].state);
        let is_seen = facing > 0.0 || region.volume() == Some(0.0);
        let (opacity, edge) =
            if is_seen { (0.7 - 0.3 * facing.abs(), (INK, 0.8)) } else { (0.04, ("#9a9a9a", 0.5)) };
        canvas.polygon(&outline(piece, view), (colour, opacity), edge);
    }
}
