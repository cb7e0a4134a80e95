//! The library against independent answers: closed forms, brute force and dense algebra.

mod canonical;
mod compare;
mod criteria;
mod dense;
mod model;
mod precision;
mod sketch;
mod solve;
mod threads;
mod total;
