//! The model's methods, one for each of the library's.

use std::path::PathBuf;

use bellmap::{
    Arrays, CompareOptions, EvaluateOptions, Kind, Policy, SolveOptions, TradeoffOptions,
};
use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray3, ToPyArray};
use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;

use crate::answer::Answer;
use crate::convert::{self, Array, Cells, Floats, Object, Reading};
use crate::signals::{detached, raise};

#[pyclass(frozen, module = "bellmap._core")]
pub struct Model(pub bellmap::Model);

/// P, in whichever form it already has.
#[derive(FromPyObject)]
enum Transitions<'py> {
    Dense(PyReadonlyArray3<'py, f64>),
    Narrow(Vec<(PyReadonlyArray1<'py, i32>, PyReadonlyArray1<'py, i32>, Floats<'py>)>),
    Wide(Vec<(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i64>, Floats<'py>)>),
}

#[derive(FromPyObject)]
pub enum AnyPolicy<'py> {
    Probabilities(Floats<'py>),
    Actions(PyReadonlyArray1<'py, i64>),
    Table(Vec<(String, Cells<'py>)>),
}

/// The reward's name, the tolerance, and whether to minimise.
#[derive(FromPyObject)]
struct Wish(Option<String>, Option<f64>, bool);

impl Wish {
    fn solve(&self) -> SolveOptions<'_> {
        SolveOptions { reward: self.0.as_deref(), tol: self.1, minimize: self.2, warm_start: None }
    }

    fn evaluate(&self, occupancy: bool) -> EvaluateOptions<'_> {
        EvaluateOptions { reward: self.0.as_deref(), tol: self.1, minimize: self.2, occupancy }
    }
}

/// Builds from compressed rows: one matrix with a row for each pair, or one for each action.
fn from_compressed<I>(
    py: Python,
    matrices: &[(PyReadonlyArray1<I>, PyReadonlyArray1<I>, Floats)],
    arrays: Arrays,
    gamma: f64,
) -> PyResult<bellmap::Model>
where
    I: numpy::Element + Copy + Into<i64> + Sync,
{
    let mut slices = Vec::new();
    for (offsets, columns, values) in matrices {
        let (offsets, columns, values) =
            (offsets.as_slice()?, columns.as_slice()?, values.as_slice()?);
        let ends = offsets.iter().map(|&end| end.into() as usize);
        let fits = ends.clone().is_sorted() && ends.last() <= Some(columns.len().min(values.len()));
        if !fits || offsets.len() != arrays.reward.len() / matrices.len() + 1 {
            return Err(PyValueError::new_err("P is not a valid sparse matrix"));
        }
        slices.push((offsets, columns, values));
    }
    let outcomes = |state: usize, action: usize| {
        let (matrix, row) =
            if slices.len() == 1 { (0, state * arrays.actions + action) } else { (action, state) };
        let (offsets, columns, values) = slices[matrix];
        let range = offsets[row].into() as usize..offsets[row + 1].into() as usize;
        columns[range.clone()]
            .iter()
            .zip(&values[range])
            .map(|(&next, &p)| (next.into() as usize, p))
    };
    detached(py, |_| bellmap::Model::from_arrays(arrays, gamma, outcomes))
}

impl AnyPolicy<'_> {
    pub fn of(self, model: &bellmap::Model) -> PyResult<Policy> {
        let made = match self {
            AnyPolicy::Probabilities(chances) => {
                Policy::from_probabilities(model, chances.as_slice()?)
            }
            AnyPolicy::Actions(actions) => {
                let actions: Vec<_> =
                    actions.as_array().iter().map(|&action| action.try_into().ok()).collect();
                Policy::from_actions(model, &actions)
            }
            AnyPolicy::Table(columns) => Policy::from_table(model, convert::table(columns)?),
        };
        made.map_err(raise)
    }
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(
        py: Python,
        path: PathBuf,
        reading: Reading,
        columns: Vec<(String, String)>,
        sums_rows: bool,
    ) -> PyResult<Self> {
        let (options, mut source) = (reading.options()?, bellmap_io::Source::new(&path));
        (source.columns, source.sums_rows) = (columns, sums_rows);
        detached(py, |observer| source.model(reading.gamma, &options, observer)).map(Self)
    }

    #[staticmethod]
    fn from_table(
        py: Python,
        columns: Vec<(String, Cells)>,
        reading: Reading,
        is_summed: bool,
    ) -> PyResult<Self> {
        let (table, options, mut tally) =
            (convert::table(columns)?, reading.options()?, bellmap::Tally::new(false));
        let build = |_: &dyn bellmap::Observer| {
            let gamma = bellmap::discount(reading.gamma.or(table.discount()?))?;
            tally.add(table)?;
            tally.into_model(gamma, &options, is_summed)
        };
        detached(py, build).map(Self)
    }

    #[staticmethod]
    fn from_arrays(
        py: Python,
        p: Transitions,
        size: (usize, usize),
        reward: Floats,
        gamma: Option<f64>,
        normalize: bool,
    ) -> PyResult<Self> {
        let arrays =
            Arrays { states: size.0, actions: size.1, reward: reward.as_slice()?, normalize };
        let gamma = bellmap::discount(gamma).map_err(raise)?;
        let model = match p {
            Transitions::Narrow(matrices) => from_compressed(py, &matrices, arrays, gamma),
            Transitions::Wide(matrices) => from_compressed(py, &matrices, arrays, gamma),
            Transitions::Dense(p) => {
                let p = p.as_array();
                let row = |state, action| {
                    p.index_axis_move(numpy::ndarray::Axis(0), state)
                        .index_axis_move(numpy::ndarray::Axis(0), action)
                };
                detached(py, |_| {
                    bellmap::Model::from_arrays(arrays, gamma, |s, a| {
                        row(s, a).into_iter().copied().enumerate()
                    })
                })
            }
        };
        model.map(Self)
    }

    #[staticmethod]
    fn explore<'py>(
        start: Object<'py>,
        steps: Object<'py>,
        gamma: Option<f64>,
        max_states: usize,
    ) -> PyResult<(Self, Vec<Object<'py>>, Vec<Object<'py>>)> {
        let (model, states, actions) = crate::explore::explore(
            start,
            &steps,
            bellmap::discount(gamma).map_err(raise)?,
            max_states,
        )?;
        Ok((Self(model), states, actions))
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn states<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        convert::labels(py, self.0.states())
    }

    fn actions<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        convert::labels(py, self.0.actions())
    }

    /// The numbers of states, actions and rows.
    fn size(&self) -> (usize, usize, usize) {
        (self.0.states().len(), self.0.actions().len(), self.0.rows())
    }

    fn is_log(&self) -> bool {
        self.0.kind() == Kind::Log
    }

    fn gamma(&self) -> f64 {
        self.0.gamma()
    }

    fn rewards(&self) -> Vec<&str> {
        self.0.reward_names().collect()
    }

    fn notes(&self) -> &[String] {
        self.0.notes()
    }

    fn start<'py>(&self, py: Python<'py>) -> Array<'py> {
        self.0.start().to_pyarray(py)
    }

    fn headings(&self) -> Vec<&str> {
        self.0.headings()
    }

    fn column<'py>(&self, py: Python<'py>, heading: &str) -> PyResult<Object<'py>> {
        convert::column(
            py,
            self.0.column(heading).ok_or_else(|| PyKeyError::new_err(heading.to_owned()))?,
        )
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        detached(py, |observer| bellmap_io::save(&self.0.to_table(), &path, observer))
    }

    fn with_reward(&self, py: Python, name: &str, values: Floats) -> PyResult<Self> {
        let values = values.to_vec()?;
        detached(py, |_| self.0.with_reward(name, values)).map(Self)
    }

    fn with_start(&self, state: &str) -> PyResult<Self> {
        self.0.with_start(state).map(Self).map_err(raise)
    }

    fn with_start_distribution(&self, chances: Floats) -> PyResult<Self> {
        self.0.with_start_distribution(chances.to_vec()?).map(Self).map_err(raise)
    }

    fn reward<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Array<'py>> {
        Ok(self.0.reward_on_rows(Some(name)).map_err(raise)?.to_pyarray(py))
    }

    fn solve(&self, py: Python, wish: Wish, warm_start: Option<Floats>) -> PyResult<Answer> {
        let options = SolveOptions {
            warm_start: warm_start.as_ref().map(Floats::as_slice).transpose()?,
            ..wish.solve()
        };
        Ok(Answer::new(detached(py, |observer| self.0.solve(&options, observer))?.into_parts()))
    }

    fn solve_horizon(
        &self,
        py: Python,
        wish: Wish,
        steps: i64,
        last: Option<Floats>,
    ) -> PyResult<Answer> {
        let (steps, last) =
            (steps.max(0) as usize, last.as_ref().map(Floats::as_slice).transpose()?);
        let outcome =
            detached(py, |observer| self.0.solve_horizon(steps, last, &wish.solve(), observer))?;
        Ok(Answer::new(outcome.into_parts()))
    }

    fn solve_average(&self, py: Python, wish: Wish) -> PyResult<Answer> {
        Ok(Answer::new(
            detached(py, |observer| self.0.solve_average(&wish.solve(), observer))?.into_parts(),
        ))
    }

    fn evaluate(
        &self,
        py: Python,
        wish: Wish,
        policy: AnyPolicy,
        occupancy: bool,
    ) -> PyResult<Answer> {
        let (policy, options) = (policy.of(&self.0)?, wish.evaluate(occupancy));
        Ok(Answer::new(
            detached(py, |observer| self.0.evaluate(&policy, &options, observer))?.into_parts(),
        ))
    }

    fn evaluate_batch<'py>(
        &self,
        py: Python<'py>,
        wish: Wish,
        policies: Floats,
    ) -> PyResult<(Array<'py>, Option<String>)> {
        let (policies, options) = (policies.as_slice()?, wish.evaluate(false));
        let (values, shortfall) =
            detached(py, |observer| self.0.evaluate_batch(policies, &options, observer))?
                .into_parts();
        Ok((values.into_pyarray(py), shortfall))
    }

    fn tradeoff(
        &self,
        py: Python,
        reference: &str,
        bonus: &str,
        minimize: bool,
        solves: Option<usize>,
    ) -> PyResult<Answer> {
        let options = TradeoffOptions { minimize, solves };
        let tradeoff =
            detached(py, |observer| self.0.tradeoff(reference, bonus, &options, observer))?;
        Ok(Answer::new((tradeoff, None)))
    }

    fn compare(
        &self,
        py: Python,
        reference: &str,
        candidate: &str,
        minimize: bool,
        note: Option<String>,
    ) -> PyResult<Answer> {
        let mut comparison = detached(py, |observer| {
            self.0.compare(reference, candidate, &CompareOptions { minimize }, observer)
        })?;
        comparison.notes.extend(note);
        Ok(Answer::new((comparison, None)))
    }
}
