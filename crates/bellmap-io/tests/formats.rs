//! Each format holds one model of a kiln, whose values are known in closed form.

use std::io::Write;
use std::path::{Path, PathBuf};

use bellmap::{Model, Result, Silent, SolveOptions};
use bellmap_io::{Source, save};

const FILES: [&str; 6] =
    ["kiln.pomdp", "kiln.mdp", "kiln.drn", "prism.tra", "storm.tra", "craam.csv"];

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files").join(name)
}

fn load(path: &Path, gamma: Option<f64>) -> Result<Model> {
    bellmap_io::load(path, gamma, &Default::default(), &Silent)
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Model> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    load(&folder.path().join(name), Some(0.9))
}

fn assert_values(model: &Model, expected: [f64; 2]) {
    let sign = if model.has_costs() { -1.0 } else { 1.0 };
    let options = SolveOptions { reward: model.reward_names().last(), ..Default::default() };
    let solution = model.solve(&options, &Silent).unwrap().converged().unwrap();
    let values = solution.values();
    assert_eq!(values.len(), 2);
    assert!(
        (0..2).all(|state| (sign * values[state] - expected[state]).abs() < 1e-6),
        "{values:?}"
    );
}

fn assert_kiln(model: &Model) {
    assert_values(model, [410.0 / 31.0, 570.0 / 31.0]);
}

#[test]
fn every_format_gives_the_one_model() {
    for name in FILES {
        let model = load(&sample(name), Some(0.9)).unwrap();
        assert_kiln(&model);
        assert_eq!(
            *model.start(),
            if name == "craam.csv" { [0.5, 0.5] } else { [1.0, 0.0] },
            "{name}"
        );
    }
}

#[test]
fn a_files_own_discount_and_costs_are_used_and_no_discount_is_guessed() {
    let model = load(&sample("kiln.mdp"), None).unwrap();
    assert!(model.has_costs());
    assert_values(&model, [2.0 / 7.0, 34.0 / 7.0]);
    assert!(load(&sample("kiln.drn"), None).unwrap_err().to_string().contains("discount"));
}

#[test]
fn conversion_loses_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for (name, output) in FILES
        .iter()
        .flat_map(|name| ["a.csv", "a.csv.gz", "a.parquet"].map(|output| (name, output)))
    {
        let (table, output) =
            (Source::new(&sample(name)).table(&Silent).unwrap().0, folder.path().join(output));
        let gamma = table.discount().unwrap().is_none().then_some(0.9);
        save(&table.tidied(), &output, &Silent).unwrap();
        let [before, after] = [sample(name), output].map(|path| {
            let (model, mut text) = (load(&path, gamma).unwrap(), Vec::new());
            bellmap_io::write_csv(&model.to_table(), &mut text, &Silent).unwrap();
            (
                String::from_utf8(text).unwrap(),
                model.gamma(),
                model.has_costs(),
                model.start().to_vec(),
            )
        });
        assert_eq!(before, after, "{name}");
    }
}

#[test]
fn a_format_is_known_by_its_content_however_it_was_saved() {
    for name in ["kiln.pomdp", "kiln.mdp", "kiln.drn", "craam.csv"] {
        let text = std::fs::read_to_string(sample(name)).unwrap();
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        packer.write_all(text.as_bytes()).unwrap();
        let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for bytes in
            [packer.finish().unwrap(), utf16, windows.into(), text.replace('\n', "\r").into()]
        {
            assert_kiln(&read(name, &bytes).unwrap());
            assert_kiln(&read("download", &bytes).unwrap());
        }
    }
}

#[test]
fn every_form_of_a_start() {
    for (start, expected) in [
        ("start: 0.25 0.75 0", [0.25, 0.75, 0.0]),
        ("start: uniform", [1.0 / 3.0; 3]),
        ("start: 2", [0.0, 0.0, 1.0]),
        ("start: b", [0.0, 1.0, 0.0]),
        ("start include: a 2", [0.5, 0.0, 0.5]),
        ("start exclude: a", [0.0, 0.5, 0.5]),
    ] {
        let model =
            read("a.mdp", format!("states: a b c\nactions: 1\n{start}\nT: 0 identity")).unwrap();
        assert_eq!(*model.start(), expected, "{start}");
    }
}

#[test]
fn a_fault_names_its_place_and_cause() {
    let drn = std::fs::read_to_string(sample("kiln.drn")).unwrap();
    for (name, text, words) in [
        (
            "a.mdp",
            "states: a b\nactions: 1\nT: 0 : c : a 1",
            "line 3: 'c' should be one of the states",
        ),
        ("a.mdp", "states: 2\nactions: 1\nT: 0\n1 0\n0", "line 5: the file ends where a number"),
        ("a.mdp", "states: 2\nactions: 1\nT: 0 : 0 : 0 1", "no transition for action 0, state 1"),
        ("a.mdp", "states: 1\nactions: 1\nT: 0 : 0 : 0 0.9", "0.9"),
        ("a.drn", &drn.replace("MDP", "CTMC"), "continuous-time"),
        ("a.drn", &drn.replace("@parameters\n", "@parameters\np q"), "parametric"),
        ("a.drn", &drn.replace("0.25", "[0.2, 0.3]"), "line 22: this is an interval model"),
        ("a.drn", drn.split("state 1").next().unwrap(), "cut short"),
        ("a.tra", "2 2 3\n0 0 1 1\n1 0 1 1", "cut short"),
        ("a.tra", "mdp\n0 0 1 p", "line 2: 'p' is not a number"),
        ("a.xlsx", "PK", "save its sheet as CSV"),
        ("a.parquet", "PAR1 and no more", "a.parquet"),
        (
            "a.csv",
            "state,action,next_state,likelihood,reward\n0,0,0,0.5,1\n0,0,1,0.5,2",
            "may hold the probabilities",
        ),
    ] {
        let message = read(name, text).unwrap_err().to_string();
        assert!(message.contains(words) && message.contains(name), "{message}");
    }
}

#[test]
fn a_tiny_file_cannot_ask_for_a_huge_model() {
    for (name, text, words) in [
        ("a.mdp", "states: 3000000000\nactions: 2\nT: * identity", "limit"),
        ("a.mdp", "states: 99999999999999999999999\nactions: 2", "limit"),
        ("a.mdp", "states: 100000\nactions: 4\nT: * uniform", "limit"),
        ("a.pomdp", "states: 2\nactions: 2\nobservations: 4000000000\nT: * uniform", "limit"),
        ("a.drn", "@type: MDP\n@nr_states\n9000000000\n@model", "limit"),
        ("a.drn", "@type: MDP\n@nr_states\n1000000000\n@model", "lists 0"),
        ("a.tra", "1900000000 1 1\n0 0 0 1", "lists only 1"),
    ] {
        let message = read(name, text).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn other_headings_can_be_mapped() {
    let folder = tempfile::tempdir().unwrap();
    let mut source = Source::new(&folder.path().join("a.csv"));
    let text = std::fs::read_to_string(sample("craam.csv")).unwrap();
    std::fs::write(&source.path, text.replace("idstatefrom", "From").replace("probability", "p"))
        .unwrap();
    source.columns = vec![("state".into(), "from".into()), ("probability".into(), "p".into())];
    assert_kiln(&source.model(Some(0.9), &Default::default(), &Silent).unwrap());
}
