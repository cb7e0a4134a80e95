//! What the text of *The Value Function Polytope* describes for its figures.

use bellmap::{Arrays, LearnOptions, Method, Model, Observer, Policy, Region, Result};

use crate::{Figure, Plot};

/// The paper's three starts.
pub const STARTS: [(&str, [f64; 2]); 3] = [
    ("near a vertex", [5.0, -5.0]),
    ("near a boundary", [-1.0, -5.0]),
    ("in the interior", [-1.0, 0.0]),
];

/// A model of two states from Appendix A: the discount and, by state and action, the rewards and
/// the chance of going to state 0.
struct Example(f64, &'static [f64], &'static [f64]);

const FIGURE_2: [Example; 4] = [
    Example(0.9, &[0.06, 0.38, -0.13, 0.64], &[0.01, 0.92, 0.08, 0.7]),
    Example(0.9, &[0.88, -0.02, -0.98, 0.42], &[0.96, 0.19, 0.43, 0.72]),
    Example(0.9, &[-0.93, -0.49, 0.63, 0.78, 0.14, 0.41], &[0.52, 0.5, 0.99, 0.85, 0.11, 0.1]),
    Example(0.9, &[-0.45, -0.1, 0.5, 0.5], &[0.7, 0.99, 0.2, 0.99]),
];
const FIGURE_3: Example =
    Example(0.8, &[-0.1, -1.0, 0.1, 0.4, 1.5, 0.1], &[0.9, 0.2, 0.7, 0.05, 0.25, 0.3]);

impl Example {
    fn region(&self, observer: &dyn Observer) -> Result<Region> {
        let (&Self(gamma, reward, chances), actions) = (self, self.1.len() / 2);
        let outcomes = |state, action| {
            [(0, chances[state * actions + action]), (1, 1.0 - chances[state * actions + action])]
                .into_iter()
        };
        let model = Model::from_arrays(
            Arrays { states: 2, actions, reward, normalize: false },
            gamma,
            outcomes,
        )?;
        model.polytope(&Default::default(), observer)?.region(observer)
    }
}

/// The convex hull, as a closed line.
fn hull(mut points: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    points.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let half = |points: &mut dyn Iterator<Item = &Vec<f64>>| {
        points.fold(Vec::<Vec<f64>>::new(), |mut chain, c| {
            while matches!(&chain[..], [.., a, b] if (b[0] - a[0]) * (c[1] - a[1]) <= (b[1] - a[1]) * (c[0] - a[0])) {
                chain.pop();
            }
            chain.push(c.clone());
            chain
        })
    };
    [half(&mut points.iter()), half(&mut points.iter().rev())].concat()
}

/// Figures 3 to 6 for one model.
fn geometry(region: &Region, observer: &dyn Observer) -> Result<[Plot; 4]> {
    let (polytope, model) = (&region.polytope, region.polytope.model());
    let actions = model.actions().len();
    let pure = |own: [usize; 2]| Policy::from_actions(model, &own.map(Some));
    let uniform = Policy::from_probabilities(model, &vec![1.0 / actions as f64; 2 * actions])?;

    let mut lines = Plot::new(region);
    for state in ["0", "1"] {
        let [from, to] = polytope
            .segment(&uniform, state, observer)?
            .ends
            .map(|end| polytope.policy_for(&end, None));
        let mixtures = polytope.curve([&from?, &to?], 11, observer)?;
        let label = format!("mixtures that differ only in state {state}");
        lines = lines.curve(&mixtures, "")?.points(&mixtures, &label)?;
    }

    let mut curves = Plot::new(region);
    for (ends, label) in [
        ([[0, 0], [1, 1]], "mixtures of actions (0, 0) and (1, 1)"),
        ([[0, 1], [1, 0]], "mixtures of actions (0, 1) and (1, 0)"),
    ] {
        let mixtures =
            |points| polytope.curve([&pure(ends[0])?, &pure(ends[1])?], points, observer);
        curves = curves.curve(&mixtures(200)?, "")?.points(&mixtures(11)?, label)?;
    }

    let convex = Plot::with_vertices(region)?
        .curve(&hull(polytope.deterministic_values(observer)?), "their convex hull")?;

    let mut faces = Plot::with_vertices(region)?;
    for (held, action) in (0..2).flat_map(|held| (0..actions).map(move |action| (held, action))) {
        let segment = polytope.segment(&pure([action; 2])?, ["1", "0"][held], observer)?;
        faces = faces.curve(&segment.ends, "semi-deterministic policies")?;
    }
    Ok([lines, curves, convex, faces])
}

