//! Vectors: which instruction set the process uses, and the arithmetic on them.

mod half_lives;
mod lanes;
mod math;
mod vector;

use std::sync::LazyLock;

use fearless_simd::{Level, dispatch, f32x16, i32x16, prelude::*};

pub(crate) use half_lives::LEAST_HIDING_FLOOR;
pub(crate) use lanes::{Float64, Lanes, Scalar, WidenedFloat32, select};
pub(crate) use vector::{Exact, Floored, Mode, UpperBound, Vector};

/// Sixteen lanes on every instruction set, so that narrow registers work in independent groups.
pub(crate) type Floats<S> = f32x16<S>;
pub(crate) const LANES: usize = 16;

type Named = (&'static str, Level);

static CHOSEN: LazyLock<Result<Named, String>> = LazyLock::new(|| {
    let wanted = std::env::var_os("DWINDLE_SIMD").unwrap_or_default();
    choose(&wanted.to_string_lossy().trim().to_lowercase())
});

/// The levels this CPU can run, narrowest first.
pub(crate) fn available() -> Vec<Named> {
    let mut levels = vec![("baseline", Level::baseline())];
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    {
        let cpu = Level::new();
        levels.extend(cpu.as_sse4_2().map(|simd| ("sse4.2", Level::Sse4_2(simd))));
        levels.extend(cpu.as_avx2().map(|simd| ("avx2", Level::Avx2(simd))));
        levels.extend(cpu.as_avx512().map(|simd| ("avx512", Level::Avx512(simd))));
    }
    #[cfg(target_arch = "aarch64")]
    levels.extend(Level::new().as_neon().map(|simd| ("neon", Level::Neon(simd))));
    levels
}

fn choose(wanted: &str) -> Result<Named, String> {
    let levels = available();
    let found = levels.iter().rfind(|(name, _)| wanted.is_empty() || *name == wanted);
    found.copied().ok_or_else(|| {
        let names: Vec<_> = levels.iter().map(|(name, _)| *name).collect();
        format!("is {wanted:?}, which this CPU lacks; unset it or use one of {}", names.join(", "))
    })
}

/// The name of the level in use, or what is wrong with `DWINDLE_SIMD`.
pub fn level_name() -> Result<&'static str, String> {
    CHOSEN.clone().map(|(name, _)| name)
}

#[inline]
pub(crate) fn level() -> Level {
    CHOSEN.as_ref().map_or(Level::baseline(), |&(_, level)| level)
}

/// Compiles a plain loop for every level and runs the chosen one. Mark `work` `#[inline(always)]`.
///
/// A loop that writes should `move` its constants in. Those that it borrows may be read again after
/// each write, which keeps the compiler from vectorising it.
#[inline]
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    dispatch!(level(), _simd => work())
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f32; LANES]) -> Floats<S> {
    fearless_simd::SimdBase::load_array_ref(simd, values)
}

/// `table[place % 8]` in each lane. `None` unless the instruction set does that in one step, as AVX2
/// and AVX-512 do. Both of those also have a fused multiply-add.
#[inline(always)]
fn permute<S: Simd>(table: [f32; 8], places: i32x16<S>) -> Option<Floats<S>> {
    #[cfg(target_arch = "x86_64")]
    {
        use fearless_simd::{f32x8, i32x8};
        use std::arch::x86_64::{__m256, __m256i, __m512, __m512i};
        use std::arch::x86_64::{_mm256_permutevar8x32_ps, _mm512_permutexvar_ps};
        fearless_simd::kernel!(
            #[inline(always)]
            fn eight(_avx2: Avx2, table: __m256, places: __m256i) -> __m256 {
                _mm256_permutevar8x32_ps(table, places)
            }
        );
        fearless_simd::kernel!(
            #[inline(always)]
            fn sixteen(_avx512: Avx512, table: __m512, places: __m512i) -> __m512 {
                _mm512_permutexvar_ps(places, table)
            }
        );
        let simd = places.token();
        if let Some(avx512) = simd.level().as_avx512() {
            let table = f32x8::load_array(avx512, table);
            let places = i32x16::load_array(avx512, *places);
            let found: f32x16<_> =
                sixteen(avx512, table.combine(table).into(), places.into()).simd_into(avx512);
            return Some(load(simd, &found));
        }
        if let Some(avx2) = simd.level().as_avx2() {
            let table = f32x8::load_array(avx2, table).into();
            let (low, high): (i32x8<_>, _) = i32x16::load_array(avx2, *places).split();
            let low: f32x8<_> = eight(avx2, table, low.into()).simd_into(avx2);
            return Some(load(simd, &low.combine(eight(avx2, table, high.into()))));
        }
    }
    let _ = (table, places);
    None
}

/// Asks for the memory a little way past `values`. The hardware's own prefetching falls behind
/// when a loop does much arithmetic between its loads.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T]) {
    prefetch_at(values.as_ptr().wrapping_byte_add(512));
}

/// Asks for both ends of an item, as it may lie across two cache lines.
#[inline(always)]
pub(crate) fn prefetch_item<T>(item: *const T) {
    prefetch_at(item);
    prefetch_at(item.wrapping_add(1).wrapping_byte_sub(1));
}

/// Asks for the cache line of an address, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch_at<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        fearless_simd::kernel!(
            #[inline(always)]
            fn fetch(_sse2: Sse2, address: *const i8) {
                _mm_prefetch::<_MM_HINT_T0>(address);
            }
        );
        if let Some(sse2) = Level::baseline().as_sse2() {
            fetch(sse2, address.cast());
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// `out[i] = convert(values[i])` as a vector loop, for `values` that come from main memory.
#[inline]
pub(crate) fn zip_streaming<V: Copy, T>(
    values: &[V],
    out: &mut [T],
    mut convert: impl FnMut(V) -> T,
) {
    prefetch_next(values);
    vectorized(
        #[inline(always)]
        move || out.iter_mut().zip(values).for_each(|(out, &value)| *out = convert(value)),
    );
}

/// Asks for the start of the block after `values`, so that its stream is already running when the
/// other columns have been read.
#[inline(always)]
pub(crate) fn prefetch_next<T>(values: &[T]) {
    for line in 0..8 {
        prefetch_at(values.as_ptr_range().end.wrapping_byte_add(64 * line));
    }
}
