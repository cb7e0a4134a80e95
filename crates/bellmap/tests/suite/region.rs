//! Exact regions, against membership, counting and closed forms.

use bellmap::{Piece, PolytopeOptions, Region, Silent};
use rand::RngExt;

use crate::case::{Case, inside};
use crate::dense;
use crate::sketch::*;

/// Every action can lead anywhere. With `coarse`, numbers are so round that ties are common.
pub fn dense_case(rng: &mut Rng, states: usize, actions: usize, gamma: f64, coarse: bool) -> Case {
    let (mut sketch, mut reward) = (Sketch::new(gamma), Vec::new());
    for pair in 0..states * actions {
        let draw = |rng: &mut Rng| {
            if coarse {
                f64::from(rng.random_range(0..2))
            } else {
                rng.random_range(0.0..1.0f64).powi(3)
            }
        };
        let mut masses: Vec<f64> = (0..states).map(|_| draw(rng)).collect();
        masses[rng.random_range(0..states)] += 1.0;
        reward.extend(vec![2.0 * draw(rng) - 1.0; states]);
        (0..states).for_each(|next| {
            sketch.add(
                pair / actions,
                pair % actions,
                next,
                masses[next] / masses.iter().sum::<f64>(),
                false,
            )
        });
    }
    Case::new(sketch, reward)
}

fn region_of(rows: &str, gamma: f64) -> Region {
    let model = model_of(&format!("state,action,next_state,probability,reward {rows}"), gamma);
    model.polytope(&Default::default(), &Silent).unwrap().region(&Silent).unwrap()
}

fn edges(piece: &Piece) -> impl Iterator<Item = (&Vec<f64>, &Vec<f64>)> {
    piece.vertices.iter().zip(piece.vertices.iter().cycle().skip(1))
}

/// Twice the signed area of a piece's shadow on two axes.
fn shadow(piece: &Piece, [i, j]: [usize; 2]) -> f64 {
    edges(piece).map(|(a, b)| a[i] * b[j] - a[j] * b[i]).sum()
}

/// The measure inside the boundary, by the divergence theorem.
fn enclosed(region: &Region) -> f64 {
    let cone = |piece: &Piece| match &piece.vertices[0][..] {
        [_, _] => shadow(piece, [0, 1]) / 2.0,
        corner => {
            dense::dot(&[[1, 2], [2, 0], [0, 1]].map(|axes| shadow(piece, axes)), corner) / 6.0
        }
    };
    region.pieces.iter().map(cone).sum()
}

/// The number of the region's edges or faces that a ray along the last axis passes through.
fn crossings(region: &Region, point: &[f64]) -> usize {
    let passes = |a: &[f64], b: &[f64]| {
        (a[0] > point[0]) != (b[0] > point[0])
            && a[1] + (point[0] - a[0]) / (b[0] - a[0]) * (b[1] - a[1]) > point[1]
    };
    let counts = region.pieces.iter().map(|piece| {
        let count = edges(piece).filter(|(a, b)| passes(a, b)).count();
        if point.len() == 2 {
            return count;
        }
        let normal = [[1, 2], [2, 0], [0, 1]].map(|axes| shadow(piece, axes));
        count % 2
            * usize::from(
                dense::dot(&normal, &mixed(&piece.vertices[0], -1.0, point)) / normal[2] > 0.0,
            )
    });
    counts.sum()
}

