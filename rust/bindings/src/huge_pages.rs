//! Asks Linux for huge pages behind large allocations, as NumPy does for its arrays.
//!
//! The index reads its columns at random. On small pages, most of that time goes to page walks.

#![expect(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static SMALLEST_ADVISED_BYTES: AtomicUsize = AtomicUsize::new(4 << 20);

pub fn turn_off() {
    SMALLEST_ADVISED_BYTES.store(usize::MAX, Relaxed);
}

struct HugePages;

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

/// Asks for huge pages behind a block if it is large enough, and returns the block.
#[inline]
fn advise_huge_pages(block: *mut u8, size: usize) -> *mut u8 {
    if size >= SMALLEST_ADVISED_BYTES.load(Relaxed) && !block.is_null() {
        // SAFETY: this advice changes neither the contents nor the validity of any memory, and the
        // range covers only pages that the block lies in. If it is refused, nothing is lost.
        unsafe {
            let offset_in_page = block.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(
                block.wrapping_sub(offset_in_page).cast(),
                size + offset_in_page,
                libc::MADV_HUGEPAGE,
            );
        }
    }
    block
}

// SAFETY: every call goes to the system allocator with the caller's own arguments, under the same
// contract, and its result is returned unchanged.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        advise_huge_pages(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        advise_huge_pages(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        advise_huge_pages(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
