//! Rounding must not change a verdict, and must not hide a real change.

use bellmap::Verdict;
use rand::RngExt;

use crate::sketch::*;

type Rounding = fn(f64) -> f64;

const ROUNDINGS: [(&str, Rounding); 6] = [
    ("float32", |x| f64::from(x as f32)),
    ("float32 as text", |x| (x as f32).to_string().parse().unwrap()),
    ("six digits", |x| format!("{x:.5e}").parse().unwrap()),
    ("six decimals", |x| format!("{x:.6}").parse().unwrap()),
    ("float32 to six decimals", |x| format!("{:.6}", x as f32).parse().unwrap()),
    ("ten digits", |x| format!("{x:.9e}").parse().unwrap()),
];

fn scaled(values: &[f64], rule: impl Fn(f64) -> f64) -> Vec<f64> {
    values.iter().map(|&x| rule(x)).collect()
}

fn example(seed: u64) -> (Sketch, Vec<f64>, Vec<f64>) {
    let rng = &mut rng(seed);
    let gamma = [0.9, 0.99, 0.999][seed as usize % 3];
    let sketch = match seed % 4 {
        0 => Sketch::random(rng, 30, 4, gamma),
        1 => Sketch::grid(12, 0.0, gamma),
        _ => Sketch::grid(6, 0.3, gamma),
    };
    let reward = match seed % 4 {
        1 => sketch.reward(|row| if row.next % 17 == 5 { -100.0 } else { -1.0 }),
        2 => sketch.reward(|row| f64::from(row.terminal)),
        _ => noise(rng, sketch.rows.len()),
    };
    let potential = match seed % 5 {
        0 => (0..sketch.states).map(|state| (state % 12 + state / 12) as f64 / 21.0).collect(),
        _ => noise(rng, sketch.states),
    };
    (sketch, reward, potential)
}

#[test]
fn rounding_leaves_equivalent_standing() {
    for seed in 0..60 {
        let (sketch, reward, potential) = example(seed);
        for (name, round) in ROUNDINGS {
            let size = [0.0, 0.01, 1.0, 1e3 * (1.0 - sketch.gamma)][seed as usize / 4 % 4];
            let shaped = scaled(
                &sketch.shaped(&reward, 1.0 / 3.0, &scaled(&potential, |x| x * size)),
                round,
            );
            for (a, b) in
                [(&reward, &shaped), (&shaped, &reward), (&scaled(&reward, round), &shaped)]
            {
                let found = sketch.compare(a, b, None);
                assert_eq!(found.verdict, Verdict::Equivalent, "seed {seed}, {name}: {found}");
            }
        }
    }
}

#[test]
fn shaping_that_was_computed_in_float32_is_equivalent() {
    for seed in 0..40 {
        let (sketch, reward, potential) = example(seed);
        let choices = sketch.choices();
        let single = |state: usize| {
            if choices[state] > 0 { 100.0 + 5.0 * potential[state] as f32 } else { 0.0 }
        };
        let shaping = |row: &Row| if row.terminal { 0.0 } else { sketch.gamma as f32 * single(row.next) } - single(row.state);
        let shaped: Vec<f64> = sketch
            .rows
            .iter()
            .zip(&reward)
            .map(|(row, &r)| f64::from(r as f32 + shaping(row)))
            .collect();
        let found = sketch.compare(&reward, &shaped, None);
        assert_eq!(found.verdict, Verdict::Equivalent, "seed {seed}: {found}");
    }
}

#[test]
fn rounding_that_swamps_the_reward_is_never_different() {
    let mut undecided = 0;
    for seed in 0..60 {
        let (sketch, reward, potential) = example(seed);
        for (name, round) in ROUNDINGS {
            let size = 10f64.powi(3 + seed as i32 % 13);
            let shaped =
                scaled(&sketch.shaped(&reward, 1.0, &scaled(&potential, |x| x * size)), round);
            for found in
                [sketch.compare(&reward, &shaped, None), sketch.compare(&shaped, &reward, None)]
            {
                assert!(
                    matches!(found.verdict, Verdict::Equivalent | Verdict::Undecided),
                    "seed {seed}, {name}: {found}"
                );
                undecided += usize::from(found.verdict == Verdict::Undecided);
            }
        }
    }
    assert!(undecided > 100);
}

