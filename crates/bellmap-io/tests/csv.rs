//! Files as people save them give the clean file's table, or a message that names the cause.

use std::ops::ControlFlow;

use bellmap::{Column, Error, Model, Observer, Progress, Silent, Table};
use bellmap_io::{read_csv, save, write_csv};

const CLEAN: &str = "state,action,next_state,probability,reward\ncafé,wait,café,0.5,1.5\ncafé,wait,007,0.5,-2\n007,wait,7,1,0\n";

fn text_of(table: &Table) -> String {
    let mut bytes = Vec::new();
    write_csv(table, &mut bytes, &Silent).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn read(bytes: &[u8]) -> bellmap::Result<String> {
    Ok(text_of(&Model::from_table(read_csv(bytes, &Silent)?, 0.5, &Default::default())?.to_table()))
}

#[test]
fn other_ways_to_save_a_file_read_the_same() {
    let numbered = |index: [&str; 4]| -> String {
        CLEAN.lines().zip(index).map(|(line, index)| format!("{index}{line}\n")).collect()
    };
    let texts = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().into(),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', ", ").replace("next_state", "Next State").replace("probability", "PROB"),
        CLEAN.replace("0.5", "1/2").replace("wait", "\"wait\""),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.replace("café,", "\"café\",").replace(',', ", "),
        CLEAN.replace("next_state", "state'").replace("\n007", "\n# at last, a comment\n007"),
        CLEAN.replace(',', "|"),
        CLEAN.replace("0.5", "50%").replace("\n007", "\n#note\n007"),
        CLEAN.replace(',', ";").replace("0.5", "50,0 %").replace('.', ","),
        CLEAN
            .replace(",wait,007", ",\"wa\"it,007")
            .replace("café", "\"café\"")
            .replace('\n', "\r\n"),
        CLEAN.replace(',', "   ").replace('\n', " \r\n  "),
        format!("# {}# what NumPy calls a footer, of some length", CLEAN.replace(',', " ")),
        numbered(["", "\"1\" ", "\"2\" ", "\"3\" "]).replace(',', " "),
        numbered([" ", "0 ", "1 ", "2 "]).replace(',', " "),
        numbered(["", "1,", "2,", "3,"]).replace(',', "\t"),
        format!("My model\n\n{CLEAN}\n,,,,\n"),
        numbered([",", "0,", "1,", "2,"]),
    ];
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = CLEAN.chars().map(|c| c as u8).collect();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
        assert_eq!(
            read(&bytes).unwrap(),
            read(CLEAN.as_bytes()).unwrap(),
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn a_fault_names_its_line_whatever_stands_above_it() {
    for end in ["\n", "\r\n"] {
        let text = format!("Title\n\n{CLEAN}\n\n7,wait,7,1,oops\n").replace('\n', end);
        let message = read(text.as_bytes()).unwrap_err().to_string();
        assert!(
            message.starts_with("line 9 (state 7, action wait): reward is 'oops'"),
            "{message}"
        );
    }
}

#[test]
fn what_is_ambiguous_is_refused() {
    for (text, words) in [
        (CLEAN.replace("1.5", "1,5"), "line 2 has 6 cells"),
        (CLEAN.replace(',', " ").replace("wait", "wait here"), "line 2 has 6 cells"),
        ("state,action,next_state,reward\n0,a,1,0,5\n1,a,0,1,5".into(), "line 2 has 5 cells"),
        ("state;action;next_state;reward;\n0;a;1;0;7\n1;a;0;1;7".into(), "line 2 has 5 cells"),
        (CLEAN.replace(",-2", ""), "line 3 has 4 cells"),
        (CLEAN.replace("-2", ""), "line 3 (state café, action wait): reward is empty"),
        (CLEAN.replace(',', ";").replace("0.5", "0,5"), "one decimal mark"),
        (CLEAN.split_once('\n').unwrap().1.into(), "no header row"),
        (
            "state,action,next_state,reward,game is over\n0,0,0,1,True".into(),
            "may say where episodes end",
        ),
        (String::new(), "empty"),
        ("PAR1\0\0".into(), "not a text file"),
    ] {
        let message = read(text.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    let late = [CLEAN.as_bytes(), "7,wait,7,0,0\n".repeat(90_000).as_bytes(), b"\xe9,wait,7,1,0\n"]
        .concat();
    assert!(read(&late).unwrap_err().to_string().starts_with("line 90005: this is not UTF-8"));
}

#[test]
fn written_labels_stay_text_and_read_back_with_every_digit() {
    let labels = ["=1+1", "'=1+1", "@home", "-3", "-inf", "a,\"b\"", "'quoted"];
    let numbers = vec![0.1 + 0.2, -1e-300, 1e22, f64::NEG_INFINITY, 1.0 / 3.0, 0.0, 5e-324];
    let mut table = Table::default();
    table.push("state", Column::text(labels));
    table.push("+bonus", Column::Numbers(numbers));
    let text = text_of(&table);
    assert!(
        text.starts_with(
            "state,'+bonus\n'=1+1,0.30000000000000004\n''=1+1,-1e-300\n'@home,1e22\n-3,-inf\n'-inf,"
        ),
        "{text}"
    );
    assert_eq!(
        format!("{:?}", read_csv(text.as_bytes(), &Silent).unwrap().columns),
        format!("{:?}", table.columns)
    );
}

struct Cancel;

impl Observer for Cancel {
    fn observe(&self, _: Progress) -> ControlFlow<()> {
        ControlFlow::Break(())
    }
}

#[test]
fn a_cancelled_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    std::fs::write(&path, "old").unwrap();
    let table = read_csv(CLEAN.as_bytes(), &Silent).unwrap();
    assert!(matches!(save(&table, &path, &Cancel), Err(Error::Cancelled)));
    assert_eq!(
        (
            std::fs::read_to_string(&path).unwrap().as_str(),
            folder.path().read_dir().unwrap().count()
        ),
        ("old", 1)
    );
    save(&table, &path, &Silent).unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), CLEAN);
}
