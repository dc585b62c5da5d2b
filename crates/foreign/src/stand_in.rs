//! A stand-in for a producer's array, which must go back to it exactly as it came.

#![expect(unsafe_code, reason = "it copies Arrow's C structs")]

use std::ffi::c_void;
use std::ptr::null_mut;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};

/// C's `ArrowArray`.
#[repr(C)]
#[derive(Clone, Copy)]
struct RawArray {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *mut *const c_void,
    children: *mut *mut RawArray,
    dictionary: *mut RawArray,
    release: Option<unsafe extern "C" fn(*mut RawArray)>,
    private_data: *mut c_void,
}

/// What a stand-in points into. Dropping it releases the producer's array.
struct Owned {
    arrays: Vec<Vec<RawArray>>,
    pointers: Vec<Vec<*mut RawArray>>,
    _original: FFI_ArrowArray,
}

impl Owned {
    /// # Safety
    /// `array` must be a valid `ArrowArray`.
    unsafe fn copy(&mut self, mut array: RawArray, layout: &FFI_ArrowSchema) -> RawArray {
        if layout.format() == "n" {
            array.n_buffers = 0;
        }
        let mut children = Vec::new();
        if array.n_children > 0 && !array.children.is_null() {
            // SAFETY: a valid array has this many children.
            children =
                unsafe { std::slice::from_raw_parts(array.children, array.n_children as usize) }
                    .to_vec();
            array.children = children.as_mut_ptr();
        }
        let dictionary = layout.dictionary().map(|layout| (&mut array.dictionary, layout));
        // It never grows, so pointers into it last.
        let mut copies = Vec::<RawArray>::with_capacity(children.len() + 1);
        for (pointer, layout) in children.iter_mut().zip(layout.children()).chain(dictionary) {
            // SAFETY: a valid array's children and dictionary are null or valid.
            if let Some(copy) = unsafe { pointer.as_ref().map(|inner| self.copy(*inner, layout)) } {
                copies.push(copy);
                *pointer = copies.as_mut_ptr().wrapping_add(copies.len() - 1);
            }
        }
        self.arrays.push(copies);
        self.pointers.push(children);
        array
    }
}

unsafe extern "C" fn release(array: *mut RawArray) {
    // SAFETY: only a stand-in has this callback, and it is called once.
    unsafe {
        drop(Box::from_raw((*array).private_data.cast::<Owned>()));
        ((*array).release, (*array).private_data) = (None, null_mut());
    }
}

/// The same data, with no buffer in any array of the null type.
///
/// # Safety
/// `array` must be valid, and not released.
pub(crate) unsafe fn without_null_buffers(
    array: FFI_ArrowArray,
    layout: &FFI_ArrowSchema,
) -> FFI_ArrowArray {
    // SAFETY: both types are C's struct, and what the copy points to lives until it is released.
    unsafe {
        let root = *(&raw const array).cast::<RawArray>();
        let mut owned = Owned { arrays: Vec::new(), pointers: Vec::new(), _original: array };
        let root = owned.copy(root, layout);
        let private_data = Box::into_raw(Box::new(owned)).cast();
        std::mem::transmute(RawArray { release: Some(release), private_data, ..root })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicI64, Ordering};

    use arrow_array::ffi::from_ffi_and_data_type;
    use arrow_schema::{DataType, Field};

    use super::*;

    static BUFFERS_AT_RELEASE: AtomicI64 = AtomicI64::new(-1);

    unsafe extern "C" fn count_buffers(array: *mut RawArray) {
        // SAFETY: this is the test's own array, which has one child.
        unsafe {
            BUFFERS_AT_RELEASE.store((**(*array).children).n_buffers, Ordering::Relaxed);
            (*array).release = None;
        }
    }

    #[test]
    fn a_producer_gets_its_array_back_unchanged_once_the_data_is_dropped() {
        let mut buffers = [std::ptr::null()];
        let mut nulls = RawArray {
            length: 2,
            null_count: 0,
            offset: 0,
            n_buffers: 1,
            n_children: 0,
            buffers: buffers.as_mut_ptr(),
            children: null_mut(),
            dictionary: null_mut(),
            release: Some(count_buffers),
            private_data: null_mut(),
        };
        let (template, mut children) = (nulls, [&raw mut nulls]);
        let root = RawArray { n_children: 1, children: children.as_mut_ptr(), ..template };
        let data_type = DataType::Struct(vec![Field::new("v", DataType::Null, true)].into());
        let layout = FFI_ArrowSchema::try_from(&data_type).unwrap();
        // SAFETY: `root` is a struct of one null array, as Polars makes it, and outlives its use.
        let data = unsafe {
            let array = without_null_buffers(
                std::mem::transmute::<RawArray, FFI_ArrowArray>(root),
                &layout,
            );
            from_ffi_and_data_type(array, data_type).unwrap()
        };
        assert_eq!(data.child_data()[0].len(), 2);
        drop(data);
        assert_eq!(BUFFERS_AT_RELEASE.load(Ordering::Relaxed), 1);
    }
}
