//! The explicit files of Storm and PRISM: a `.tra`, with companions of the same stem.

use std::path::{Path, PathBuf};

use bellmap::{Observer, Result, Table};
use rustc_hash::FxHashMap;

use crate::choices::{Choices, check_kind, index, lines, quoted, value};
use crate::input::Input;
use crate::{about, refuse};

/// Each line that is not blank or a comment, with its number and its words.
fn rows<'a>(
    text: &'a str,
    observer: &'a dyn Observer,
) -> impl Iterator<Item = Result<(u64, Vec<&'a str>)>> {
    let rows = lines(text, observer).filter(|entry| {
        !entry.as_ref().is_ok_and(|(_, text)| text.is_empty() || text.starts_with('#'))
    });
    rows.map(|entry| entry.map(|(line, text)| (line, text.split_whitespace().collect())))
}

/// What stands between two marks in one of a file's opening comments.
fn commented<'a>(text: &'a str, before: &str, after: char) -> Option<&'a str> {
    let comments = text.lines().take_while(|line| line.trim().is_empty() || line.starts_with('#'));
    comments.filter_map(|line| Some(line.split_once(before)?.1.split_once(after)?.0)).next()
}

fn check_count(declared: Option<u32>, found: usize) -> Result<()> {
    match declared.filter(|&declared| declared as usize != found) {
        Some(declared) => refuse!(
            "its first line counts {declared} entries, but it lists {found}; the file may be cut short"
        ),
        None => Ok(()),
    }
}

struct Reader<'a> {
    model: Choices<'a>,
    /// Each row's choice.
    choice: Vec<u32>,
    has_choices: bool,
    /// PRISM's files open with counts, and Storm's do not.
    has_counts: bool,
    observer: &'a dyn Observer,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, observer: &'a dyn Observer) -> Result<Self> {
        commented(text, "Transitions (", ')').map(check_kind).transpose()?;
        let mut rows = rows(text, observer);
        let Some((line, first)) = rows.next().transpose()? else { refuse!("the file is empty") };
        let (has_choices, counts) = match first[..] {
            [kind] if check_kind(kind)?.is_none() => (kind.eq_ignore_ascii_case("mdp"), Vec::new()),
            [_, _] | [_, _, _] => (
                first.len() == 3,
                first.iter().map(|word| index(word, line)).collect::<Result<_>>()?,
            ),
            _ => refuse!(
                "line {line} should be 'mdp' or 'dtmc', or the counts of an MDP or a DTMC; \
                 export a POMDP as DRN"
            ),
        };
        let mut reader = Self {
            model: Choices::default(),
            choice: Vec::new(),
            has_choices,
            has_counts: !counts.is_empty(),
            observer,
        };
        for row in rows {
            let (line, words) = row?;
            let ([state, choice, next], probability, rest) = reader.transition(&words, line)?;
            if let Some(states) = counts.first().filter(|&&states| state.max(next) >= states) {
                refuse!("line {line}: there is no state {} among {states}", state.max(next));
            }
            reader.model.add((state, choice), rest.first().copied(), next, probability, line);
            reader.choice.push(choice);
        }
        check_count(counts.last().copied(), reader.choice.len())?;
        match counts.first().filter(|&&states| states as usize > 2 * reader.choice.len()) {
            Some(states) => refuse!(
                "its first line counts {states} states, but it lists only {} transitions",
                reader.choice.len()
            ),
            None => Ok(reader),
        }
    }

    /// A row's state, choice and next state, its number, and any words after that.
    fn transition<'w, 't>(
        &self,
        words: &'w [&'t str],
        line: u64,
    ) -> Result<([u32; 3], f64, &'w [&'t str])> {
        let ([state, choice, next, number], rest) = match (self.has_choices, words) {
            (true, [state, choice, next, number, rest @ ..]) => {
                ([*state, *choice, *next, *number], rest)
            }
            (false, [state, next, number, rest @ ..]) => ([*state, "0", *next, *number], rest),
            _ => refuse!("line {line}: {} has too few numbers", quoted(&words.join(" "))),
        };
        Ok((
            [index(state, line)?, index(choice, line)?, index(next, line)?],
            value(number, line)?,
            rest,
        ))
    }

    /// Adds a file of state rewards, or of transition rewards, to each row's.
    fn add_rewards(&self, text: &str, of_states: bool, rewards: &mut [f64]) -> Result<()> {
        let (mut rows, mut given) = (rows(text, self.observer), FxHashMap::default());
        let counts = if self.has_counts { rows.next().transpose()? } else { None };
        for row in rows {
            let (line, words) = row?;
            let (key, reward) = match words[..] {
                [state, reward] if of_states => ([index(state, line)?, 0, 0], value(reward, line)?),
                _ if of_states => refuse!("line {line} should be a state and its reward"),
                _ => self.transition(&words, line).map(|(key, reward, _)| (key, reward))?,
            };
            if given.insert(key, (reward, Some(line))).is_some() {
                refuse!("line {line} repeats an earlier one");
            }
        }
        check_count(
            counts.map(|(line, words)| index(words[words.len() - 1], line)).transpose()?,
            given.len(),
        )?;
        for (row, reward) in rewards.iter_mut().enumerate() {
            let (state, next) = (self.model.state[row] as u32, self.model.next_state[row] as u32);
            if let Some((more, unused)) = given.get_mut(&if of_states {
                [state, 0, 0]
            } else {
                [state, self.choice[row], next]
            }) {
                (*reward, *unused) = (*reward + *more, None);
            }
        }
        match given.values().filter(|own| own.0 != 0.0).filter_map(|own| own.1).min() {
            Some(line) => refuse!("line {line} rewards what the transitions do not list"),
            None => Ok(()),
        }
    }

    fn add_labels(&mut self, text: &str) -> Result<()> {
        // PRISM's first row numbers the labels, and Storm's names them.
        let mut rows = rows(text, self.observer);
        let declared = rows.next().transpose()?.unwrap_or_default().1;
        let initial =
            declared.iter().find_map(|word| word.strip_suffix("=\"init\"")).unwrap_or("init");
        for row in rows {
            let (line, words) = row?;
            if words[1..].contains(&initial) {
                self.model.initial.insert(index(words[0].trim_end_matches(':'), line)?.into());
            }
        }
        Ok(())
    }
}

