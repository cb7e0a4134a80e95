//! The library against independent answers: closed forms, brute force and dense algebra.

mod canonical;
mod case;
mod check;
mod compare;
mod conservative;
mod criteria;
mod dense;
mod diagnosis;
mod distance;
mod divergence;
mod learners;
mod lift;
mod model;
mod operators;
mod polytope;
mod precision;
mod region;
mod samples;
mod sketch;
mod solve;
mod threads;
mod total;
mod tradeoff;
mod walks;
