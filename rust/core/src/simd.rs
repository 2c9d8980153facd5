//! Which instruction set the process uses, chosen once at run time.

use std::sync::LazyLock;

use fearless_simd::{Level, Simd, dispatch, f32x16};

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
#[inline]
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    dispatch!(level(), _simd => work())
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f32; LANES]) -> Floats<S> {
    fearless_simd::SimdBase::load_array_ref(simd, values)
}

/// Asks for the memory a little way past `values`. The hardware's own prefetching falls behind
/// when a loop does much arithmetic between its loads.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T]) {
    prefetch_at(values.as_ptr().wrapping_byte_add(1024));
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
