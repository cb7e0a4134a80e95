//! Any answer, with its text, JSON and table.

use std::any::Any;
use std::fmt::Display;

use bellmap::{
    AverageSolution, Comparison, Evaluation, HorizonSolution, SampleComparison, Solution, Table,
    Tradeoff,
};
use numpy::{PyArray1, ToPyArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::Serialize;

use crate::convert::{self, Object, fields};
use crate::signals::{detached, raise};

pub type Fields<'py> = PyResult<Bound<'py, PyDict>>;

/// What the Python class of an answer is made from.
pub trait Convertible: Display + Send + Sync + Any {
    fn table(&self) -> Table;
    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py>;
}

/// Each state's action index, or -1.
fn indices<'py>(
    py: Python<'py>,
    len: usize,
    action: impl Fn(usize) -> Option<usize>,
) -> Bound<'py, PyArray1<i64>> {
    (0..len)
        .map(|at| action(at).map_or(-1, |action| action as i64))
        .collect::<Vec<_>>()
        .to_pyarray(py)
}

impl Convertible for Solution {
    fn table(&self) -> Table {
        self.to_table()
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        fields!(py, {
            "values": self.values().to_pyarray(py),
            "policy": indices(py, self.values().len(), |state| self.action(state)),
            "error_bound": self.error_bound(),
        })
    }
}

impl Convertible for HorizonSolution {
    fn table(&self) -> Table {
        self.to_table()
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        let policy = indices(py, self.values().len(), |state| self.action(state));
        fields!(py, { "values": self.values().to_pyarray(py), "policy": policy, "error_bound": self.error_bound(), })
    }
}

impl Convertible for AverageSolution {
    fn table(&self) -> Table {
        self.to_table()
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        fields!(py, {
            "gain": self.gain().to_pyarray(py),
            "bias": self.bias().to_pyarray(py),
            "policy": indices(py, self.gain().len(), |state| self.action(state)),
            "error_bound": self.error_bound(),
            "bias_residual": self.bias_residual(),
        })
    }
}

impl Convertible for Evaluation {
    fn table(&self) -> Table {
        self.to_table()
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        fields!(py, {
            "values": self.values().to_pyarray(py),
            "error_bound": self.error_bound(),
            "occupancy": self.occupancy().map(|shares| shares.to_pyarray(py)),
            "occupancy_error_bound": self.occupancy_error_bound(),
        })
    }
}

impl Convertible for Comparison {
    fn table(&self) -> Table {
        self.to_table()
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        fields!(py, {
            "verdict": self.verdict.name(),
            "reason": &self.reason,
            "regret": self.regret,
            "regret_bound": self.regret_bound,
            "optimal_return": self.optimal_return,
            "distance": self.distance,
            "scale": self.scale,
            "left_out": self.left_out,
            "notes": &self.notes,
        })
    }
}

impl Convertible for Tradeoff {
    fn table(&self) -> Table {
        self.to_table()
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        fields!(py, { "safe": <(f64, f64)>::from(self.safe()), "complete": self.is_complete(), })
    }
}

#[pyclass(frozen, module = "bellmap._core")]
pub struct Answer {
    answer: Box<dyn Convertible>,
    json: fn(&dyn Any) -> Option<String>,
    /// Says that the tolerance was not reached.
    #[pyo3(get)]
    shortfall: Option<String>,
}

impl Answer {
    pub fn new<T: Convertible + Serialize>((answer, shortfall): (T, Option<String>)) -> Self {
        let json = |answer: &dyn Any| serde_json::to_string(answer.downcast_ref::<T>()?).ok();
        Self { answer: Box::new(answer), json, shortfall }
    }

    pub fn get<T: Any>(&self) -> PyResult<&T> {
        (&*self.answer as &dyn Any)
            .downcast_ref()
            .ok_or_else(|| PyTypeError::new_err("this is another kind of answer"))
    }
}

#[pymethods]
impl Answer {
    fn text(&self) -> String {
        self.answer.to_string()
    }

    fn json(&self) -> PyResult<String> {
        (self.json)(&*self.answer)
            .ok_or_else(|| PyValueError::new_err("the answer has no JSON form"))
    }

    fn table<'py>(&self, py: Python<'py>) -> PyResult<Vec<(String, Object<'py>)>> {
        convert::columns(py, self.answer.table())
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        self.answer.fields(py)
    }

    /// Action values and advantages, each flat by state and action, with NaN for no such action.
    fn action_values<'py>(
        &self,
        py: Python<'py>,
        width: usize,
    ) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
        let solution = self.get::<Solution>()?;
        let all = detached(py, |observer| solution.action_values(observer))?;

        let mut dense = [(); 2].map(|()| vec![f64::NAN; solution.values().len() * width]);
        for each in all.iter() {
            let at = each.state * width + each.action;
            (dense[0][at], dense[1][at]) = (each.value, each.advantage);
        }
        Ok(dense.map(|dense| dense.to_pyarray(py)))
    }

    /// Values and action indices, each flat by step and state.
    fn schedule<'py>(&self, py: Python<'py>) -> PyResult<(Object<'py>, Object<'py>)> {
        let solution = self.get::<HorizonSolution>()?;
        let (schedule, states) =
            (detached(py, |observer| solution.schedule(observer))?, solution.values().len());
        let policy =
            indices(py, schedule.values().len(), |at| schedule.action(at / states, at % states));
        Ok((schedule.values().to_pyarray(py).into_any(), policy.into_any()))
    }

    fn regret_at(&self, weights: Vec<f64>) -> PyResult<Vec<f64>> {
        let tradeoff = self.get::<Tradeoff>()?;
        Ok(weights.into_iter().map(|weight| tradeoff.regret(weight).unwrap_or(f64::NAN)).collect())
    }

    fn meets(&self, requirement: &str) -> PyResult<bool> {
        let of_samples = self.get::<SampleComparison>().map(|own| own.verdict);
        let verdict = of_samples.or_else(|_| self.get::<Comparison>().map(|own| own.verdict))?;
        Ok(verdict.meets(requirement.parse().map_err(raise)?))
    }

    fn witness<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        let comparison = self.get::<Comparison>()?;
        let Some(witness) = &comparison.witness else { return Ok(None) };
        let [first, second] = witness
            .policies
            .each_ref()
            .map(|policy| convert::policy(py, &comparison.model, policy));
        let fields = fields!(py, {
            "policies": (first?, second?),
            "reference_returns": <(f64, f64)>::from(witness.reference_returns),
            "candidate_returns": <(f64, f64)>::from(witness.candidate_returns),
            "error_bound": witness.error_bound,
        });
        fields.map(Some)
    }
}
