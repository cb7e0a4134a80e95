//! Rollouts with continuous observations, in parts that Python or Dask hands over.

use bellmap::{
    Column, Error, Observer, RewardFunctions, Rollouts, SampleComparison, SampledDistances,
    SampledOptions, Steps, Table,
};
use numpy::{
    IntoPyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
    ToPyArray,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::answer::{Answer, Convertible, Fields};
use crate::convert::{Array, Cells, Floats, Object, fields};
use crate::signals::{Callbacks, detached, raise};

type Flags<'py> = Option<PyReadonlyArray1<'py, bool>>;

/// Observations, next observations, both rewards, terminal, truncated, episode, and the first row.
#[derive(FromPyObject)]
pub struct Part<'py>(
    PyReadonlyArray2<'py, f64>,
    PyReadonlyArray2<'py, f64>,
    Floats<'py>,
    Floats<'py>,
    Flags<'py>,
    Flags<'py>,
    Option<Cells<'py>>,
    u64,
);

impl Part<'_> {
    fn with_steps<T: Send>(
        &self,
        py: Python,
        job: impl FnOnce(Steps, &dyn Observer) -> bellmap::Result<T> + Send,
    ) -> PyResult<T> {
        let episode = self.6.as_ref().map(Cells::column).transpose()?;
        let [terminal, truncated] = [&self.4, &self.5]
            .map(|flags| flags.as_ref().map(|flags| flags.as_slice()).transpose());
        let steps = Steps {
            width: self.0.shape()[1],
            observations: self.0.as_slice()?,
            next_observations: self.1.as_slice()?,
            reference: self.2.as_slice()?,
            candidate: self.3.as_slice()?,
            terminal: terminal?,
            truncated: truncated?,
            episode: episode.as_ref(),
            first_row: self.7,
        };
        detached(py, |observer| job(steps, observer))
    }
}

/// A class that wraps a value, and that pickle can carry to another process.
macro_rules! portable {
    ($name:ident { $($method:item)* }) => {
        #[pyclass(module = "bellmap._core")]
        pub struct $name(bellmap::$name);

        #[pymethods]
        impl $name {
            #[new]
            fn new(bytes: &[u8]) -> PyResult<Self> {
                postcard::from_bytes(bytes).map(Self).map_err(|cause| PyValueError::new_err(cause.to_string()))
            }

            fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
                let bytes = postcard::to_stdvec(&self.0).map_err(|cause| PyValueError::new_err(cause.to_string()))?;
                Ok((PyBytes::new(py, &bytes),))
            }

            $($method)*
        }
    };
}

portable! { Pass {
    fn summarise(&self, py: Python, part: Part) -> PyResult<Summary> {
        part.with_steps(py, |steps, observer| self.0.summarise(steps, observer)).map(Summary)
    }
}}

portable! { Summary {
    fn merge(&self, py: Python, later: &Self) -> PyResult<Self> {
        detached(py, |_| self.0.clone().merge(later.0.clone())).map(Self)
    }
}}

portable! { Potential {
    fn width(&self) -> usize {
        self.0.width()
    }
    fn values<'py>(&self, py: Python<'py>, observations: Floats) -> PyResult<Array<'py>> {
        let observations = observations.as_slice()?;
        Ok(detached(py, |observer| self.0.values(observations, observer))?.into_pyarray(py))
    }
    fn unshape<'py>(&self, py: Python<'py>, part: Part) -> PyResult<Array<'py>> {
        Ok(part
            .with_steps(py, |steps, observer| self.0.unshape(&steps, observer))?
            .into_pyarray(py))
    }
}}

/// A Python function from a pass to its summary.
struct Reducer<'a>(&'a Py<PyAny>, &'a Callbacks);

impl Rollouts for Reducer<'_> {
    fn reduce(
        &mut self,
        pass: &bellmap::Pass,
        _: &dyn Observer,
    ) -> bellmap::Result<bellmap::Summary> {
        self.1.call(|py| {
            Ok(self.0.bind(py).call1((Pass(pass.clone()),))?.cast::<Summary>()?.borrow().0.clone())
        })
    }
}

