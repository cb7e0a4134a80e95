//! A comparison's causes, report and repair.

use std::path::PathBuf;

use bellmap::Comparison;
use bellmap_plot::{Grid, Report};
use numpy::ToPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::answer::Answer;
use crate::convert::{fields, json};
use crate::model::Model;
use crate::signals::{detached, raise};

#[pyclass(frozen, module = "bellmap._core")]
pub struct Diagnosis(bellmap::Diagnosis);

impl Diagnosis {
    fn draw(&self, py: Python, grid: Option<[i64; 2]>) -> PyResult<Report> {
        let grid = grid.map(|[rows, columns]| Grid {
            rows: rows.max(0) as usize,
            columns: columns.max(0) as usize,
        });
        detached(py, |observer| Report::new(&self.0, grid, observer))
    }
}

#[pymethods]
impl Diagnosis {
    #[new]
    fn new(py: Python, comparison: &Answer) -> PyResult<Self> {
        let comparison = comparison.get::<Comparison>()?;
        detached(py, |observer| comparison.diagnose(observer)).map(Self)
    }

    fn text(&self) -> String {
        self.0.to_string()
    }

    fn json(&self) -> PyResult<String> {
        json(&self.0)
    }

    fn explanation(&self) -> PyResult<String> {
        json(&self.0.explanation())
    }

    fn report(&self, py: Python, grid: Option<[i64; 2]>) -> PyResult<String> {
        Ok(self.draw(py, grid)?.fragment())
    }

    fn save_report(&self, py: Python, path: PathBuf, grid: Option<[i64; 2]>) -> PyResult<()> {
        self.draw(py, grid)?.save(&path).map_err(raise)
    }

    #[staticmethod]
    fn repair<'py>(py: Python<'py>, comparison: &Answer) -> PyResult<(Model, Bound<'py, PyDict>)> {
        let comparison = comparison.get::<Comparison>()?;
        let repair = detached(py, |observer| comparison.repair(observer))?;
        let fields = fields!(py, {
            "name": &repair.name,
            "reward": repair.model.reward_on_rows(Some(&repair.name)).map_err(raise)?.to_pyarray(py),
            "scale": repair.parts.scale,
            "potential": repair.parts.potential.to_pyarray(py),
            "verdict": repair.verdict.name(),
        })?;
        Ok((Model(repair.model), fields))
    }
}
