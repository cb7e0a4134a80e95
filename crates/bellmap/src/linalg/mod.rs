//! Sparse kernels and linear solvers. Nothing here knows of labels or rewards.

mod bicgstab;
mod chain;

pub mod digraph;
mod ilu;
pub mod resolvent;
mod sparse;
pub mod stieltjes;
pub mod vector;

pub use chain::Chain;
pub use sparse::{Merged, Sparse};

/// Stands for "no such index".
pub const NONE: u32 = u32::MAX;

/// The range of item `i` in a list of offsets.
#[inline(always)]
pub fn span_of(offsets: &[u32], i: usize) -> std::ops::Range<usize> {
    offsets[i] as usize..offsets[i + 1] as usize
}

/// Turns counts, each stored one place after its item, into offsets.
pub fn accumulate(counts: &mut [u32]) {
    let mut total = 0;
    for count in counts {
        total += *count;
        *count = total;
    }
}
