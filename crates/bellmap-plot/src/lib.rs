//! Draws value polytopes and learners' paths, as SVG, as PNG, or as a page that plays them,
//! and writes the [`Report`] of a comparison.
//!
//! ```
//! use bellmap::{Method, Silent};
//! use bellmap_plot::{Figure, Plot};
//!
//! let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/two-states.csv");
//! let model = bellmap_io::load(path.as_ref(), Some(0.9), &Default::default(), &Silent)?;
//! let polytope = model.polytope(&Default::default(), &Silent)?;
//! let run = polytope.learn(Method::NaturalGradient, &Default::default(), &Silent)?;
//! let plot = Plot::new(&polytope.region(&Silent)?).path(&run.path, run.method.title())?;
//! assert!(Figure::from(plot).svg().contains("Natural policy gradient"));
//! # Ok::<(), bellmap::Error>(())
//! ```

mod canvas;
mod figure;
mod gallery;
mod legend;
mod page;
mod plot;
mod region;
mod report;
mod view;

pub use figure::{Figure, Format};
pub use gallery::gallery;
pub use page::page;
pub use plot::Plot;
pub use report::{Grid, Report};
