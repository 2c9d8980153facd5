//! Products of 4-bit codes with a query of 8-bit codes: the kernels of a recall by vector.
//!
//! A row's codes are packed two to a byte. The low nibble of byte `i` is dimension `i`, and its high
//! nibble is the same dimension of the vector's second half.
//!
//! A *tile* interleaves 16 such rows, four bytes at a time. Each 32-bit lane of a SIMD vector then
//! belongs to one row, so the rows' products come out side by side, with no sum across lanes.

use fearless_simd::{i8x32, i16x16, i32x8, prelude::*, u8x32, u16x16};

use crate::simd::prefetch_at;

/// The rows in a tile.
pub const TILE: usize = 16;
/// The bytes of a row that the kernels take at a time. Rows are padded to a multiple of it.
pub const CHUNK: usize = 32;
/// How many lines ahead of the scan memory is asked for.
const LINES_AHEAD: usize = 32;

/// One cache line of a tile: the same four bytes of each of its rows.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Line(pub [[u8; 4]; TILE]);

/// A query's codes, in the two halves that go with low and with high nibbles.
pub struct QueryCodes {
    halves: [Vec<i8>; 2],
    pub sum: i32,
}

impl QueryCodes {
    pub fn new(mut codes: Vec<i8>) -> Self {
        let sum = codes.iter().map(|&code| i32::from(code)).sum();
        let second = codes.split_off(codes.len() / 2);
        Self { halves: [codes, second], sum }
    }
}

/// The product of each of a tile's rows with the query.
#[inline(always)]
pub fn tile_products<S: Simd>(simd: S, tile: &[Line], query: &QueryCodes) -> [i32; TILE] {
    // Four lines add at most 4 · 4 · 15 · 127 to a lane of 16 bits, which still holds that.
    const LINES: usize = 4;
    let lows = query.halves[0].as_chunks::<4>().0.as_chunks::<LINES>().0;
    let highs = query.halves[1].as_chunks::<4>().0.as_chunks::<LINES>().0;
    let mut totals = [i32x8::splat(simd, 0); 2];
    for ((lines, lows), highs) in tile.as_chunks::<LINES>().0.iter().zip(lows).zip(highs) {
        let mut sums = [i16x16::splat(simd, 0); 2];
        for at in 0..LINES {
            prefetch_at(lines.as_ptr().wrapping_add(at + LINES_AHEAD));
            let low = i32x8::splat(simd, bytemuck::cast(lows[at])).bitcast();
            let high = i32x8::splat(simd, bytemuck::cast(highs[at])).bitcast();
            let halves: &[[u8; CHUNK]; 2] = bytemuck::cast_ref(&lines[at].0);
            sums[0] += nibble_products(simd, &halves[0], low, high);
            sums[1] += nibble_products(simd, &halves[1], low, high);
        }
        totals[0] += sums[0].pairwise_dot_product(i16x16::splat(simd, 1));
        totals[1] += sums[1].pairwise_dot_product(i16x16::splat(simd, 1));
    }
    bytemuck::cast([totals[0].to_array(), totals[1].to_array()])
}

/// The product of one row, whose bytes lie together, with the query.
#[inline(always)]
pub fn row_product<S: Simd>(simd: S, row: &[u8], query: &QueryCodes) -> i32 {
    let lows = query.halves[0].as_chunks::<CHUNK>().0;
    let highs = query.halves[1].as_chunks::<CHUNK>().0;
    let mut total = i32x8::splat(simd, 0);
    for ((bytes, low), high) in row.as_chunks::<CHUNK>().0.iter().zip(lows).zip(highs) {
        let low = i8x32::load_array_ref(simd, low);
        let high = i8x32::load_array_ref(simd, high);
        total +=
            nibble_products(simd, bytes, low, high).pairwise_dot_product(i16x16::splat(simd, 1));
    }
    total.reduce_sum()
}

/// Multiplies the low nibbles by `low` and the high ones by `high`, and sums each two bytes' products.
#[inline(always)]
fn nibble_products<S: Simd>(
    simd: S,
    bytes: &[u8; CHUNK],
    low: i8x32<S>,
    high: i8x32<S>,
) -> i16x16<S> {
    let words: u16x16<S> = u8x32::load_array_ref(simd, bytes).bitcast();
    pair_products((words & 0x0f0f).bitcast(), low)
        + pair_products(((words >> 4) & 0x0f0f).bitcast(), high)
}

/// `codes[2i] · query[2i] + codes[2i + 1] · query[2i + 1]`, for codes that are not negative. x86 has an
/// instruction for just that case, which the portable operation cannot use.
#[inline(always)]
fn pair_products<S: Simd>(codes: i8x32<S>, query: i8x32<S>) -> i16x16<S> {
    #[cfg(target_arch = "x86_64")]
    {
        use fearless_simd::i16x8;
        use std::arch::x86_64::{__m128i, __m256i, _mm_maddubs_epi16, _mm256_maddubs_epi16};
        fearless_simd::kernel!(
            #[inline(always)]
            fn wide(_avx2: Avx2, codes: __m256i, query: __m256i) -> __m256i {
                _mm256_maddubs_epi16(codes, query)
            }
        );
        fearless_simd::kernel!(
            #[inline(always)]
            fn narrow(_sse: Sse4_2, codes: __m128i, query: __m128i) -> __m128i {
                _mm_maddubs_epi16(codes, query)
            }
        );
        let simd = codes.token();
        if let Some(avx2) = simd.level().as_avx2() {
            let codes = i8x32::load_array(avx2, *codes);
            let query = i8x32::load_array(avx2, *query);
            let products: i16x16<_> = wide(avx2, codes.into(), query.into()).simd_into(avx2);
            return i16x16::load_array(simd, *products);
        }
        if let Some(sse) = simd.level().as_sse4_2() {
            let codes = i8x32::load_array(sse, *codes).split();
            let query = i8x32::load_array(sse, *query).split();
            let first: i16x8<_> = narrow(sse, codes.0.into(), query.0.into()).simd_into(sse);
            let second: i16x8<_> = narrow(sse, codes.1.into(), query.1.into()).simd_into(sse);
            return i16x16::load_array(simd, *first.combine(second));
        }
    }
    codes.pairwise_dot_product(query)
}

#[test]
fn both_kernels_give_the_plain_product_at_every_level() {
    const BYTES: usize = 3 * CHUNK;
    let byte = |row: usize, at: usize| if row == 0 { 255 } else { (row * 37 + at * at * 11) as u8 };
    let tile = Vec::from_iter((0..BYTES / 4).map(|line| {
        Line(std::array::from_fn(|row| std::array::from_fn(|at| byte(row, 4 * line + at))))
    }));
    let mixed = Vec::from_iter((0..2 * BYTES).map(|at| ((at * 29) % 255) as i32 - 127));
    for codes in [mixed, vec![127; 2 * BYTES], vec![-127; 2 * BYTES]] {
        let query = QueryCodes::new(codes.iter().map(|&code| code as i8).collect());
        let plain: [i32; TILE] = std::array::from_fn(|row| {
            let product = |at| {
                let byte = i32::from(byte(row, at));
                (byte & 15) * codes[at] + (byte >> 4) * codes[BYTES + at]
            };
            (0..BYTES).map(product).sum()
        });
        let row = Vec::from_iter((0..BYTES).map(|at| byte(5, at)));
        for (name, level) in crate::simd::available() {
            let found = fearless_simd::dispatch!(level, simd => {
                (tile_products(simd, &tile, &query), row_product(simd, &row, &query))
            });
            assert_eq!(found, (plain, plain[5]), "{name}");
        }
    }
}
