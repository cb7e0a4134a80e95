//! *Calculus on MDPs* (Jenner, van Hoof and Gleave, 2022): shaping as a gradient.

mod canonical;
mod laplacian;
mod operators;
mod projection;
mod structure;

pub use canonical::{CanonicalForm, CanonicalOptions};
pub(crate) use operators::Weighted;
pub(crate) use projection::{Projection, Projector};
