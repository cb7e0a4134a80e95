//! The program as a user runs it.

use std::process::{Command, Stdio};

use serde_json::Value;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const LAKE: &str = "examples/frozen-lake.csv";

struct Run {
    status: i32,
    out: String,
    err: String,
}

impl Run {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("no JSON: {}", self.err))
    }
}

fn program(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bellmap"));
    command.args(line.split(' ')).current_dir(ROOT);
    command
}

fn run(line: &str) -> Run {
    let output = program(line).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run {
        status: output.status.code().unwrap(),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

#[test]
fn the_exit_status_is_a_gate() {
    for (arguments, status, verdict) in [
        ("shaped", 0, "equivalent"),
        ("shaped --require equivalent", 0, "equivalent"),
        ("tiny_cost", 0, "same_optimum"),
        ("tiny_cost --require same_order", 1, "same_optimum"),
        ("no_discount", 1, "different"),
    ] {
        let run = run(&format!("compare {LAKE} reward {arguments} --gamma 0.99 --json"));
        assert_eq!((run.status, run.json()["verdict"].as_str().unwrap()), (status, verdict));
        assert!(run.err.starts_with("Read a model with 16 states, 4 actions and 148 transitions."));
    }
}

#[test]
fn the_answer_leads_with_the_verdict_and_fits_a_screen() {
    let out = run(&format!("compare {LAKE} reward no_discount --gamma 0.99")).out;
    let places = [
        "Different:",
        "earns 0.071 where 0.542 is possible",
        "Cause:",
        "Behaviour changes",
        "the agent goes",
        "Distance",
    ]
    .map(|words| out.find(words).unwrap());
    assert!(places[0] == 0 && places.is_sorted() && out.lines().count() <= 24, "{out}");
}

#[test]
fn a_repair_and_a_report_are_written_but_never_over_the_input() {
    let folder = tempfile::tempdir().unwrap();
    let [table, page] =
        ["lake.csv", "lake.html"].map(|name| folder.path().join(name).display().to_string());
    let first = run(&format!(
        "compare {LAKE} reward no_discount --gamma 0.99 --json --repair -o {table} --report {page} --grid 4x4"
    ));
    assert_eq!((first.status, &first.json()["causes"][0]["gamma"]), (1, &Value::from(1.0)));
    assert!(std::fs::read_to_string(&page).unwrap().contains("tinted on the maps"));
    let again = format!("compare {table} reward repaired --gamma 0.99");
    assert_eq!(run(&format!("{again} --report {table}")).status, 2);
    assert!(run(&again).out.starts_with("Equivalent"));
}

#[test]
fn a_solved_policy_evaluates_to_its_values() {
    let folder = tempfile::tempdir().unwrap();
    let policy = folder.path().join("policy.csv").display().to_string();
    let solved = run(&format!("solve {LAKE} --gamma 0.99 --json -o {policy}")).json();
    let evaluated = run(&format!("evaluate {LAKE} {policy} --gamma 0.99 --json")).json();
    for answer in [&solved, &evaluated] {
        assert!((answer["values"]["0"].as_f64().unwrap() - 0.542_025_932).abs() < 1e-8);
    }
    let shares = evaluated["occupancy"].as_object().unwrap().values();
    assert!((shares.map(|share| share.as_f64().unwrap()).sum::<f64>() - 1.0).abs() < 1e-12);
}

#[test]
fn a_written_canonical_reward_is_equivalent_to_its_source() {
    let folder = tempfile::tempdir().unwrap();
    let table = folder.path().join("table.csv").display().to_string();
    assert_eq!(
        run(&format!("canonicalize {LAKE} --reward shaped --gamma 0.99 -o {table}")).status,
        0
    );
    let answer = run(&format!("compare {table} reward canonical --gamma 0.99 --json")).json();
    assert_eq!(answer["verdict"], "equivalent");
    let refused = run(&format!("solve {table} --gamma 0.99 -o {table}"));
    assert!(refused.status == 2 && refused.err.contains("overwrite the input"));
}

#[test]
fn bad_input_exits_with_2_and_the_likely_fix() {
    for (line, words) in [
        (format!("solve {LAKE}"), "--gamma 0.99"),
        (format!("solve {LAKE} --gamma -0.5"), "from 0 to 1"),
        (format!("solve {LAKE} --gamma 0.9 --tol 0"), "positive"),
        (format!("compare {LAKE} reward shapd --gamma 0.9"), "Did you mean 'shaped'?"),
        (format!("compare {LAKE} reward shaped --gamma 0.9 --start 99"), "no state '99'"),
        (format!("solve {LAKE} --gamma 0.9 -o nowhere/policy.csv"), "cannot write"),
        ("solve examples/frozen-lake-log.csv --gamma 0.9".into(), "--from-counts"),
        ("solve missing.csv --gamma 0.9".into(), "missing.csv"),
    ] {
        let run = run(&line);
        assert!(
            run.status == 2 && run.out.is_empty() && run.err.contains(words),
            "{line}: {}",
            run.err
        );
    }
}

#[test]
fn a_missed_tolerance_exits_with_3_after_the_best_answer() {
    let run = run(&format!("solve {LAKE} --gamma 0.99 --tol 1e-30 --json"));
    assert!(
        run.status == 3
            && run.err.contains("was not reached")
            && run.json()["error_bound"].as_f64().unwrap() < 1e-11
    );
}

#[test]
fn a_closed_pipe_is_quiet() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = program(&format!("solve {LAKE} --gamma 0.9")).stdout(writer).output().unwrap();
    assert!(output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("error"));
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_it_cleanly() {
    use std::io::Write;

    let mut child = program("solve /dev/stdin --gamma 0.9")
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, rows) = (child.stdin.take().unwrap(), "0,0,0,1\n".repeat(100_000));
    // More than a pipe holds, so the program is reading by the time this returns.
    write!(input, "state,action,next_state,reward\n{rows}").unwrap();
    assert!(
        Command::new("sh")
            .arg("-c")
            .arg(format!("kill -INT {}", child.id()))
            .status()
            .unwrap()
            .success()
    );
    while input.write_all(rows.as_bytes()).is_ok() {}
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stderr[..]),
        (Some(130), &b"error: interrupted\n"[..])
    );
}

