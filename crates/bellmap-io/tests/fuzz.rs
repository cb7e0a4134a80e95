//! Damaged files give a model or an error, and never a panic. `FUZZ_RUNS` and `FUZZ_SEED` set how
//! many are tried for each sample, and which.

use std::path::Path;

use bellmap::Silent;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

const WORDS: &str = "0|1|2|7|-1|0.5|1/0|1e400|-inf|nan|4294967295|1999999999|99999999999999999999|300|\
    \n|\r|\t| |,|;|:|*|\"|'|[|]|{|}|#|é|\u{feff}|\0|uniform|identity|reset|\nstart: |\nstart exclude: |\
    \nT: |\nO: |\nR: |\nstates: |\nobservations: |\nstate |\naction |init|@model|dtmc|true|terminal|\
    weight|start_probability|model_discount|idoutcome|step";

fn mutate(bytes: &mut Vec<u8>, rng: &mut Pcg64) {
    let words = Vec::from_iter(WORDS.split('|'));
    let word = words[rng.random_range(0..words.len())].bytes();
    let at = rng.random_range(0..=bytes.len());
    let around = |is_edge: fn(&u8) -> bool| {
        let start = bytes[..at].iter().rposition(is_edge).map_or(0, |edge| edge + 1);
        start..bytes[at..].iter().position(is_edge).map_or(bytes.len(), |edge| at + edge)
    };
    let (token, line) = (around(|c| b" \n,:[]".contains(c)), around(|&c| c == b'\n'));
    let (range, new) = match rng.random_range(0..12) {
        0 => (at..bytes.len(), Vec::new()),
        1 => (at..bytes.len().min(at + 1), vec![rng.random()]),
        2 => (line, Vec::new()),
        3 | 4 => {
            let place = rng.random_range(0..=bytes.len());
            let place = bytes[..place].iter().rposition(|&c| c == b'\n').map_or(0, |edge| edge + 1);
            (place..place, [&bytes[line], b"\n"].concat())
        }
        5 => (token, Vec::new()),
        6 | 7 => (at..at, word.collect()),
        _ => (token, word.collect()),
    };
    bytes.splice(range, new);
}

#[test]
fn no_damage_makes_a_reader_panic() {
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (mut rng, folder) =
        (Pcg64::seed_from_u64(setting("FUZZ_SEED", 0)), tempfile::tempdir().unwrap());
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files").read_dir().unwrap();
    let mut samples = Vec::from_iter(samples.map(|entry| entry.unwrap().path()));
    samples.sort();
    let copy = |sample: &Path| folder.path().join(sample.file_name().unwrap());
    samples.iter().for_each(|sample| _ = std::fs::copy(sample, copy(sample)).unwrap());
    let mut outcomes = [0, 0];
    for sample in &samples {
        let (clean, damaged) = (std::fs::read(sample).unwrap(), copy(sample));
        let main = damaged.with_extension("").with_extension("tra");
        let main = if main.exists() { &main } else { &damaged };
        for _ in 0..setting("FUZZ_RUNS", 300) {
            let mut bytes = clean.clone();
            (0..rng.random_range(1..5)).for_each(|_| mutate(&mut bytes, &mut rng));
            std::fs::write(&damaged, &bytes).unwrap();
            let read = || bellmap_io::load(main, Some(0.9), &Default::default(), &Silent).is_ok();
            match std::panic::catch_unwind(read) {
                Ok(is_read) => outcomes[usize::from(is_read)] += 1,
                Err(_) => panic!("{sample:?} as b\"{}\"", bytes.escape_ascii()),
            }
        }
        std::fs::write(&damaged, clean).unwrap();
    }
    println!("{outcomes:?} were refused and read");
    assert!(20 * outcomes[0].min(outcomes[1]) > outcomes[0] + outcomes[1], "{outcomes:?}");
}
