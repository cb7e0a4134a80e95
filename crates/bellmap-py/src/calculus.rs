//! The calculus of rewards, as functions of a model.

use bellmap::{
    CanonicalForm, CanonicalOptions, Diamond, Distances, Evidence, Finding, LiftedState, Path,
    Properties, Property, Shaping, Table, Transition, Weights,
};
use numpy::{PyArrayMethods, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::answer::{Answer, Convertible, Fields};
use crate::convert::{Array, Floats, Object, fields};
use crate::model::{AnyPolicy, Model};
use crate::signals::{detached, raise};

/// State, action and next state as indices, then the reward and whether it is terminal.
type Step = (usize, usize, usize, f64, bool);
/// The steps, the loop and the line integral.
type Walk = (Vec<Step>, Vec<Step>, f64);

fn steps(transitions: &[Transition]) -> Vec<Step> {
    transitions.iter().map(|t| (t.state, t.action, t.next_state, t.reward, t.terminal)).collect()
}

fn walk(path: &Path) -> Walk {
    (steps(&path.steps), steps(&path.cycle), path.integral)
}

fn sides(diamond: Diamond) -> ([Walk; 2], f64) {
    (diamond.paths.each_ref().map(walk), diamond.curl)
}

fn borrowed(labels: &[String]) -> Vec<&str> {
    labels.iter().map(String::as_str).collect()
}

impl Convertible for CanonicalForm {
    fn table(&self) -> Table {
        self.to_table()
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        fields!(py, {
            "reward": self.reward().to_pyarray(py),
            "potential": self.potential().to_pyarray(py),
            "norm": self.norms().canonical,
            "shaping_norm": self.norms().shaping,
            "given_norm": self.norms().given,
            "error_estimate": self.error_estimate(),
        })
    }
}

impl Convertible for Properties {
    fn table(&self) -> Table {
        self.to_table()
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        let (witnesses, reasons) = (PyDict::new(py), PyDict::new(py));
        let all = fields!(py, {
            "witnesses": &witnesses,
            "reasons": &reasons,
            "potential": self.potential().map(|potential| potential.to_pyarray(py)),
            "residual": self.residual(),
            "notes": self.notes(),
        })?;
        for property in Property::ALL {
            let name = property.name();
            all.set_item(name, self.holds(property))?;
            match self.finding(property) {
                Finding::Holds => {}
                Finding::Undecided(reason) => reasons.set_item(name, reason)?,
                Finding::Fails(Evidence::Transitions(two)) => {
                    witnesses.set_item(name, steps(two))?
                }
                Finding::Fails(Evidence::Paths { paths, difference }) => {
                    witnesses.set_item(name, (paths.each_ref().map(walk), difference))?
                }
            }
        }
        Ok(all)
    }
}

impl Convertible for Shaping {
    fn table(&self) -> Table {
        self.to_table()
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        fields!(py, {
            "holds": self.holds,
            "reason": &self.reason,
            "potential": self.potential.to_pyarray(py),
            "residual": self.residual,
        })
    }
}

impl Convertible for Distances {
    fn table(&self) -> Table {
        self.to_table()
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        fields!(py, {
            "metric": self.metric.name(),
            "rewards": &self.rewards,
            "matrix": numpy::PyArray2::from_vec2(py, &self.matrix)?,
            "error_estimate": self.error_estimate,
            "notes": &self.notes,
        })
    }
}

#[pyclass(module = "bellmap._core")]
pub struct Diamonds(bellmap::Diamonds);

#[pymethods]
impl Diamonds {
    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__(&mut self) -> Option<([Walk; 2], f64)> {
        self.0.next().map(sides)
    }
}

#[derive(FromPyObject)]
enum AnyWeights<'py> {
    Named(String),
    Rows(Floats<'py>),
}

/// One model's calculus.
#[pyclass(frozen, module = "bellmap._core")]
pub struct Calculus(bellmap::Model);

#[pymethods]
impl Calculus {
    #[new]
    #[pyo3(signature = (model, state_weights = None))]
    fn new(model: &Model, state_weights: Option<Floats>) -> PyResult<Self> {
        let Some(weights) = state_weights else { return Ok(Self(model.0.clone())) };
        model.0.with_state_weights(weights.to_vec()?).map(Self).map_err(raise)
    }

    fn with_weights(&self, py: Python, weights: AnyWeights) -> PyResult<Model> {
        let weights = match &weights {
            AnyWeights::Named(name) => Weights::named(name),
            AnyWeights::Rows(rows) => Weights::Rows(rows.as_slice()?),
        };
        detached(py, |observer| self.0.with_weights(weights, observer)).map(Model)
    }

    fn with_occupancy(&self, py: Python, policy: AnyPolicy) -> PyResult<Model> {
        let policy = policy.of(&self.0)?;
        detached(py, |observer| self.0.with_weights(Weights::Occupancy(&policy), observer))
            .map(Model)
    }

    fn gradient<'py>(&self, py: Python<'py>, potential: Floats) -> PyResult<Array<'py>> {
        Ok(self.0.gradient(potential.as_slice()?).map_err(raise)?.to_pyarray(py))
    }

    fn divergence<'py>(&self, py: Python<'py>, reward: Floats) -> PyResult<Array<'py>> {
        Ok(self.0.divergence(reward.as_slice()?).map_err(raise)?.to_pyarray(py))
    }

    fn laplacian<'py>(&self, py: Python<'py>, potential: Floats) -> PyResult<Array<'py>> {
        Ok(self.0.laplacian(potential.as_slice()?).map_err(raise)?.to_pyarray(py))
    }

    /// Values, columns and offsets.
    fn laplacian_matrix<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Array<'py>, Object<'py>, Object<'py>)> {
        let matrix = detached(py, |_| self.0.laplacian_matrix())?;
        let (columns, offsets) = (matrix.columns.to_pyarray(py), matrix.offsets.to_pyarray(py));
        Ok((matrix.values.to_pyarray(py), columns.into_any(), offsets.into_any()))
    }

    fn reward_product(&self, a: Floats, b: Floats) -> PyResult<f64> {
        self.0.reward_product(a.as_slice()?, b.as_slice()?).map_err(raise)
    }

    fn potential_product(&self, a: Floats, b: Floats) -> PyResult<f64> {
        self.0.potential_product(a.as_slice()?, b.as_slice()?).map_err(raise)
    }

    fn line_integral(
        &self,
        reward: Option<&str>,
        path: Vec<String>,
        cycle: Vec<String>,
    ) -> PyResult<f64> {
        Ok(self
            .0
            .line_integral(reward, &borrowed(&path), &borrowed(&cycle))
            .map_err(raise)?
            .integral)
    }

    fn curl(&self, reward: Option<&str>, first: Vec<String>, second: Vec<String>) -> PyResult<f64> {
        Ok(self.0.curl(reward, &borrowed(&first), &borrowed(&second)).map_err(raise)?.curl)
    }

    fn max_curl(&self, py: Python, reward: Option<&str>) -> PyResult<Option<([Walk; 2], f64)>> {
        Ok(detached(py, |observer| self.0.max_curl(reward, observer))?.map(sides))
    }

    fn diamonds(&self, py: Python, reward: Option<&str>) -> PyResult<Diamonds> {
        detached(py, |_| self.0.diamonds(reward)).map(Diamonds)
    }

    fn transitions_outside(&self, py: Python, graph: &Model) -> Vec<[usize; 3]> {
        py.detach(|| self.0.transitions_outside(&graph.0))
    }

    fn canonicalize(
        &self,
        py: Python,
        reward: Option<&str>,
        tol: Option<f64>,
        sparse: bool,
    ) -> PyResult<Answer> {
        let split =
            if sparse { bellmap::Model::canonicalize_sparse } else { bellmap::Model::canonicalize };
        let outcome =
            detached(py, |observer| split(&self.0, &CanonicalOptions { reward, tol }, observer))?;
        Ok(Answer::new(outcome.into_parts()))
    }

    #[staticmethod]
    fn shaping_of<'py>(py: Python<'py>, form: &Answer) -> PyResult<Array<'py>> {
        Ok(form.get::<CanonicalForm>()?.shaping().to_pyarray(py))
    }

    fn check(&self, py: Python, reward: Option<&str>) -> PyResult<Answer> {
        Ok(Answer::new((detached(py, |observer| self.0.check(reward, observer))?, None)))
    }

    fn find_potential(&self, py: Python, reward: Option<&str>) -> PyResult<Answer> {
        let shaping = detached(py, |observer| self.0.find_potential(reward, observer))?;
        Ok(Answer::new((shaping, None)))
    }

    fn distance(&self, py: Python, rewards: Vec<String>, metric: &str) -> PyResult<Answer> {
        let outcome = detached(py, |observer| {
            self.0.distances(&borrowed(&rewards), metric.parse()?, observer)
        })?;
        Ok(Answer::new(outcome.into_parts()))
    }

    /// The lifted model, and each of its states as a tuple of the given `states` and `actions`.
    fn lift<'py>(
        &self,
        py: Python<'py>,
        of: &str,
        horizon: Option<i64>,
        states: Vec<Object<'py>>,
        actions: Vec<Object<'py>>,
    ) -> PyResult<(Model, Vec<Bound<'py, pyo3::types::PyTuple>>)> {
        let horizon = horizon.map(|steps| steps.max(0) as usize);
        let lifted = detached(py, |_| self.0.lift(of.parse()?, horizon))?;
        let tuple = |lifted: &LiftedState| match *lifted {
            LiftedState::Time(state, step) => (&states[state], step).into_pyobject(py),
            LiftedState::Action(state, action) => {
                (&states[state], action.map(|a| &actions[a])).into_pyobject(py)
            }
            LiftedState::Transition(before, next) => {
                let (state, action) = before.map(|(s, a)| (&states[s], &actions[a])).unzip();
                (state, action, &states[next]).into_pyobject(py)
            }
        };
        Ok((Model(lifted.model), lifted.states.iter().map(tuple).collect::<PyResult<_>>()?))
    }
}
