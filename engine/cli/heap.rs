//! The system's allocator, on huge pages.
//!
//! A compilation is short and touches most of its memory once, so that page faults take a seventh of its time.
//! Before a thread first allocates, it takes some large blocks from glibc, asks the kernel to back them with huge
//! pages, and frees them. glibc keeps them, and serves the thread from them. The blocks cost nothing until used.
//! A very large function outgrows them, so each allocation that spans a huge page asks for itself.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

#[global_allocator]
static HEAP: Heap = Heap;

struct Heap;

/// Just under the largest size that glibc can be told to serve from a heap, and not from a mapping of its own.
const BLOCK_BYTES: usize = 31 << 20;
const BLOCKS: usize = 4;
const HUGE_PAGE_BYTES: usize = 2 << 20;

thread_local! {
    static PREPARED: Cell<bool> = const { Cell::new(false) };
}

#[cold]
fn prepare() {
    // SAFETY: each block is freed once. Any of these calls may fail, which leaves the heap as it would have been.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 30);
        let blocks = [(); BLOCKS].map(|()| libc::malloc(BLOCK_BYTES));
        for block in blocks.into_iter().filter(|block| !block.is_null()) {
            libc::free(advised(block.cast(), BLOCK_BYTES).cast());
        }
        // What lies below the first huge page is taken for good, and never touched.
        black_box(libc::malloc(blocks[0].addr().next_multiple_of(HUGE_PAGE_BYTES) - blocks[0].addr()));
    }
}

/// Asks for huge pages under a large block, and gives the block back.
#[inline]
fn advised(block: *mut u8, bytes: usize) -> *mut u8 {
    if bytes >= HUGE_PAGE_BYTES && !block.is_null() {
        // SAFETY: neither call touches memory, and this advice changes no contents.
        unsafe {
            // From the start of its first page, so that a mapping of its own stays in one piece and can still move.
            let ahead = block.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(block.wrapping_sub(ahead).cast(), ahead + bytes, libc::MADV_HUGEPAGE);
        }
    }
    block
}

// SAFETY: every request goes to `System` as it came.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !PREPARED.replace(true) {
            prepare();
        }
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        advised(unsafe { System.realloc(block, layout, size) }, size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
