//! The system's allocator, on huge pages.
//!
//! A compilation is short and touches most of its memory once, so that page faults take a seventh of its time.
//! Before a thread first allocates, it takes some large blocks from glibc, asks the kernel to back them with huge
//! pages, and frees them. glibc keeps them, and serves the thread from them. The blocks cost nothing until used.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

#[global_allocator]
static HEAP: Heap = Heap;

struct Heap;

/// Just under the largest size that glibc can be told to serve from a heap, and not from a mapping of its own.
const BLOCK_BYTES: usize = 31 << 20;
const BLOCKS: usize = 4;
/// A multiple of every size that a small page has.
const PAGE_BYTES: usize = 64 << 10;
const HUGE_PAGE_BYTES: usize = 2 << 20;

thread_local! {
    static PREPARED: Cell<bool> = const { Cell::new(false) };
}

#[cold]
fn prepare() {
    // SAFETY: each block is freed once, and the advice covers only its inside and changes no contents. Any of these
    // calls may fail, which leaves the heap as it would have been.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 30);
        let blocks = [(); BLOCKS].map(|()| libc::malloc(BLOCK_BYTES));
        for block in blocks.into_iter().filter(|block| !block.is_null()) {
            let start = block.map_addr(|address| address.next_multiple_of(PAGE_BYTES));
            libc::madvise(start, BLOCK_BYTES - PAGE_BYTES, libc::MADV_HUGEPAGE);
            libc::free(block);
        }
        // What lies below the first huge page is taken for good, and never touched.
        black_box(libc::malloc(blocks[0].addr().next_multiple_of(HUGE_PAGE_BYTES) - blocks[0].addr()));
    }
}

// SAFETY: every request goes to `System` as it came.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !PREPARED.replace(true) {
            prepare();
        }
        unsafe { System.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { System.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe { System.realloc(block, layout, size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