#[test]
fn theorem_3_the_values_of_policies_that_agree_are_a_union_of_polygons_or_solids() {
    let mut outside = 0;
    for seed in 0..900 {
        let (rng, free) = (&mut rng(seed), [&[1, 0][..], &[0, 2, 1]][seed as usize % 2]);
        let (states, gamma) =
            (free.len() + seed as usize % 3, [0.0, 0.5, 0.8, 0.95, 0.999][seed as usize % 5]);
        let case = dense_case(rng, states, 2 + seed as usize % 7, gamma, seed % 4 < 2);
        let base = case.draw(rng);
        let polytope = case.part(&base, free);
        let region = polytope.region(&Silent).unwrap();
        for piece in &region.pieces {
            for (at, (a, b)) in edges(piece).enumerate() {
                let faces = polytope.faces_at(&mixed(a, 0.5, &mixed(b, -1.0, a)), None).unwrap();
                let side = piece.sides.get(at).or(piece.sides.first());
                assert!(
                    side.is_none_or(|side| side
                        .actions
                        .iter()
                        .all(|&action| faces.contains(&(side.state, action)))),
                    "{seed}"
                );
            }
        }
        let (enclosed, measure) = (enclosed(&region), region.area().or(region.volume()).unwrap());
        if measure > 1e-9 {
            assert!(
                (enclosed - measure).abs() <= 1e-5 * measure + 1e-8,
                "{seed}: {enclosed} and {measure}"
            );
            for _ in 0..20 {
                let sampled =
                    polytope.coordinates(&case.values(&case.vary(&base, free, rng))).unwrap();
                assert_eq!(crossings(&region, &sampled) % 2, 1, "{seed}");
                let near = mixed(&sampled, 0.5, &noise(rng, free.len()));
                let is_inside =
                    polytope.contains(&near, near.len(), Some(1e-12), &Silent).unwrap()[0];
                assert_eq!(crossings(&region, &near) % 2 == 1, is_inside, "{seed}");
                outside += usize::from(!is_inside);
            }
        }
    }
    assert!((3000..14_000).contains(&outside), "{outside}");
}

/// An action is the odds of each next state, and the sign of a reward of 1. The volumes are from
/// inclusion and exclusion in rational numbers.
#[test]
fn planes_that_meet_in_a_line_or_a_point_count_once() {
    let cases = [
        (
            0.8,
            155.08415487407083,
            "011+ 011- 012+ 021- 121- 210+, 010+ 021- 111- 200- 210-, 002+ 012- 020- 101+ 120- \
             121- 200-",
        ),
        (
            0.999,
            1338674595.8228843,
            "010- 101- 110+ 110- 111+ 111- 120- 211-, 001- 002- 020+ 100+ 110- 111- 112+ 121+, \
             001- 010- 011- 102+ 102- 121+ 200- 211-",
        ),
        (0.999, 1340000000.0, "001- 100+ 100-, 001+ 010- 100+ 100-, 001- 010+"),
        (0.999, 1336004000.0, "001+ 001- 010-, 001+ 010+ 010-, 001+ 010+ 010-"),
    ];
    for (gamma, volume, states) in cases {
        let mut rows = String::new();
        for (state, actions) in states.split(", ").enumerate() {
            for action in actions.split(' ') {
                let odds = [0, 1, 2].map(|next| f64::from(action.as_bytes()[next] - b'0'));
                for (next, own) in odds.iter().enumerate() {
                    let chance = own / odds.iter().sum::<f64>();
                    rows += &format!(" {state},{action},{next},{chance},{}1", &action[3..]);
                }
            }
        }
        let region = region_of(&rows, gamma);
        assert_close(&[region.volume().unwrap(), enclosed(&region)], &[volume; 2], 1e-7 * volume);
    }
}

#[test]
fn states_that_never_meet_make_a_box() {
    let rows = "0,a,0,1,0 0,b,0,1,1 0,c,0,1,0.5 1,a,1,1,-1 1,b,1,1,2";
    let flat = region_of(rows, 0.5);
    assert_close(
        &flat.pieces[0].vertices.concat(),
        &[2.0, -2.0, 2.0, 4.0, 0.0, 4.0, 0.0, -2.0],
        1e-12,
    );
    assert_close(&[flat.area().unwrap()], &[12.0], 1e-12);
    let solid = region_of(&format!("{rows} 2,a,2,1,0 2,b,2,1,2"), 0.5);
    let mut areas: Vec<f64> = solid.pieces.iter().map(|face| face.area).collect();
    areas.sort_by(f64::total_cmp);
    assert_close(
        &[areas, vec![solid.volume().unwrap()]].concat(),
        &[8.0, 8.0, 12.0, 12.0, 24.0, 24.0, 48.0],
        1e-11,
    );
}