#[test]
fn every_criterion_has_its_options() {
    let folder = tempfile::tempdir().unwrap();
    let [first, plan] =
        ["first.csv", "plan.csv"].map(|name| folder.path().join(name).display().to_string());
    let start = |answer: Run, field: &str| answer.json()[field]["0"].as_f64().unwrap();
    assert!(
        (start(run(&format!("solve {LAKE} --gamma 1 --json -o {first}")), "values") - 14.0 / 17.0)
            .abs()
            < 1e-8
    );
    // The total reward is a fixed point, so more steps before it change nothing.
    assert!(
        (start(
            run(&format!("solve {LAKE} --horizon 7 --final {first} --json -o {plan}")),
            "values"
        ) - 14.0 / 17.0)
            .abs()
            < 1e-8
    );
    let plan = std::fs::read_to_string(plan).unwrap();
    assert!(
        plan.starts_with("step,state,action,value\n0,0,") && plan.lines().count() == 1 + 7 * 16
    );
    assert!(
        (start(
            run(&format!("solve {LAKE} --average --reward tiny_cost --minimize --json")),
            "gain"
        ) + 0.001)
            .abs()
            < 1e-12
    );
    let answer =
        run(&format!("solve {LAKE} --gamma 0.99 --actions --warm-start {first} --json")).json();
    assert_eq!(
        (&answer["optimal_actions"]["6"], &answer["policy"]["0"]),
        (&serde_json::json!([0, 2]), &serde_json::json!(0))
    );
    assert_eq!(run(&format!("solve {LAKE} --average --gamma 0.9")).status, 2);
}

#[test]
fn the_calculus_has_its_commands() {
    let check = run(&format!("check {LAKE} --reward no_discount --gamma 0.99 --json"));
    assert_eq!((check.status, &check.json()["curl_free"]), (0, &Value::Bool(false)));
    assert_eq!(check.json()["witnesses"]["curl_free"]["paths"][0]["steps"][0]["state"], 0);

    let distance = |weights: &str| {
        let line = format!("distance {LAKE} reward no_discount --gamma 0.99 --json{weights}");
        run(&line).json()["matrix"][0][1].as_f64().unwrap()
    };
    assert_eq!(distance(""), distance(" --weights probability"));
    assert_ne!(distance(""), distance(" --weights uniform"));
    let unknown = run(&format!("distance {LAKE} --gamma 0.99 --metric pearson"));
    assert!(unknown.status == 2 && unknown.err.contains("epic, dard"), "{}", unknown.err);

    let sparse = run(&format!("canonicalize {LAKE} --reward shaped --gamma 0.99 --sparse --json"));
    assert_eq!(sparse.json()["support"].as_array().unwrap().len(), 3);

    assert_eq!(run(&format!("shaping {LAKE} --gamma 0.99")).status, 1);
    let timed = "--gamma 0.99 --potential-of time --horizon 20 --require equivalent";
    assert_eq!(run(&format!("compare {LAKE} reward shaped {timed}")).status, 1);
}

#[test]
fn the_polytope_is_written_as_its_file_name_asks() {
    let folder = tempfile::tempdir().unwrap();
    let two = "examples/two-states.csv --gamma 0.9 --json";
    for (name, start) in [
        ("a.svg", &b"<svg"[..]),
        ("a.PNG", b"\x89PNG"),
        ("a.html", b"<!doctype"),
        ("a.csv", b"piece,V(0),V(1),state,action"),
    ] {
        let path = folder.path().join(name);
        let run = run(&format!("polytope {two} -o {}", path.display()));
        assert_eq!(run.json()["pieces"][1]["edges"].as_array().unwrap().len(), 3);
        assert!(std::fs::read(path).unwrap().starts_with(start), "{name}");
    }
    let path =
        run(&format!("dynamics {two} --method policy-gradient --logits -1,0 --steps 5")).json();
    assert_eq!((&path["final"], path["policies"].as_array().unwrap().len()), (&path["path"][5], 6));

    let figure = folder.path().join("lake.svg");
    let lake = format!(
        "dynamics {LAKE} --gamma 0.9 --method value-iteration -o {} --field",
        figure.display()
    );
    let refused = run(&lake);
    assert!(refused.status == 2 && refused.err.contains("--free") && !figure.exists());
    assert!(run(&format!("{lake} --free 10,14")).status == 0 && figure.exists());

    let gallery = run(&format!("gallery {} --json", folder.path().join("new").display())).json();
    let files = gallery["files"].as_array().unwrap();
    assert!(
        files.len() == 12
            && files.iter().all(|file| std::fs::exists(file.as_str().unwrap()).unwrap())
    );
}