pub fn read(text: &str, path: &Path, observer: &dyn Observer) -> Result<(Table, Vec<String>)> {
    let (mut reader, mut found) = (Reader::new(text, observer)?, Vec::new());
    let stem = if path.extension().is_some_and(|own| own == "gz") {
        path.with_extension("")
    } else {
        path.into()
    }
    .with_extension("");
    let mut companion = |endings: &[String]| {
        let named = |ending: String| {
            PathBuf::from([stem.as_os_str(), ending.as_ref()].join(std::ffi::OsStr::new("")))
        };
        let mut paths =
            endings.iter().flat_map(|ending| [ending.clone(), format!("{ending}.gz")]).map(named);
        let Some(path) = paths.find(|own| path != "-" && own.is_file()) else { return Ok(None) };
        found.push(path.file_name().unwrap_or_default().to_string_lossy().into_owned());
        Ok::<_, bellmap::Error>(Some((
            about(&path, Input::open(&path, observer).and_then(Input::text))?,
            path,
        )))
    };
    // PRISM numbers its reward structures from 1 if there are several, unless that is another
    // model's stem.
    for number in [String::new()].into_iter().chain((1..).map(|number: u32| number.to_string())) {
        if !number.is_empty()
            && (!reader.has_counts
                || Path::new(&format!("{}{number}.tra", stem.display())).exists())
        {
            break;
        }
        let (mut name, mut rewards) = (None, vec![0.0; reader.choice.len()]);
        for (endings, of_states) in
            [([".srew", ".state.rew"], true), ([".trew", ".trans.rew"], false)]
        {
            if let Some((text, path)) =
                companion(&endings.map(|ending| format!("{number}{ending}")))?
            {
                about(&path, reader.add_rewards(&text, of_states, &mut rewards))?;
                name = name.or(Some(
                    commented(&text, "structure \"", '"')
                        .map_or(format!("reward{number}"), String::from),
                ));
            }
        }
        match name {
            Some(name) => reader.model.rewards.push((name, rewards)),
            None if number.is_empty() => {}
            None => break,
        }
    }
    if let Some((text, path)) = companion(&[".lab".into()])? {
        about(&path, reader.add_labels(&text))?;
    }
    let note = if found.is_empty() {
        "Found no files of rewards or labels beside it.".into()
    } else {
        format!("Read {} with it.", found.join(", "))
    };
    Ok((reader.model.finish()?, vec![note]))
}
