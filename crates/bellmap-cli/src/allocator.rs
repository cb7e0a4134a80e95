//! Huge pages for large arrays.

use std::alloc::{GlobalAlloc, Layout, System};

/// The system's allocator, which on Linux asks for huge pages under each block of 4 MB or more, as
/// NumPy does. A large table then takes far fewer page faults to fill, and is quicker to jump round.
#[derive(Clone, Copy, Debug)]
pub struct HugePages;

#[cfg(target_os = "linux")]
fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size >= 1 << 22 && !block.is_null() {
        // SAFETY: this only reads a constant of the system.
        let lead = block.addr() % unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        // Advice on only a part would split the block's mapping, which then could not grow in place.
        // SAFETY: the advice changes the contents of no page, and may be refused.
        unsafe { libc::madvise(block.wrapping_sub(lead).cast(), lead + size, libc::MADV_HUGEPAGE) };
    }
    block
}

#[cfg(not(target_os = "linux"))]
fn advised(block: *mut u8, _: usize) -> *mut u8 {
    block
}

// SAFETY: every call goes to `System` as it came, and its result comes back as it was.
#[expect(unsafe_op_in_unsafe_fn)]
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        advised(System.alloc(layout), layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        advised(System.alloc_zeroed(layout), layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        advised(System.realloc(block, layout, size), size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        System.dealloc(block, layout)
    }
}
