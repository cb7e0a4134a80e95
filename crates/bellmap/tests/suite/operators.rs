use bellmap::{Policy, Silent, Weights};

use crate::canonical::canonicalize;
use crate::dense;
use crate::sketch::*;

const SQUARE: &str = "state,action,next_state,probability,terminal,reward,cost \
    a,x,b,1,false,1,2 a,y,c,0.5,false,2,1 a,y,c,0.25,false,2,1 a,y,goal,0.25,true,9,0 \
    b,x,d,1,false,4,3 c,x,d,1,false,8,1 d,x,a,1,false,0,1 d,y,goal,1,true,5,1";

#[test]
fn line_integrals_and_curl_follow_labels() {
    let model = model_of(SQUARE, 0.5);
    let integral = |path: &str, cycle: &str| {
        let [path, cycle] = [path, cycle].map(|text| text.split_whitespace().collect::<Vec<_>>());
        model.line_integral(None, &path, &cycle).map(|path| path.integral)
    };
    assert_eq!(integral("a", "").unwrap(), 0.0);
    assert_eq!(integral("a x b x d y goal", "").unwrap(), 1.0 + 2.0 + 1.25);
    assert_close(&[integral("c x d", "d x a x b x d").unwrap()], &[8.0 + 0.5 * 1.5 / 0.875], 1e-14);
    assert_eq!(
        model.curl(None, &["a", "x", "b", "x", "d"], &["a", "y", "c", "x", "d"]).unwrap().curl,
        -3.0
    );
    assert_rejected(integral("a x", ""), &["ending in a state", "2 labels"]);
    assert_rejected(integral("a x c", ""), &["step 0", "next state c", "not a transition"]);
    assert_rejected(integral("a z b", ""), &["no action 'z'"]);
    assert_rejected(integral("a y goal x a", ""), &["ends the episode"]);
    assert_rejected(integral("a x b", "d x a x b x d"), &["where the path ends"]);
    assert_rejected(
        model.curl(None, &["a", "x", "b", "x", "d"], &["a", "y", "goal"]),
        &["diamond"],
    );
    assert_rejected(
        model_of(SQUARE, 1.0).line_integral(None, &[], &["a", "x", "b", "x", "d", "x", "a"]),
        &["below 1"],
    );
}

#[test]
fn the_list_of_diamonds_is_whole_and_holds_the_largest_curl() {
    for seed in 0..500 {
        let rng = &mut rng(seed);
        let sketch = Sketch::random(rng, 4, 2, [0.0, 0.5, 1.0][seed as usize % 3]);
        let reward = noise(rng, sketch.rows.len());
        let (model, edges) = (sketch.model(&reward), sketch.edges(&reward));
        let two_steps =
            edges.iter().flat_map(|a| edges.iter().filter(|b| a.to == b.from).map(move |b| (a, b)));
        let paths: Vec<_> =
            two_steps.map(|(a, b)| ((a.from, b.to), a.reward + sketch.gamma * b.reward)).collect();
        let pairs =
            paths.iter().enumerate().flat_map(|(at, a)| paths[..at].iter().map(move |b| (a, b)));
        let mut expected: Vec<f64> =
            pairs.filter(|(a, b)| a.0 == b.0).map(|(a, b)| (a.1 - b.1).abs()).collect();
        let mut listed: Vec<f64> =
            model.diamonds(None).unwrap().map(|diamond| diamond.curl.abs()).collect();
        [&mut expected, &mut listed].into_iter().for_each(|curls| curls.sort_by(f64::total_cmp));
        assert_close(&listed, &expected, 1e-14);
        let largest = model.max_curl(None, &Silent).unwrap().map_or(0.0, |diamond| diamond.curl);
        assert_close(&[largest], &[expected.pop().unwrap_or(0.0)], 1e-14);
    }
}

