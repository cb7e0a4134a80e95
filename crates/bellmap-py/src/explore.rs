//! A Python function as a model's rule.

use std::fmt;
use std::hash::{Hash, Hasher};

use bellmap::{Model, Step};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::Object;
use crate::signals::raise;

/// An object that is equal to another as a dict's keys are.
struct Key<'py>(Object<'py>, isize);

impl<'py> Key<'py> {
    fn new(object: Object<'py>) -> PyResult<Self> {
        let hash = object.hash().map_err(|_| {
            PyValueError::new_err(format!(
                "states and actions must be hashable, as tuples are; {object} is not"
            ))
        })?;
        Ok(Self(object, hash))
    }
}

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.1.hash(state);
    }
}

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.is(&other.0) || self.0.eq(&other.0).unwrap_or(false)
    }
}

impl Eq for Key<'_> {}

impl fmt::Display for Key<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

struct Failure(PyErr);

impl From<bellmap::Error> for Failure {
    fn from(error: bellmap::Error) -> Self {
        Self(raise(error))
    }
}

fn step<'py>(state: &Key, outcome: Object<'py>) -> PyResult<Step<Key<'py>, Key<'py>>> {
    let read = || match outcome.extract::<Vec<Object>>()?.as_slice() {
        [action, next, probability, reward, rest @ ..] if rest.len() <= 1 => {
            let terminal = rest.first().map_or(Ok(false), |terminal| terminal.is_truthy())?;
            Ok(Some((
                action.clone(),
                next.clone(),
                probability.extract()?,
                reward.extract()?,
                terminal,
            )))
        }
        _ => PyResult::Ok(None),
    };
    let Ok(Some((action, next, probability, reward, terminal))) = read() else {
        let form = "(action, next_state, probability, reward), with terminal as an optional fifth";
        return Err(PyValueError::new_err(format!(
            "state {state}: each outcome must be {form}, not {outcome}"
        )));
    };
    Ok(Step {
        action: Key::new(action)?,
        next_state: Key::new(next)?,
        probability,
        reward,
        terminal,
    })
}

pub fn explore<'py>(
    start: Object<'py>,
    outcomes: &Object<'py>,
    gamma: f64,
    max_states: usize,
) -> PyResult<(Model, Vec<Object<'py>>, Vec<Object<'py>>)> {
    let steps = |state: &Key<'py>| {
        let listed = outcomes
            .call1((&state.0,))
            .and_then(|all| all.try_iter()?.map(|outcome| step(state, outcome?)).collect());
        listed.map_err(Failure)
    };
    let explored =
        Model::explore(Key::new(start)?, gamma, max_states, steps).map_err(|failure| failure.0)?;
    let objects = |keys: Vec<Key<'py>>| keys.into_iter().map(|key| key.0).collect();
    Ok((explored.model, objects(explored.states), objects(explored.actions)))
}