#[test]
fn rounding_leaves_the_same_order_standing() {
    for seed in (0..60).filter(|seed| seed % 4 != 1) {
        let (sketch, reward, potential) = example(seed);
        let expected = sketch.action_values(&reward, &vec![0.0; sketch.states]);
        let averaged =
            sketch.shaped(&sketch.reward(|row| expected[row.state][row.action]), 2.0, &potential);
        for (name, round) in ROUNDINGS {
            let found = sketch.compare(&reward, &scaled(&averaged, round), None);
            assert_eq!(found.verdict, Verdict::SameOrder, "seed {seed}, {name}: {found}");
        }
    }
}

#[test]
fn neither_a_huge_potential_nor_many_rows_hide_one_changed_transition() {
    let rng = &mut rng(0);
    let mut sketch = Sketch::grid(50, 0.2, 0.99);
    let reward = scaled(&noise(rng, sketch.rows.len()), |x| 1.0 + 0.5 * x);
    let shaped = sketch.shaped(&reward, 1.0, &scaled(&noise(rng, sketch.states), |x| 1e6 * x));
    let row = rng.random_range(0..shaped.len());
    let mut changed = shaped.clone();
    changed[row] += 0.01 * reward[row];
    // Nor does a weight that all but leaves the transition out.
    for weight in [1.0, 1e-30, 0.0] {
        sketch.weights =
            Some((0..shaped.len()).map(|at| if at == row { weight } else { 1.0 }).collect());
        assert_eq!(sketch.compare(&reward, &shaped, None).verdict, Verdict::Equivalent);
        let found = sketch.compare(&reward, &changed, None);
        assert!(matches!(found.verdict, Verdict::SameOptimum | Verdict::Different), "{found}");
    }
}

#[test]
fn a_huge_penalty_elsewhere_does_not_hide_a_change() {
    let sketch = Sketch::grid(5, 0.0, 0.9);
    let reward = |step: f64| sketch.reward(|row| if row.next == 7 { -1e9 } else { step });
    assert_eq!(sketch.compare(&reward(-1.0), &reward(1.0), Some(0)).verdict, Verdict::Different);
}

#[test]
fn verdicts_do_not_depend_on_the_unit() {
    let sketch = Sketch::grid(4, 0.2, 0.9);
    for unit in [1e-150, 1e-9, 1e-3, 1e12] {
        let goal = sketch.reward(|row| unit * f64::from(row.terminal));
        assert_eq!(
            sketch.compare(&goal, &scaled(&goal, |r| r / unit), None).verdict,
            Verdict::Equivalent
        );
        assert_eq!(sketch.compare(&goal, &scaled(&goal, |r| -r), None).verdict, Verdict::Different);
        assert_eq!(
            sketch.compare(&goal, &scaled(&goal, |r| r + unit), None).verdict,
            Verdict::Different
        );
    }
}

#[test]
fn a_discount_near_one_blurs_neither_equivalence_nor_the_optimum() {
    // Every state can go to any other, so the constant is by far the Laplacian's softest mode.
    let (rng, mut sketch) = (&mut rng(0), Sketch::new(0.9999));
    (0..150).for_each(|state| {
        (0..150).for_each(|action| sketch.add(state, action, action, 1.0, false))
    });
    let reward = sketch.reward(|row| {
        if row.next > row.state { -1e3 } else { ((1 + row.state - row.next) as f64).ln() }
    });
    let mut shaped = Vec::new();
    for size in [1.0, 1e6] {
        shaped = sketch.shaped(&reward, 2.0, &scaled(&noise(rng, 150), |x| x * size));
        assert_eq!(sketch.compare(&reward, &shaped, None).verdict, Verdict::Equivalent);
    }
    shaped[149] -= 10.0;
    assert_eq!(sketch.compare(&reward, &shaped, None).verdict, Verdict::SameOptimum);
}