/// Figures 2 to 12 and the gradient fields, each after a name for its file.
pub fn gallery(observer: &dyn Observer) -> Result<Vec<(&'static str, Figure)>> {
    let regions =
        FIGURE_2.iter().map(|example| example.region(observer)).collect::<Result<Vec<_>>>()?;
    let sampled = |(region, letter): (&Region, &str)| {
        Plot::new(region)
            .titled(letter)
            .points(&region.polytope.sample(2000, 0, observer)?, "2,000 random policies")
    };
    let shapes =
        regions.iter().zip(["(a)", "(b)", "(c)", "(d)"]).map(sampled).collect::<Result<_>>()?;
    let mut figures = vec![(
        "02-polytopes",
        Figure::grid("The value functions of four models with two states", shapes, 2),
    )];

    let names = [
        ("03-line-theorem", "Policies that differ in one state draw a line"),
        ("04-mixtures", "Other mixtures draw curves, which need not be monotone"),
        ("05-convex-hull", "The polytope lies in the hull of the deterministic policies' values"),
        (
            "06-semi-deterministic",
            "Its boundary lies among the semi-deterministic policies' values",
        ),
    ];
    let region = &regions[3];
    let pairs = geometry(&FIGURE_3.region(observer)?, observer)?
        .into_iter()
        .zip(geometry(region, observer)?);
    figures.extend(
        names.into_iter().zip(pairs).map(|((name, title), pair)| {
            (name, Figure::grid(title, <[_; 2]>::from(pair).into(), 2))
        }),
    );

    let learners: [(_, _, &[Method]); 6] = [
        (
            "07-value-iteration",
            "Value iteration leaves the polytope, and moves along (1, 1)",
            &[Method::ValueIteration],
        ),
        (
            "08-policy-iteration",
            "Policy iteration jumps between deterministic policies",
            &[Method::PolicyIteration],
        ),
        (
            "09-policy-gradient",
            "The policy gradient stalls near vertices",
            &[Method::PolicyGradient],
        ),
        (
            "10-entropy",
            "With entropy the gradient stalls less, and stops short of the optimum",
            &[Method::EntropyGradient],
        ),
        ("11-natural-gradient", "The natural gradient does not stall", &[Method::NaturalGradient]),
        (
            "12-cross-entropy",
            "The cross-entropy method collapses without noise, and arrives with it",
            &[Method::CrossEntropy, Method::NoisyCrossEntropy],
        ),
    ];
    for (name, title, methods) in learners {
        let mut plots = Vec::new();
        for (&method, (place, logits)) in
            methods.iter().flat_map(|method| STARTS.iter().map(move |start| (method, start)))
        {
            let run = region.polytope.learn(
                method,
                &LearnOptions { logits: Some(logits), ..Default::default() },
                observer,
            )?;
            let noise = match method {
                Method::CrossEntropy => "Without noise, from",
                Method::NoisyCrossEntropy => "With noise, from",
                _ => "From",
            };
            plots.push(
                Plot::new(region)
                    .titled(&format!("{noise} a start {place}"))
                    .path(&run.path, "")?,
            );
        }
        figures.push((name, Figure::grid(title, plots, 3)));
    }

    let field = |method: Method| {
        Plot::new(region).titled(method.title()).field(&region.polytope.field(
            method,
            40,
            &Default::default(),
            observer,
        )?)
    };
    let fields = [Method::PolicyGradient, Method::EntropyGradient, Method::NaturalGradient]
        .into_iter()
        .map(field)
        .collect::<Result<_>>()?;
    figures.push((
        "13-gradient-fields",
        Figure::grid("Where one step moves each policy's value", fields, 3),
    ));
    Ok(figures)
}
