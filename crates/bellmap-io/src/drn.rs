//! Storm's DRN.

use bellmap::{Observer, Result, Table};

use crate::choices::{Choices, check_kind, index, lines, quoted, value};
use crate::refuse;

#[derive(Default)]
struct Header<'a> {
    rewards: Vec<&'a str>,
    states: Option<u32>,
    choices: Option<u32>,
    notes: Vec<String>,
}

fn header<'a>(lines: &mut impl Iterator<Item = Result<(u64, &'a str)>>) -> Result<Header<'a>> {
    let (mut header, mut section) = (Header::default(), "");
    for entry in lines {
        let (line, mut text) = entry?;
        if text.starts_with('@') {
            (section, text) = text
                .split_once(':')
                .map_or((text, ""), |(section, rest)| (section.trim(), rest.trim()));
        }
        match section {
            "@model" => return Ok(header),
            _ if text.is_empty() => {}
            "@type" => header.notes.extend(check_kind(text)?),
            "@value_type" if text.to_lowercase().contains("interval") => {
                refuse!("this is an interval model, and only exact probabilities can be read")
            }
            "@value_type" if !text.to_lowercase().contains("parametric") => {}
            "@value_type" | "@parameters" | "@placeholders" => {
                refuse!("this is a parametric model; set its parameters first")
            }
            "@reward_models" => header.rewards.extend(text.split_whitespace()),
            "@nr_states" => header.states = Some(index(text, line)?),
            "@nr_choices" => header.choices = Some(index(text, line)?),
            _ => refuse!("line {line}: {} does not belong in a DRN header", quoted(text)),
        }
    }
    refuse!("there is no @model line, so this is not a whole DRN file")
}

/// What comes before the rewards in brackets, those rewards, and what comes after.
fn split_rewards(text: &str, line: u64) -> Result<(&str, Vec<f64>, &str)> {
    let unquoted = text.split('"').next().unwrap_or("");
    let Some((before, _)) = unquoted.split_once('[') else {
        return Ok((unquoted, Vec::new(), text));
    };
    let Some((rewards, after)) = text[before.len() + 1..].split_once(']') else {
        refuse!("line {line}: a bracket is left open")
    };
    let rewards = rewards
        .split(',')
        .map(str::trim)
        .filter(|word| !word.is_empty())
        .map(|word| value(word, line));
    Ok((before, rewards.collect::<Result<_>>()?, after))
}

pub fn read(text: &str, observer: &dyn Observer) -> Result<(Table, Vec<String>)> {
    let mut lines = lines(text, observer).filter(|entry| {
        !entry.as_ref().is_ok_and(|(_, text)| text.is_empty() || text.starts_with("//"))
    });
    let (header, mut model) = (header(&mut lines)?, Choices::default());
    model.rewards = header.rewards.iter().map(|&name| (name.into(), Vec::new())).collect();
    let (mut states, mut choices, mut own_choices) = (0, 0, 0);
    let (mut of_state, mut action) = (Vec::new(), None);
    for entry in lines {
        let (line, text) = entry?;
        let mut rewards_in = |text| {
            let (before, rewards, after) = split_rewards(text, line)?;
            // One reward model may have no name.
            if model.rewards.is_empty() && rewards.len() == 1 {
                model.rewards.push((String::new(), vec![0.0; model.state.len()]));
            } else if !rewards.is_empty() && rewards.len() != model.rewards.len() {
                refuse!(
                    "line {line} has {} rewards, but @reward_models names {}",
                    rewards.len(),
                    model.rewards.len()
                );
            }
            Ok((before.trim(), rewards, after))
        };
        match text.split_once(char::is_whitespace) {
            Some(("state", rest)) => {
                let (before, rewards, labels) = rewards_in(rest)?;
                if index(before.split_whitespace().next().unwrap_or(""), line)? != states {
                    refuse!("line {line}: state {states} should come next");
                }
                if labels
                    .split('"')
                    .step_by(2)
                    .flat_map(str::split_whitespace)
                    .any(|label| label == "init")
                {
                    model.initial.insert(states.into());
                }
                (states, own_choices, of_state, action) = (states + 1, 0, rewards, None);
            }
            Some(("action", rest)) if states > 0 => {
                let (name, rewards, _) = rewards_in(rest)?;
                action = Some((
                    Some(name).filter(|name| !name.is_empty() && *name != "__NOLABEL__"),
                    rewards,
                ));
                (choices, own_choices) = (choices + 1, own_choices + 1);
            }
            _ => {
                let (Some((name, of_action)), Some((next, probability))) =
                    (&action, text.split_once(':'))
                else {
                    refuse!(
                        "line {line}: {} should be a state, an action, or one of an action's transitions",
                        quoted(text)
                    );
                };
                model.add(
                    (states - 1, own_choices - 1),
                    *name,
                    index(next.trim(), line)?,
                    value(probability.trim(), line)?,
                    line,
                );
                for (at, (_, rewards)) in model.rewards.iter_mut().enumerate() {
                    rewards
                        .push(of_state.get(at).unwrap_or(&0.0) + of_action.get(at).unwrap_or(&0.0));
                }
            }
        }
    }
    let beyond = model
        .next_state
        .iter()
        .max()
        .map(|&last| last as u32 + 1)
        .filter(|&needed| needed > states);
    for (declared, found, what) in [
        (header.states, states, "states"),
        (header.choices, choices, "choices"),
        (beyond, states, "states"),
    ] {
        if let Some(declared) = declared.filter(|&declared| declared != found) {
            refuse!("it speaks of {declared} {what} but lists {found}; the file may be cut short");
        }
    }
    Ok((model.finish()?, header.notes))
}