#[test]
fn each_choice_of_weights_is_what_it_says() {
    let model = model_of(SQUARE, 0.5);
    let on_rows = |weights| {
        let weighted = model.with_weights(weights, &Silent).unwrap();
        let Some(bellmap::Column::Numbers(column)) = weighted.column("weight") else {
            panic!("no weights")
        };
        // Reading the table back gives the same weights.
        let again =
            bellmap::Model::from_table(weighted.to_table(), 0.5, &Default::default()).unwrap();
        assert_close(canonicalize(&again).reward(), canonicalize(&weighted).reward(), 1e-12);
        column
    };
    assert_close(
        &on_rows(Weights::Uniform),
        &[1.0, 2.0 / 3.0, 1.0 / 3.0, 1.0, 1.0, 1.0, 1.0, 1.0],
        1e-15,
    );
    assert_close(
        &on_rows(Weights::Probability),
        &[1.0, 0.5, 0.25, 0.25, 1.0, 1.0, 1.0, 1.0],
        1e-15,
    );
    assert_close(
        &on_rows(Weights::named("cost")),
        &[2.0, 4.0 / 3.0, 2.0 / 3.0, 0.0, 3.0, 1.0, 1.0, 1.0],
        1e-15,
    );
    assert_rejected(model.with_weights(Weights::named("mass"), &Silent), &["'mass'", "uniform"]);
    assert_rejected(
        model.with_weights(Weights::Rows(&[-1.0; 8]), &Silent),
        &["row 0", "not negative"],
    );
    assert_rejected(model.with_weights(Weights::Rows(&[0.0; 8]), &Silent), &["weight 0"]);
    assert_rejected(model.with_state_weights(vec![0.0; 5]), &["state a", "positive"]);
}

#[test]
fn under_occupancy_weights_the_form_is_least_squares_on_what_the_policy_does() {
    for seed in 0..200 {
        let rng = &mut rng(seed);
        let mut sketch = Sketch::random(rng, 6, 3, 0.9);
        let reward = noise(rng, sketch.rows.len());
        let (model, choices) = (sketch.model(&reward).with_start("0").unwrap(), sketch.choices());
        let actions: Vec<_> = choices.iter().map(|&count| count.checked_sub(1)).collect();
        let weighted = model
            .with_weights(
                Weights::Occupancy(&Policy::from_actions(&model, &actions).unwrap()),
                &Silent,
            )
            .unwrap();
        // The time on a row is the value of a reward of 1 there.
        let policy: Vec<usize> = actions.iter().map(|action| action.unwrap_or(0)).collect();
        let times: Vec<f64> = dense::identity(reward.len())
            .iter()
            .map(|unit| sketch.values_of(unit, &policy)[0])
            .collect();
        sketch.weights = Some(
            times
                .iter()
                .map(|&time| if time > 1e-13 { time / times.iter().sum::<f64>() } else { 0.0 })
                .collect(),
        );
        assert_close(
            &[weighted.reward_product(&reward, &reward).unwrap()],
            &[sketch.inner(&reward, &reward)],
            1e-9,
        );
        let form = canonicalize(&weighted);
        assert!(sketch.norm(&mixed(form.reward(), -1.0, &sketch.canonical(&reward, false))) < 1e-8);
        assert_close(&sketch.shaped(form.reward(), 1.0, form.potential()), &reward, 1e-9);
    }
}

#[test]
fn a_model_is_compatible_with_a_graph_that_has_all_its_transitions() {
    let model = model_of(SQUARE, 0.5);
    let graph =
        "state,action,next_state d,y,goal a,x,b a,x,c a,y,c a,y,goal b,x,d c,x,d d,x,a e,z,e";
    assert!(model.transitions_outside(&model_of(graph, 0.5)).is_empty());
    let named = |[state, action, next]: [usize; 3]| {
        format!(
            "{},{},{}",
            model.states().get(state),
            model.actions().get(action),
            model.states().get(next)
        )
    };
    let smaller = model_of(&graph.replace("b,x,d", "").replace("goal", "end"), 0.5);
    assert_eq!(
        model.transitions_outside(&smaller).into_iter().map(named).collect::<Vec<_>>(),
        ["a,y,goal", "b,x,d", "d,y,goal"]
    );
}