impl Convertible for SampleComparison {
    fn table(&self) -> Table {
        self.to_table()
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        fields!(py, {
            "verdict": self.verdict.name(),
            "reason": &self.reason,
            "distance": self.distance,
            "interval": <(f64, f64)>::from(self.interval),
            "resolution": self.resolution,
            "scale": self.scale,
            "_potential": Potential(self.potential.clone()),
        })
    }
}

#[pyfunction]
pub fn compare_samples(
    py: Python,
    reduce: Py<PyAny>,
    gamma: Option<f64>,
    resolution: f64,
) -> PyResult<Answer> {
    let comparison = Callbacks::run(py, |callbacks, observer| {
        bellmap::compare_samples(
            &mut Reducer(&reduce, callbacks),
            bellmap::discount(gamma)?,
            Some(resolution),
            observer,
        )
    })?;
    Ok(Answer::new((comparison, None)))
}

#[pyfunction]
pub fn canonicalize_samples(
    py: Python,
    reduce: Py<PyAny>,
    gamma: Option<f64>,
) -> PyResult<Potential> {
    Callbacks::run(py, |callbacks, observer| {
        bellmap::canonicalize_samples(
            &mut Reducer(&reduce, callbacks),
            bellmap::discount(gamma)?,
            observer,
        )
    })
    .map(Potential)
}

#[pyfunction]
pub fn check_lengths(lengths: Vec<(String, usize)>) -> PyResult<()> {
    bellmap::check_lengths(&Vec::from_iter(lengths.iter().map(|(name, len)| (name.as_str(), *len))))
        .map_err(raise)
}

#[pyfunction]
pub fn discount(gamma: Option<f64>) -> PyResult<f64> {
    bellmap::discount(gamma).map_err(raise)
}

/// A Python object with the three methods of the trait.
struct Functions<'a>(&'a Py<PyAny>, &'a Callbacks);

impl RewardFunctions for Functions<'_> {
    type States = Py<PyAny>;

    fn states(&mut self, rows: &[usize], next: bool) -> Result<Py<PyAny>, Error> {
        self.1.call(|py| self.0.call_method1(py, "states", (rows.to_pyarray(py), next)))
    }

    fn step(&mut self, states: &Py<PyAny>, actions: &[usize]) -> Result<Py<PyAny>, Error> {
        self.1.call(|py| self.0.call_method1(py, "step", (states, actions.to_pyarray(py))))
    }

    fn rewards(
        &mut self,
        states: &Py<PyAny>,
        actions: &[usize],
        next: &Py<PyAny>,
    ) -> Result<Vec<Vec<f64>>, Error> {
        self.1.call(|py| {
            let all: Object =
                self.0.bind(py).call_method1("rewards", (states, actions.to_pyarray(py), next))?;
            all.extract::<Vec<Floats>>()?.iter().map(|values| Ok(values.to_vec()?)).collect()
        })
    }
}

impl Convertible for SampledDistances {
    fn table(&self) -> Table {
        self.to_table()
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        let array = py.import("numpy")?.getattr("array")?;
        fields!(py, { "rewards": &self.names, "matrix": array.call1((&self.matrix,))?, "intervals": array.call1((&self.intervals,))?, })
    }
}

/// `sizes` are the log's rows, the most to score, and the draws for each mean.
#[pyfunction]
pub fn sampled_distances(
    functions: Object,
    names: Vec<String>,
    metric: &str,
    gamma: Option<f64>,
    episode: Option<Cells>,
    sizes: [usize; 3],
    seed: u64,
) -> PyResult<Answer> {
    let (py, functions, [rows, samples, draws]) = (functions.py(), functions.unbind(), sizes);
    let episode: Option<Column> = episode.as_ref().map(Cells::column).transpose()?;
    let distances = Callbacks::run(py, |callbacks, _| {
        let options = SampledOptions {
            metric: metric.parse()?,
            gamma: bellmap::discount(gamma)?,
            rows,
            episode: episode.as_ref(),
            samples,
            draws,
            seed,
        };
        bellmap::sampled_distances(&mut Functions(&functions, callbacks), &names, &options)
    })?;
    Ok(Answer::new((distances, None)))
}
