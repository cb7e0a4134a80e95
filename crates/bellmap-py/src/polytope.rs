//! The value polytope, its learners and its figures.

use std::path::PathBuf;

use bellmap::{Field, LearnOptions, Policy, PolytopeOptions, Region, Run, Table};
use bellmap_plot::Figure;
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods,
    ToPyArray,
};
use pyo3::prelude::*;

use crate::answer::{Answer, Convertible, Fields};
use crate::convert::{Array, Floats, fields};
use crate::model::{AnyPolicy, Model};
use crate::signals::{detached, raise};

type Matrix<'py> = Bound<'py, PyArray2<f64>>;
type Points<'py> = PyReadonlyArray2<'py, f64>;

fn matrix<'py>(py: Python<'py>, rows: &[Vec<f64>]) -> PyResult<Matrix<'py>> {
    Ok(PyArray2::from_vec2(py, rows)?)
}

fn rows(points: &Points) -> Vec<Vec<f64>> {
    points.as_array().rows().into_iter().map(|row| row.to_vec()).collect()
}

/// Each policy's probabilities, by state and action.
fn stacked<'py>(
    py: Python<'py>,
    model: &bellmap::Model,
    policies: impl Iterator<Item = Policy>,
) -> PyResult<Bound<'py, PyAny>> {
    let flat: Vec<f64> = policies.flat_map(|policy| policy.probabilities()).collect();
    let (states, actions) = (model.states().len(), model.actions().len());
    let count = flat.len() / (states * actions);
    Ok(flat.into_pyarray(py).reshape([count, states, actions])?.into_any())
}

impl Convertible for Region {
    fn table(&self) -> Table {
        self.to_table()
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        let piece = |piece: &bellmap::Piece| {
            let sides =
                piece.sides.iter().map(|side| (side.state, side.actions.clone(), side.is_upper));
            Ok((matrix(py, &piece.vertices)?, sides.collect::<Vec<_>>(), piece.area))
        };
        fields!(py, {
            "area": self.area(),
            "volume": self.volume(),
            "pieces": self.pieces.iter().map(piece).collect::<PyResult<Vec<_>>>()?,
        })
    }
}

impl Convertible for Run {
    fn table(&self) -> Table {
        self.to_table()
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        fields!(py, { "method": self.method.name(), "title": self.method.title(), "path": matrix(py, &self.path)?, })
    }
}

/// The logits, the number of steps, their size, and the seed.
#[derive(FromPyObject)]
struct Learning(Option<Vec<f64>>, Option<usize>, Option<f64>, u64);

impl Learning {
    fn options(&self) -> LearnOptions<'_> {
        LearnOptions { logits: self.0.as_deref(), steps: self.1, step_size: self.2, seed: self.3 }
    }
}

#[pyclass(frozen, module = "bellmap._core")]
pub struct Polytope(bellmap::Polytope);

#[pymethods]
impl Polytope {
    #[new]
    fn new(
        py: Python,
        model: &Model,
        reward: Option<&str>,
        free: Vec<String>,
        policy: Option<AnyPolicy>,
    ) -> PyResult<Self> {
        let policy = policy.map(|policy| policy.of(&model.0)).transpose()?;
        let free: Vec<&str> = free.iter().map(String::as_str).collect();
        let options = PolytopeOptions { reward, free: &free, policy: policy.as_ref() };
        detached(py, |observer| model.0.polytope(&options, observer)).map(Self)
    }

    fn free(&self) -> &[usize] {
        self.0.free()
    }

