//! *Calculus on MDPs* (Jenner, van Hoof and Gleave, 2022): shaping as a gradient.

mod canonical;
mod check;
mod closure;
mod curl;
mod distance;
mod laplacian;
mod least_l1;
mod operators;
mod path;
mod projection;
mod structure;
mod weighted;

pub use canonical::{CanonicalForm, CanonicalOptions, Norms};
pub use check::{Evidence, Finding, Properties, Property};
pub use curl::{Diamond, Diamonds};
pub use distance::{Distances, Metric};
pub use operators::SparseMatrix;
pub use path::{Path, Transition};
pub(crate) use projection::{Projection, Projector};
pub(crate) use weighted::Weighted;
