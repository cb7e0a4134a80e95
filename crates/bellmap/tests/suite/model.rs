use bellmap::{Arrays, Kind, Label, Model, ModelOptions, Result, Silent};

use crate::sketch::*;
use crate::solve::solve;

fn build(text: &str) -> Result<Model> {
    Model::from_table(table_of(text), 0.5, &ModelOptions::default())
}

const HEAD: &str = "state,action,next_state,probability,reward";

#[test]
fn integers_ascend_and_text_keeps_its_order() {
    let labels = |rows: &str| {
        build(&format!("{HEAD} {rows}"))
            .unwrap()
            .states()
            .iter()
            .map(|label| label.to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(labels("10,x,-3,1,0 2,x,9000000000,1,0"), ["-3", "2", "10", "9000000000"]);
    assert_eq!(labels("7,x,b,1,0 007,x,7,1,0"), ["7", "007", "b"]);
    assert_eq!(build(&format!("{HEAD} 7,x,7,1,0")).unwrap().states().get(0), Label::Integer(7));
}

#[test]
fn alike_rows_merge_and_nothing_follows_a_terminal_one() {
    let model = build(&format!("{HEAD},terminal a,go,a,0.25,4,0 a,go,b,0.5,1,TRUE a,go,a,0.25,0,false b,go,b,1,-5,0 a,go,c,0,9,0")).unwrap();
    assert_eq!((model.rows(), model.transitions()), (5, 3));
    assert_close(solve(&model, None).values(), &[2.0, -10.0, 0.0], 1e-7);
    assert_eq!(
        model.notes(),
        ["Merged 1 repeated row into alike ones.", "Left out 1 row of probability 0."]
    );
}

#[test]
fn a_terminal_row_needs_no_next_state_and_only_it_needs_a_mark() {
    for rows in [
        "1,go,,1,6,true 0,go,1,1,1,false",
        "1,go,,1,6,1 0,go,1.0,1,1,",
        "1,go,1,1,6,WAHR 0,go,1,1,1,FALSCH",
        "1,go,,1,6,VRAI 0,go,,1,4,VRAI",
    ] {
        let model = build(&format!("{HEAD},terminal {rows}")).unwrap();
        assert_close(solve(&model, None).values(), &[4.0, 6.0], 1e-7);
        assert_eq!(model.column("next_state").unwrap().cell(0), "1");
    }
}

#[test]
fn an_empty_column_marks_no_ends() {
    assert!(build(&format!("{HEAD},final_remark a,x,a,1,0,")).is_ok());
}

#[test]
fn a_label_may_begin_as_a_comment_does() {
    let model = build(&format!("{HEAD} #1,go,#a,1,1 #a,go,a,1,2 a,go,a,1,0")).unwrap();
    assert_close(solve(&model, None).values(), &[2.0, 2.0, 0.0], 1e-7);
}

#[test]
fn the_order_of_many_rows_does_not_matter() {
    let sketch = Sketch::grid(80, 0.2, 0.9);
    let reward = noise(&mut rng(1), sketch.rows.len());
    let (mut halved, mut own) = (Sketch::new(0.9), Vec::new());
    let mut order = Vec::from_iter(0..2 * reward.len());
    order.sort_by_key(|at| at * 7919 % 1_000_003);
    for at in order {
        let row = sketch.rows[at / 2];
        halved.add(row.state, row.action, row.next, row.probability / 2.0, row.terminal);
        own.push(reward[at / 2] + [-1.0, 1.0][at % 2]);
    }
    let [whole, halved] = [(sketch, reward), (halved, own)].map(|(sketch, reward)| {
        Model::from_table(sketch.table(&[("reward", &reward)]), 0.9, &Default::default()).unwrap()
    });
    assert_eq!(halved.transitions(), whole.transitions());
    assert_close(solve(&halved, None).values(), solve(&whole, None).values(), 1e-6);
}

#[test]
fn rounded_probabilities_are_rescaled_and_others_listed_together() {
    let thirds =
        model_of(&format!("{HEAD} a,x,a,0.333333,1 a,x,a,0.333333,1 a,x,a,0.333333,1"), 0.999);
    assert_close(solve(&thirds, None).values(), &[1000.0], 1e-5);
    assert!(build(&format!("{HEAD} {}", "a,x,a,0.003333,1 ".repeat(300))).is_ok());
    let wrong = format!("{HEAD} home,wait,home,0.9,1 home,wait,away,0.9,1 away,go,away,0.99,0");
    assert_rejected(
        build(&wrong),
        &[
            "row 0 (state home, action wait)",
            "1.8",
            "row 2 (state away, action go)",
            "0.99",
            "--normalize",
        ],
    );
    let model = Model::from_table(
        table_of(&wrong),
        0.5,
        &ModelOptions { normalize: true, ..Default::default() },
    )
    .unwrap();
    assert_close(solve(&model, None).values(), &[4.0 / 3.0, 0.0], 1e-7);
}

#[test]
fn a_table_without_probabilities_is_a_log_unless_it_is_deterministic() {
    let kind =
        |rows: &str| build(&format!("state,action,next_state,reward {rows}")).unwrap().kind();
    assert_eq!(
        [kind("a,x,b,0 b,x,a,1"), kind("a,x,b,0"), kind("a,x,a,0 a,x,a,0")],
        [Kind::Model, Kind::Log, Kind::Log]
    );
    let log = "state,action,next_state,reward,weight,episode a,x,a,1,2,0 a,x,b,0,1,0 a,x,a,4,1,1";
    assert_rejected(
        build(log).unwrap().solve(&Default::default(), &Silent),
        &["needs probabilities", "--from-counts"],
    );
    let counted = Model::from_table(
        table_of(log),
        0.5,
        &ModelOptions { from_counts: true, ..Default::default() },
    )
    .unwrap();
    assert_close(solve(&counted, None).values(), &[1.5 / (1.0 - 0.5 * 0.75), 0.0], 1e-7);
    assert!(counted.reward_names().eq(["reward"]));
}

#[test]
fn each_fault_names_its_place_and_cause() {
    for (text, words) in [
        (format!("{HEAD} a,x,a,1,0 b,x,a,1,NaN"), &["row 1", "state b", "reward is 'NaN'"][..]),
        (format!("{HEAD} a,x,a,1.2,0 a,x,b,-0.2,0"), &["row 1", "-0.2"]),
        (format!("{HEAD} a,x,a,1,1e300"), &["row 0", "1e100"]),
        (format!("{HEAD} a,,a,1,0"), &["row 0", "action is empty"]),
        (format!("{HEAD} 1,x,1.0,1,0 a,x,a,1,0"), &["'1' and '1.0'"]),
        (format!("{HEAD},terminal a,x,a,1,0,maybe"), &["terminal is 'maybe'"]),
        (format!("{HEAD},terminal a,x,b,1,0,0 b,x,a,1,0,"), &["row 1", "terminal is empty"]),
        (format!("{HEAD},terminal a,x,,1,0,1 b,x,,1,0,0"), &["row 1", "next_state is empty"]),
        (format!("{HEAD} a,x,a,1,0 #a,y,a,1,9"), &["row 1", "commented out"]),
        (format!("{HEAD},term a,x,a,1,0,1"), &["'term'", "time limits"]),
        (format!("{HEAD},done a,x,a,1,0,1"), &["'done'", "time limits"]),
        (format!("{HEAD},reward a,x,a,1,0,1"), &["mean the same"]),
        (format!("{HEAD},start_probability a,x,a,1,0,0.5"), &["the start", "0.5"]),
        (
            "state,action,next_state,probabilty,reward a,x,a,1,0".into(),
            &["'probabilty'", "'probability'"],
        ),
        ("state,action,reward a,x,0".into(), &["no 'next_state' column"]),
        (HEAD.into(), &["no rows"]),
    ] {
        assert_rejected(build(&text), words);
    }
    for gamma in [-0.1, 1.5, f64::NAN] {
        assert_rejected(
            Model::from_table(table_of(&format!("{HEAD} a,x,a,1,0")), gamma, &Default::default()),
            &["from 0 to 1"],
        );
    }
}

#[test]
fn a_reward_is_faulted_when_it_is_used() {
    let model = build(&format!("{HEAD},shaped,gappy,endless,stuck a,x,a,1,0,1,,inf,-inf")).unwrap();
    let solve = |name| {
        model.solve(&bellmap::SolveOptions { reward: Some(name), ..Default::default() }, &Silent)
    };
    assert!(solve("SHAPED").is_ok());
    assert_rejected(solve("shapd"), &["Did you mean 'shaped'?"]);
    assert_rejected(solve("gappy"), &["row 0", "gappy is empty"]);
    assert_rejected(solve("endless"), &["row 0", "endless is inf"]);
    assert_rejected(solve("stuck"), &["forbids every action of state a"]);
    assert_rejected(model.with_reward("short", vec![]), &["0 numbers", "1 row"]);
    assert_rejected(model.with_reward("weight", vec![1.0]), &["cannot name a reward"]);
    assert_rejected(model.with_start("b"), &["no state 'b'"]);

    let two = |cell| {
        build(&format!("state,action,next_state,dense,sparse a,x,a,{cell},0 a,y,a,oops,1")).unwrap()
    };
    assert_rejected(two("1").solve(&Default::default(), &Silent), &["dense is 'oops'"]);
    assert!(two("text").solve(&Default::default(), &Silent).is_ok());
}

#[test]
fn arrays_may_repeat_successors_and_leave_actions_out() {
    let arrays = Arrays { states: 2, actions: 2, reward: &[1.0, 0.0, 0.0, 2.0], normalize: false };
    let outcomes: [&[(usize, f64)]; 4] =
        [&[(1, 0.25), (0, 0.5), (1, 0.25)], &[], &[(0, 0.0)], &[(1, 1.0)]];
    let model =
        Model::from_arrays(arrays, 0.5, |s, a| outcomes[2 * s + a].iter().copied()).unwrap();
    assert_eq!(model.transitions(), 3);
    assert_close(solve(&model, None).values(), &[8.0 / 3.0, 4.0], 1e-7);
    assert_rejected(
        Model::from_arrays(arrays, 0.5, |_, _| [(2, 1.0)].into_iter()),
        &["state 0, action 0", "next state 2"],
    );
    assert_rejected(
        Model::from_arrays(arrays, 0.5, |s, _| (s > 0).then_some((0, 1.0)).into_iter()),
        &["state 0, action 0", "add up to 0"],
    );
}
