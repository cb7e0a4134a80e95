//! Threads and vector instructions, used so that neither changes a bit of any result.
//!
//! Work is cut into blocks by its size alone, and the blocks' results are combined in order.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use fearless_simd::{Level, dispatch};
use rayon::ThreadPool;
use rayon::prelude::*;

/// Jobs on fewer transitions never leave the calling thread.
pub const WORTH_A_POOL: usize = 1 << 16;
/// Multiply-adds in a block: enough to hide the cost of handing it to a thread.
const BLOCK_WORK: usize = 1 << 14;

pub fn in_pool() -> bool {
    rayon::current_thread_index().is_some()
}

/// The library's own pool. Threads do not survive a fork, so a child process gets a new one.
pub fn pool() -> &'static ThreadPool {
    static POOL: Mutex<Option<(u32, &'static ThreadPool)>> = Mutex::new(None);
    let mut slot = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    match *slot {
        Some((owner, pool)) if owner == std::process::id() => pool,
        _ => {
            let pool = rayon::ThreadPoolBuilder::new().build();
            let pool = &*Box::leak(Box::new(pool.expect("the system starts threads")));
            *slot = Some((std::process::id(), pool));
            pool
        }
    }
}

/// Compiles `kernel` for each instruction set and runs the best. Mark it `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<T>(kernel: impl FnOnce() -> T) -> T {
    dispatch!(Level::new(), _simd => kernel())
}

/// A cut of `len` items into blocks of about equal work.
#[derive(Clone, Copy)]
pub struct Blocks {
    len: usize,
    /// Items in each block but the last.
    pub size: usize,
}

impl Blocks {
    /// `work` is the number of multiply-adds that all the items take together.
    pub fn new(len: usize, work: usize) -> Self {
        let size = (BLOCK_WORK as u64 * len as u64 / work.max(1) as u64).max(1);
        Self { len, size: size as usize }
    }

    pub fn ranges(self) -> impl Iterator<Item = Range<usize>> {
        let starts = (0..self.len).step_by(self.size);
        starts.map(move |start| start..(start + self.size).min(self.len))
    }

    /// Each block's range, with its part of `items`.
    pub fn split<T>(self, items: &mut [T]) -> impl Iterator<Item = (Range<usize>, &mut [T])> {
        self.ranges().zip(items[..self.len].chunks_mut(self.size))
    }
}

/// Runs `job` on every task and returns the results in order, on threads if there are enough.
pub fn map<T: Send, R: Send>(
    tasks: impl Iterator<Item = T>,
    job: impl Fn(T) -> R + Sync + Send,
) -> Vec<R> {
    let (tasks, job): (Vec<T>, &(dyn Fn(T) -> R + Sync)) = (tasks.collect(), &job);
    if tasks.len() < 4 || !in_pool() {
        return tasks.into_iter().map(job).collect();
    }
    let mut slots = Vec::from_iter(tasks.into_iter().map(|task| (Some(task), None)));
    let steps = slots.iter_mut().map(|(task, result)| move || *result = task.take().map(job));
    let mut steps = Vec::from_iter(steps);
    run(Vec::from_iter(steps.iter_mut().map(|step| step as Step)));
    drop(steps);
    slots.into_iter().filter_map(|slot| slot.1).collect()
}

type Step<'a> = &'a mut (dyn FnMut() + Send);

/// It has no type parameters, so that rayon's machinery is compiled once and not for each job.
fn run(steps: Vec<Step>) {
    steps.into_par_iter().for_each(|step| step());
}

/// Cuts consecutive parts of the given lengths off `items`.
pub fn parts<T>(
    mut items: &mut [T],
    lengths: impl Iterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lengths.map(move |length| {
        let (part, rest) = std::mem::take(&mut items).split_at_mut(length);
        items = rest;
        part
    })
}

/// The vector of `item(0)`, ..., `item(len - 1)`, which together take `work` multiply-adds.
pub fn tabulate<T: Send + Clone + Default>(
    len: usize,
    work: usize,
    item: impl Fn(usize) -> T + Sync + Send,
) -> Vec<T> {
    let mut items = vec![T::default(); len];
    map(Blocks::new(len, work).split(&mut items), |(range, part)| {
        range.zip(part).for_each(|(i, slot)| *slot = item(i));
    });
    items
}

/// Zeros that will be read before they are written. Fresh memory would then fault twice, and the
/// second fault interrupts every thread.
pub fn zeros(len: usize) -> Vec<f64> {
    tabulate(len, len, |_| 0.0)
}

/// The sum of `term(0)`, ..., `term(len - 1)`.
pub fn sum(len: usize, term: impl Fn(usize) -> f64 + Sync + Send) -> f64 {
    let blocks = Blocks::new(len, len).ranges();
    map(blocks, |range| range.map(&term).sum::<f64>()).iter().sum()
}
