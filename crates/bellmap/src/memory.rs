//! Large vectors, without a page fault for every four kilobytes.

/// A vector of zeros. It takes no memory until it is written.
pub fn zeros<T: Clone + Default>(len: usize) -> Vec<T> {
    let items = vec![T::default(); len];
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let range = items.as_ptr_range();
        let (start, end) = (range.start.addr().next_multiple_of(HUGE_PAGE), range.end.addr());
        if start + HUGE_PAGE <= end {
            let address = range.start.with_addr(start).cast_mut().cast();
            // SAFETY: the range is within the vector, and this advice never changes what it holds.
            unsafe {
                libc::madvise(address, (end - start) & !(HUGE_PAGE - 1), libc::MADV_HUGEPAGE)
            };
        }
    }
    items
}
