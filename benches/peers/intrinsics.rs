//! The ceiling for the kernels: plain AVX2 and AVX-512 loops for the default configs alone.
//!
//! They keep dwindle's range checks, as one running maximum, and its true division. They have one
//! curve, no grace, one half-life, fixed column types, no guard against subnormals and no tail.

#![cfg(target_arch = "x86_64")]
#![allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

use std::arch::x86_64::*;

const EXP2: [f32; 6] =
    [1.0, 0.693_151_7, 0.240_159_27, 0.055_818_677, 0.008_990_995, 0.001_879_318_6];
const LOG2: [f32; 5] = [2.885_39, 0.961_785_2, 0.577_645_6, 0.400_889_93, 0.416_506_77];
const BASES: [f32; 16] = [0.8, 0.7, 0.6, 0.5, 0.1, 0., 0., 0., 0., 0., 0., 0., 0., 0., 0., 0.];

// Each function reads and writes `len` rows, a multiple of 16, through its pointers. That is sound
// because `with_intrinsics.py` passes live arrays of that length, on a CPU with these features.
macro_rules! loops {
    ($importance:ident $confidence:ident $features:literal $lanes:literal $floats:ty;
     $splat:ident $load:ident $store:ident $add:ident $sub:ident $mul:ident $div:ident $fma:ident
     $min:ident $max:ident $to_int:ident $to_float:ident $bits:ident $from_bits:ident
     $splat_int:ident $load_int:ident $and:ident $or:ident $add_int:ident $max_bits:ident
     $shift_left:ident $shift_right:ident; $ceil:expr, $bytes:expr, $look_up:expr) => {
        const _: () = {
            #[inline]
            #[target_feature(enable = $features)]
            unsafe fn decay(age: $floats) -> $floats {
                let x = $min($div($max(age, $splat(0.0)), $splat(90.0)), $splat(127.0));
                let whole = $ceil(x);
                let fraction = $sub(whole, x);
                let next = |sum, c: &f32| $fma(sum, fraction, $splat(*c));
                let series = EXP2[..5].iter().rfold($splat(EXP2[5]), next);
                $mul(series, $from_bits($shift_left::<23>($to_int($sub($splat(127.0), whole)))))
            }

            #[unsafe(no_mangle)]
            #[target_feature(enable = $features)]
            pub unsafe extern "C" fn $importance(
                base: *const f32, age: *const f32, boost: *const f32, out: *mut f32, len: usize,
            ) -> bool {
                let mut furthest = $splat_int(0);
                for row in (0..len).step_by($lanes) {
                    let [base, age, boost] = [base, age, boost].map(|at| $load(at.add(row)));
                    let size = $and($bits(age), $splat_int(i32::MAX));
                    furthest = $max_bits($max_bits(furthest, size), $max_bits($bits(base), $bits(boost)));
                    let value = $fma(base, decay(age), $min(boost, $splat(0.3)));
                    $store(out.add(row), $min($max(value, $splat(0.05)), $splat(1.0)));
                }
                let furthest: [u32; $lanes] = std::mem::transmute(furthest);
                furthest.iter().all(|&bits| bits <= f32::MAX.to_bits())
            }

            #[unsafe(no_mangle)]
            #[target_feature(enable = $features)]
            pub unsafe extern "C" fn $confidence(
                source: *const u8, confirmations: *const i32, contributors: *const i32,
                age: *const f32, has_ref: *const u8, out: *mut f32, len: usize,
            ) -> bool {
                let mut furthest = $splat_int(0);
                let limit = f32::MAX.to_bits() as i32;
                for row in (0..len).step_by($lanes) {
                    let source = $bytes(source.add(row));
                    let has_ref = $bytes(has_ref.add(row));
                    let [count, authors] = [confirmations, contributors].map(|at| $load_int(at.add(row).cast()));
                    let age = $load(age.add(row));
                    let codes = $max_bits($add_int(source, $splat_int(limit - 4)), $add_int(has_ref, $splat_int(limit - 1)));
                    let numbers = $max_bits($or(count, authors), $and($bits(age), $splat_int(i32::MAX)));
                    furthest = $max_bits(furthest, $max_bits(codes, numbers));

                    let bits = $bits($add($to_float(count), $splat(2.0)));
                    let whole = $to_float($add_int($shift_right::<23>(bits), $splat_int(-127)));
                    let m = $from_bits($or($and(bits, $splat_int((1 << 23) - 1)), $splat_int(127 << 23)));
                    let s = $div($sub(m, $splat(1.0)), $add(m, $splat(1.0)));
                    let square = $mul(s, s);
                    let next = |sum, c: &f32| $fma(sum, square, $splat(*c));
                    let confirmed = $fma(s, LOG2[..4].iter().rfold($splat(LOG2[4]), next), whole);

                    let share = $mul($min($max($to_float(authors), $splat(1.0)), $splat(3.0)), $splat(1.0 / 3.0));
                    let boost = $fma($to_float(has_ref), $splat(0.5), $splat(1.0));
                    let weight = $mul($mul($look_up(source), boost), $mul(confirmed, share));
                    $store(out.add(row), $min($mul(weight, decay(age)), $splat(1.0)));
                }
                let furthest: [u32; $lanes] = std::mem::transmute(furthest);
                furthest.iter().all(|&bits| bits <= limit as u32)
            }
        };
    };
}

loops!(importance_avx2 confidence_avx2 "avx2,fma" 8 __m256;
    _mm256_set1_ps _mm256_loadu_ps _mm256_storeu_ps _mm256_add_ps _mm256_sub_ps _mm256_mul_ps
    _mm256_div_ps _mm256_fmadd_ps _mm256_min_ps _mm256_max_ps _mm256_cvttps_epi32 _mm256_cvtepi32_ps
    _mm256_castps_si256 _mm256_castsi256_ps _mm256_set1_epi32 _mm256_loadu_si256 _mm256_and_si256
    _mm256_or_si256 _mm256_add_epi32 _mm256_max_epu32 _mm256_slli_epi32 _mm256_srli_epi32;
    _mm256_ceil_ps,
    |at: *const u8| _mm256_cvtepu8_epi32(_mm_loadl_epi64(at.cast())),
    |places| _mm256_permutevar8x32_ps(_mm256_loadu_ps(BASES.as_ptr()), places));

loops!(importance_avx512 confidence_avx512 "avx512f" 16 __m512;
    _mm512_set1_ps _mm512_loadu_ps _mm512_storeu_ps _mm512_add_ps _mm512_sub_ps _mm512_mul_ps
    _mm512_div_ps _mm512_fmadd_ps _mm512_min_ps _mm512_max_ps _mm512_cvttps_epi32 _mm512_cvtepi32_ps
    _mm512_castps_si512 _mm512_castsi512_ps _mm512_set1_epi32 _mm512_loadu_si512 _mm512_and_si512
    _mm512_or_si512 _mm512_add_epi32 _mm512_max_epu32 _mm512_slli_epi32 _mm512_srli_epi32;
    _mm512_roundscale_ps::<{ _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC }>,
    |at: *const u8| _mm512_cvtepu8_epi32(_mm_loadu_si128(at.cast())),
    |places| _mm512_permutexvar_ps(places, _mm512_loadu_ps(BASES.as_ptr())));
