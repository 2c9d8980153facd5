//! Whole columns converted and checked on all threads, for callers that keep them.
//!
//! Another thread may be writing to the caller's array, so it is the copy that is checked last.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd::{dispatch, prelude::*, u64x8};

use super::{driver, threads};
use crate::error::{Error, Result};
use crate::input::time::{Instants, NO_TIME, ages};
use crate::input::{BLOCK, Buffer, Column, Input, Rows};
use crate::memory;
use crate::simd::{self, zip_streaming};

/// A checked copy of a column of numbers. `convert` sees NaN for a missing one.
pub fn copy_numbers<T: Send + Copy + Default>(
    input: Input,
    column: &Column,
    len: usize,
    convert: impl Fn(f64) -> T + Sync,
) -> Result<Vec<T>> {
    let mut values = memory::zeroed(len)?;
    let filled =
        driver::fill(&mut values, BLOCK, |(exact, narrow): &mut (Buffer<f64>, _), run, out| {
            let exact = exact.take(out.len());
            column.copy(&Rows::Run(run.clone()), input.rule.takes_booleans(), exact);
            let checked =
                input.block(&Column::F64(exact), &Rows::Run(0..out.len()), narrow).map(drop);
            checked.map_err(|_| changed(input.name, run.start))?;
            zip_streaming(exact, out, &convert);
            Ok(())
        });
    filled.or_else(|error| input.check_column(column, len).and(Err(error)))?;
    Ok(values)
}

/// A checked copy of a column of instants, in microseconds.
pub fn copy_instants(instants: &Instants, len: usize) -> Result<Vec<i64>> {
    let mut values = memory::zeroed(len)?;
    let field = instants.field;
    let filled = driver::fill(&mut values, BLOCK, |buffers, run, out| {
        out.copy_from_slice(instants.block(&Rows::Run(run.clone()), buffers)?.0);
        let valid = out.iter().all(|&at| field.kept(at) == Some(at));
        if valid { Ok(()) } else { Err(changed(field.name(), run.start)) }
    });
    filled.or_else(|error| instants.check_column(len).and(Err(error)))?;
    Ok(values)
}

#[cold]
fn changed(name: &'static str, row: usize) -> Error {
    Error::input(name, Some(row), "or soon after was changed during this call; give a copy of it")
}

/// Fills `out` with each row's age in days. A missing instant is an error.
pub fn fill_ages(instants: &Instants, now: i64, out: &mut [f32]) -> Result<()> {
    let len = out.len();
    let field = instants.field;
    let filled = driver::fill(out, BLOCK, |buffers, run, out| {
        let (micros, any_missing) = instants.block(&Rows::Run(run), buffers)?;
        ages(now, micros, out);
        if any_missing { Err(field.missing(None)) } else { Ok(()) }
    });
    // Blocks are not visited in order, so a failure starts a search for the first.
    filled.or_else(|error| {
        for row in 0..len {
            if instants.get(row)? == NO_TIME {
                return Err(field.missing(Some(row)));
            }
        }
        Err(error)
    })
}

/// Booleans held as pointers, as bits for their values and bits for their validity. `None` if any
/// address is not one of these three.
pub fn flags_by_address(
    addresses: &[usize],
    yes: usize,
    no: usize,
    null: usize,
) -> Option<[Vec<u8>; 2]> {
    let mut bits = [(); 2].map(|()| vec![0; addresses.len().div_ceil(32) * 4]);
    let [values, validity] =
        bits.each_mut().map(|bits| bits.as_chunks_mut::<4>().0.chunks_mut(4 * BLOCK));
    let all_known = AtomicBool::new(true);
    threads::for_each(
        addresses.len(),
        addresses.chunks(128 * BLOCK).zip(values.zip(validity)),
        |(addresses, (values, validity))| {
            dispatch!(simd::level(), simd => {
                for (addresses, (values, validity)) in addresses.chunks(32).zip(values.iter_mut().zip(validity)) {
                    let mut padded = [no as u64; 32];
                    let words = match bytemuck::try_cast_slice(addresses) {
                        Ok(words) if addresses.len() == 32 => words,
                        _ => {
                            padded.iter_mut().zip(addresses).for_each(|(word, &at)| *word = at as u64);
                            &padded[..]
                        }
                    };
                    let [mut is_yes, mut is_no, mut is_null] = [0u32; 3];
                    for (eight, shift) in words.as_chunks().0.iter().zip([0, 8, 16, 24]) {
                        simd::prefetch(eight);
                        let eight = u64x8::load_array_ref(simd, eight);
                        is_yes |= (eight.simd_eq(yes as u64).to_bitmask() as u32) << shift;
                        is_no |= (eight.simd_eq(no as u64).to_bitmask() as u32) << shift;
                        is_null |= (eight.simd_eq(null as u64).to_bitmask() as u32) << shift;
                    }
                    (*values, *validity) = (is_yes.to_le_bytes(), (is_yes | is_no).to_le_bytes());
                    if is_yes | is_no | is_null != u32::MAX {
                        return all_known.store(false, Relaxed);
                    }
                }
            });
        },
    );
    all_known.into_inner().then_some(bits)
}
