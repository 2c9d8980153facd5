//! Each set's winners against a full sort of every row, in any order of rows and any batches.

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, RngSeed, TestRng};

use super::*;
use crate::input::Column;
use crate::input::time::{Instants, MICROS_PER_DAY, Moment, TimeField};
use crate::table::{AgeFrom, DecaySettings, DrawerRules, Fields, HalfLife};

const NOW: i64 = 400 * MICROS_PER_DAY;

struct Drawers {
    tenant: Vec<i64>,
    importance: Vec<f32>,
    created_at: Vec<i64>,
    wanted: Vec<u8>,
}

impl Drawers {
    /// Rows come in runs of up to `longest_run`. Few `levels` of importance and age make mass ties.
    fn draw(seed: u8, len: usize, tenants: u64, longest_run: u64, levels: u64) -> Self {
        let mut rng = TestRng::from_seed(RngAlgorithm::XorShift, &[seed | 1; 16]);
        let mut below = |limit: u64| rng.next_u64() % limit;
        let mut tenant = Vec::new();
        while tenant.len() < len {
            let run = 1 + below(longest_run) as usize;
            tenant.extend(std::iter::repeat_n(below(tenants) as i64, run));
        }
        tenant.truncate(len);
        Self {
            tenant,
            importance: (0..len).map(|_| below(levels + 1) as f32 / levels as f32).collect(),
            created_at: (0..len).map(|_| below(levels) as i64 * (NOW / levels as i64)).collect(),
            wanted: (0..len).map(|_| u8::from(below(4) > 0)).collect(),
        }
    }

    fn table<'a>(&'a self, rows: Range<usize>, rules: &'a DrawerRules) -> Table<'a> {
        let created_at = Instants::of_micros(TimeField::CreatedAt, &self.created_at[rows.clone()]);
        let fields = Fields {
            len: rows.len(),
            importance: Some(Column::F32(&self.importance[rows.clone()])),
            created_at: Some(created_at),
            keep: Some(Column::U8(&self.wanted[rows.clone()])),
            ..Fields::default()
        };
        let mut table = Table::new(fields, rules, Moment::now(NOW));
        table.first_position = rows.start;
        table
    }

    /// Each set's first position and winners, from a ranking of every row that knows nothing of sets.
    fn expected(&self, rules: &DrawerRules, k: usize, min_score: f32) -> Vec<(usize, Vec<usize>)> {
        let mut sets = indexmap::IndexMap::new();
        for (row, tenant) in self.tenant.iter().enumerate() {
            sets.entry(tenant).or_insert((row, Vec::new()));
        }
        for row in self.table(0..self.tenant.len(), rules).top(usize::MAX).unwrap() {
            let (_, winners) = &mut sets[&&self.tenant[row.position()]];
            if winners.len() < k && row.score() >= min_score {
                winners.push(row.position());
            }
        }
        sets.into_values().collect()
    }
}

fn rules() -> DrawerRules {
    let settings = DecaySettings {
        half_life_days: HalfLife(90.0),
        floor: 0.05,
        access_boost: 0.05,
        access_boost_cap: 0.3,
        curve: "exponential".into(),
        exponent: 1.0,
        grace_days: 0.0,
        domain_half_lives: None,
        age_from: AgeFrom::CreatedAt,
    };
    DrawerRules::new(settings).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_set_gets_the_head_of_a_full_sort(
        seed: u8,
        len in prop_oneof![0..3 * BLOCK, 0..8 * STRETCH],
        tenants in prop::sample::select(&[1, 7, 300, 1 << 40]),
        longest_run in prop::sample::select(&[1, 12, 200, 20_000]),
        levels in prop::sample::select(&[2, 100_000]),
        k in prop::sample::select(&[0, 1, 5, 13, 50, 700, usize::MAX]),
        min_score in prop::sample::select(&[f32::NEG_INFINITY, 0.3]),
        batch in prop::sample::select(&[1_500, 3 * STRETCH, usize::MAX]),
    ) {
        let rules = rules();
        let drawers = Drawers::draw(seed, len, tenants, longest_run, levels);
        let mut ranking = PerValue::new(k, min_score);
        let mut announced = vec![false; len];
        for start in (0..len).step_by(batch) {
            let rows = start..len.min(start.saturating_add(batch));
            let tenants = Column::I64(&drawers.tenant[rows.clone()]);
            let keys = KeyColumns { argument: "per", columns: vec![tenants] };
            ranking.offer(&drawers.table(rows, &rules), &keys, true).unwrap();
            ranking.newcomers().iter().for_each(|&row| announced[row] = true);
        }
        prop_assert_eq!(ranking.count_kept(), ranking.kept().count());

        let (winners, sets) = ranking.finish().unwrap();
        prop_assert!(winners.iter().all(|winner| announced[winner.position()]));
        let mut positions = winners.iter().map(Candidate::position);
        let found = sets.iter().map(|set| {
            (set.first_position, Vec::from_iter(positions.by_ref().take(set.winners)))
        });
        prop_assert!(Vec::from_iter(found) == drawers.expected(&rules, k, min_score));
    }
}