    fn best<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        Ok(detached(py, |observer| self.0.best(observer))?.to_pyarray(py))
    }

    fn region(&self, py: Python) -> PyResult<Answer> {
        Ok(Answer::new((detached(py, |observer| self.0.region(observer))?, None)))
    }

    fn contains<'py>(
        &self,
        py: Python<'py>,
        values: Points,
        tol: Option<f64>,
    ) -> PyResult<Bound<'py, PyArray1<bool>>> {
        let (flat, width) = (values.as_slice()?, values.shape()[1]);
        Ok(detached(py, |observer| self.0.contains(flat, width, tol, observer))?.to_pyarray(py))
    }

    fn policy_for<'py>(
        &self,
        py: Python<'py>,
        values: Floats,
        tol: Option<f64>,
    ) -> PyResult<Array<'py>> {
        let values = values.as_slice()?;
        Ok(detached(py, |_| self.0.policy_for(values, tol))?.probabilities().to_pyarray(py))
    }

    fn faces_at(
        &self,
        py: Python,
        values: Floats,
        tol: Option<f64>,
    ) -> PyResult<Vec<(usize, usize)>> {
        let values = values.as_slice()?;
        detached(py, |_| self.0.faces_at(values, tol))
    }

    fn segment(&self, py: Python, policy: AnyPolicy, state: &str) -> PyResult<Segment> {
        let policy = policy.of(self.0.model())?;
        detached(py, |observer| self.0.segment(&policy, state, observer)).map(Segment)
    }

    fn curve<'py>(
        &self,
        py: Python<'py>,
        first: AnyPolicy,
        second: AnyPolicy,
        points: usize,
    ) -> PyResult<Matrix<'py>> {
        let ends = [first.of(self.0.model())?, second.of(self.0.model())?];
        matrix(py, &detached(py, |observer| self.0.curve(ends.each_ref(), points, observer))?)
    }

    fn decompose<'py>(&self, py: Python<'py>, values: Floats, tol: Option<f64>) -> Fields<'py> {
        let values = values.as_slice()?;
        let parts = detached(py, |observer| self.0.decompose(values, tol, observer))?;
        fields!(py, {
            "weights": parts.weights.to_pyarray(py),
            "policies": stacked(py, self.0.model(), parts.policies.into_iter())?,
            "values": matrix(py, &parts.values)?,
        })
    }

    fn staircase<'py>(
        &self,
        py: Python<'py>,
        first: Floats,
        second: Floats,
        tol: Option<f64>,
    ) -> Fields<'py> {
        let ends = [first.as_slice()?, second.as_slice()?];
        let path = detached(py, |observer| self.0.staircase(ends, tol, observer))?;
        fields!(py, {
            "states": path.states,
            "policies": stacked(py, self.0.model(), path.policies.into_iter())?,
            "values": matrix(py, &path.values)?,
        })
    }

    fn sample<'py>(&self, py: Python<'py>, count: usize, seed: u64) -> PyResult<Matrix<'py>> {
        matrix(py, &detached(py, |observer| self.0.sample(count, seed, observer))?)
    }

    fn deterministic_values<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py>> {
        matrix(py, &detached(py, |observer| self.0.deterministic_values(observer))?)
    }

    fn learn(&self, py: Python, method: &str, learning: Learning) -> PyResult<Answer> {
        let run =
            detached(py, |observer| self.0.learn(method.parse()?, &learning.options(), observer))?;
        Ok(Answer::new((run, None)))
    }

    fn policies_of<'py>(&self, py: Python<'py>, run: &Answer) -> PyResult<Bound<'py, PyAny>> {
        stacked(py, self.0.model(), run.get::<Run>()?.policies())
    }

    fn field<'py>(
        &self,
        py: Python<'py>,
        method: &str,
        side: usize,
        learning: Learning,
    ) -> PyResult<(Matrix<'py>, Matrix<'py>)> {
        let field = detached(py, |observer| {
            self.0.field(method.parse()?, side, &learning.options(), observer)
        })?;
        Ok((matrix(py, &field.from)?, matrix(py, &field.to)?))
    }

    fn save_page(
        &self,
        py: Python,
        path: PathBuf,
        method: &str,
        learning: Learning,
    ) -> PyResult<()> {
        detached(py, |observer| {
            let page = bellmap_plot::page(
                &self.0.region(observer)?,
                method.parse()?,
                &learning.options(),
                observer,
            )?;
            bellmap_io::save_bytes(page.as_bytes(), &path)
        })
    }
}

#[pyclass(frozen, module = "bellmap._core")]
pub struct Segment(bellmap::Segment);

#[pymethods]
impl Segment {
    fn actions(&self) -> [usize; 2] {
        self.0.actions
    }

    fn ends<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py>> {
        matrix(py, &self.0.ends)
    }

    fn rho(&self, mu: Vec<f64>) -> Vec<f64> {
        mu.into_iter().map(|mu| self.0.rho(mu)).collect()
    }
}

#[pyclass(frozen, module = "bellmap._core")]
pub struct Plot(bellmap_plot::Plot);

#[pymethods]
impl Plot {
    #[new]
    fn new(region: &Answer, title: &str, vertices: bool) -> PyResult<Self> {
        let region = region.get::<Region>()?;
        let plot = if vertices {
            bellmap_plot::Plot::with_vertices(region).map_err(raise)?
        } else {
            bellmap_plot::Plot::new(region)
        };
        Ok(Self(plot.titled(title)))
    }

    fn path(&self, values: Points, label: &str) -> PyResult<Self> {
        self.0.clone().path(&rows(&values), label).map(Self).map_err(raise)
    }

    fn points(&self, values: Points, label: &str) -> PyResult<Self> {
        self.0.clone().points(&rows(&values), label).map(Self).map_err(raise)
    }

    fn curve(&self, values: Points, label: &str) -> PyResult<Self> {
        self.0.clone().curve(&rows(&values), label).map(Self).map_err(raise)
    }

    fn field(&self, before: Points, after: Points) -> PyResult<Self> {
        self.0
            .clone()
            .field(&Field { from: rows(&before), to: rows(&after) })
            .map(Self)
            .map_err(raise)
    }

    fn svg(&self) -> String {
        Figure::from(self.0.clone()).svg()
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        detached(py, |_| Figure::from(self.0.clone()).save(&path))
    }
}
