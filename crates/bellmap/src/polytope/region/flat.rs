//! Two states: the region between a floor and a ceiling, each a chain of lines over one axis.

use super::{Arrangement, Piece, Plane};

/// The highest or the lowest of a state's lines: each that takes over, after where it does.
struct Envelope(Vec<(f64, usize)>);

fn crossing(a: &Plane, b: &Plane) -> f64 {
    (a.height - b.height) / (b.slope[0] - a.slope[0])
}

impl Envelope {
    fn new(lines: &[Plane], is_upper: bool) -> Self {
        let mut chain: Vec<(f64, usize)> = Vec::new();
        for line in (0..lines.len()).map(|at| if is_upper { at } else { lines.len() - 1 - at }) {
            // Of parallel lines the outermost comes last, and displaces the others.
            let start = |last: usize| match lines[last].slope[0] == lines[line].slope[0] {
                true => f64::NEG_INFINITY,
                false => crossing(&lines[last], &lines[line]),
            };
            while chain.last().is_some_and(|&(from, last)| start(last) <= from) {
                chain.pop();
            }
            chain.push((chain.last().map_or(f64::NEG_INFINITY, |&(_, last)| start(last)), line));
        }
        Self(chain)
    }

    fn line_at(&self, z: f64) -> usize {
        self.0[self.0.partition_point(|&(from, _)| from <= z) - 1].1
    }
}

/// A stretch over which the floor and the ceiling are straight: a state and a line for each.
struct Slab {
    ends: [f64; 2],
    sides: [(usize, usize); 2],
}

/// The polygons and their area. There are none if the region has collapsed.
pub(super) fn pieces(arrangement: &Arrangement) -> (Vec<Piece>, f64) {
    let Arrangement { planes, resolution, .. } = arrangement;
    let envelopes =
        [false, true].map(|is_upper| [0, 1].map(|state| Envelope::new(&planes[state], is_upper)));
    let line = |(state, line): (usize, usize)| &planes[state][line];
    let active = |side: usize, state: usize, z: f64| (state, envelopes[side][state].line_at(z));
    let height = |own: (usize, usize), z: f64| line(own).at([z, 0.0]);

    let mut cuts: Vec<f64> =
        envelopes.iter().flatten().flat_map(|chain| chain.0.iter().map(|link| link.0)).collect();
    cuts.push(f64::INFINITY);
    cuts.sort_by(f64::total_cmp);
    cuts.dedup();
    let crossings: Vec<f64> = (cuts.windows(2))
        .flat_map(|two| {
            let meet = |[a, b]: [usize; 2]| {
                crossing(line(active(a, 0, two[0])), line(active(b, 1, two[0])))
            };
            [[0, 0], [0, 1], [1, 0], [1, 1]]
                .map(meet)
                .into_iter()
                .filter(|z| (two[0]..two[1]).contains(z))
        })
        .collect();
    cuts.extend(crossings);
    cuts.retain(|z| z.is_finite());
    cuts.sort_by(f64::total_cmp);
    // No line is steeper than 1/(1 − γ).
    let near = resolution * (1.0 - arrangement.polytope.model.gamma());
    cuts.dedup_by(|later, kept| *later - *kept <= near);

    let thickness = |slab: &Slab, z: f64| height(slab.sides[1], z) - height(slab.sides[0], z);
    let slabs = cuts.windows(2).filter_map(|two| {
        let middle = 0.5 * (two[0] + two[1]);
        let tighter = |side: usize| {
            let [a, b] = [0, 1].map(|state| active(side, state, middle));
            if (height(a, middle) < height(b, middle)) == (side == 1) { a } else { b }
        };
        let slab = Slab { ends: [two[0], two[1]], sides: [tighter(0), tighter(1)] };
        (thickness(&slab, middle) > *resolution).then_some(slab)
    });
    let slabs: Vec<Slab> = slabs.collect();

    let joined =
        |a: &Slab, b: &Slab| a.ends[1] == b.ends[0] && thickness(a, a.ends[1]) > *resolution;
    let piece = |slabs: &[Slab]| {
        // Forwards along the ceiling and back along the floor is anticlockwise among the values.
        let ceiling = slabs.iter().map(|slab| (slab.ends[0], slab.sides[1], true));
        let mut edges: Vec<_> = ceiling
            .chain(slabs.iter().rev().map(|slab| (slab.ends[1], slab.sides[0], false)))
            .collect();
        edges.dedup_by_key(|edge| (edge.1, edge.2));
        let area = |slab: &Slab| {
            (slab.ends[1] - slab.ends[0]) * thickness(slab, 0.5 * (slab.ends[0] + slab.ends[1]))
        };
        Piece {
            vertices: edges
                .iter()
                .map(|&(z, own, _)| arrangement.point([z, 0.0], height(own, z)))
                .collect(),
            sides: edges
                .iter()
                .map(|&(_, (state, line), is_upper)| arrangement.side(state, line, is_upper))
                .collect(),
            area: slabs.iter().map(area).sum(),
        }
    };
    let pieces: Vec<Piece> = slabs.chunk_by(joined).map(piece).collect();
    let area = pieces.iter().map(|piece| piece.area).sum::<f64>() + 0.0;
    (pieces, area)
}