#[test]
fn pieces_that_touch_stay_apart_and_duplicate_actions_share_an_edge() {
    // State 0 is worth 0 if it stays, and half of state 1 if it goes.
    let rows = "0,stay,0,1,0 0,go,1,1,0 1,lose,1,1,-1 1,win,1,1,2";
    for (rows, alike) in
        [(rows.to_string(), 1), (format!("{rows} 0,walk,1,0.3,0 0,walk,1,0.7,0"), 2)]
    {
        let region = region_of(&rows, 0.5);
        let areas: Vec<f64> = region.pieces.iter().map(|piece| piece.area).collect();
        assert_close(&areas, &[1.0, 4.0], 1e-12);
        for piece in &region.pieces {
            assert!(
                piece.vertices.len() == 3
                    && piece.vertices.iter().any(|vertex| dense::dot(vertex, vertex) < 1e-24)
            );
            assert_eq!(
                piece.sides.iter().find(|side| side.actions[0] == 1).unwrap().actions.len(),
                alike
            );
        }
    }
}

#[test]
fn a_region_can_collapse_to_a_face_a_segment_or_a_point() {
    let corners = |rows: &str| {
        let region = region_of(rows, 0.5);
        assert_eq!(
            (region.area().or(region.volume()), region.pieces.len()),
            (Some(0.0), 1),
            "{rows}"
        );
        region.pieces[0].vertices.concat()
    };
    assert_close(&corners("0,a,0,1,0 0,b,0,1,1 1,a,0,1,0"), &[0.0, 0.0, 2.0, 1.0], 1e-12);
    assert_close(&corners("0,a,0,1,0 0,b,1,1,1"), &[0.0, 0.0, 1.0, 0.0], 1e-12);
    assert_close(&corners("0,a,0,1,1 0,b,1,1,1 1,a,0,1,1 1,b,1,1,1"), &[2.0, 2.0], 1e-12);
    assert_close(
        &corners("0,a,0,1,0 0,b,0,1,1 1,a,0,1,0 2,a,1,1,0"),
        &[0.0, 0.0, 0.0, 2.0, 1.0, 0.5],
        1e-12,
    );
    assert_eq!(corners("0,a,0,1,0 0,b,0,1,1 1,a,1,1,0 1,b,1,1,1 2,a,0,1,0").len(), 12);
    // An absorbing state takes up no axis.
    let ending = region_of("0,a,end,1,0 0,b,end,1,1 1,a,end,1,0 1,b,end,1,2", 0.5);
    assert_close(&[ending.area().unwrap(), ending.volume().unwrap()], &[2.0, 0.0], 1e-12);
    assert!(
        inside(&ending.polytope, &[0.5, 1.0, 0.0]) && !inside(&ending.polytope, &[0.5, 1.0, 0.1])
    );
}

#[test]
fn a_thousand_actions_on_a_parabola_all_make_an_edge() {
    let (mut sketch, mut reward) = (Sketch::new(0.5), Vec::new());
    for action in 0..1000 {
        let p = (action as f64 + 0.5) / 1000.0;
        [1.0 - p, p]
            .into_iter()
            .enumerate()
            .for_each(|(next, chance)| sketch.add(0, action, next, chance, false));
        reward.extend([-p * p; 2]);
    }
    (0..2).for_each(|action| sketch.add(1, action, 1, 1.0, false));
    reward.extend([-10.0, 10.0]);
    let region = Case::new(sketch, reward).whole().region(&Silent).unwrap();
    assert_eq!(
        region.pieces[0].sides.iter().filter(|side| side.state == 0 && side.is_upper).count(),
        1000
    );
}

#[test]
fn the_others_are_optimal_unless_a_policy_is_given() {
    let case = dense_case(&mut rng(0), 5, 3, 0.9, false);
    let free = |free: &[&str]| {
        case.model.polytope(&PolytopeOptions { free, ..Default::default() }, &Silent)
    };
    assert_close(
        &free(&["3", "1"]).unwrap().region(&Silent).unwrap().best,
        &case.sketch.optimal_values(&case.reward),
        1e-10,
    );
    assert_rejected(case.whole().region(&Silent), &["5 states", "--free 0,1"]);
    assert_rejected(free(&["1", "1"]), &["must differ"]);
    assert_rejected(free(&["1", "9"]), &["no state '9'"]);
    assert_rejected(free(&["1"]).unwrap().region(&Silent), &["interval"]);
    assert_rejected(case.whole().contains(&[0.0; 4], 4, None, &Silent), &["4 numbers", "5 states"]);
    assert_rejected(
        model_of("state,action,next_state,reward a,x,a,1", 1.0)
            .polytope(&Default::default(), &Silent),
        &["below 1"],
    );
}
