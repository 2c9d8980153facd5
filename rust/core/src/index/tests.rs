//! The tree against a full scan, with no budget, so that the search can never fall back on it.

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, RngSeed, TestRng};

use super::corner::Corner;
use super::tree::Body;
use super::*;
use crate::formulas::curve::Curve;
use crate::formulas::decay::Decay;
use crate::time::{MICROS_PER_DAY, NO_TIME};

struct Dice(TestRng);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u64() as usize % limit
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// A value with one of `levels` levels in [0, 1]. Few levels make mass ties.
    fn share(&mut self, levels: usize) -> f64 {
        self.below(levels + 1) as f64 / levels as f64
    }

    fn instant(&mut self, levels: usize) -> i64 {
        (self.share(levels) * 400.0 * MICROS_PER_DAY as f64) as i64
    }

    fn config(&mut self) -> Config {
        let exponent = self.pick(&[0.05, 1.0, 20.0]);
        let decay = Decay {
            curve: self.pick(&Curve::all(exponent)).1,
            half_life_days: self.pick(&[0.01, 1.0, 90.0, f64::INFINITY]),
            grace_days: self.pick(&[0.0, 30.0]),
            floor: self.pick(&[0.0, 0.05, 0.9]),
            access_boost: self.pick(&[0.0, 0.001, 0.05]),
            access_boost_cap: self.pick(&[0.3, 5.0]),
        };
        let domain_half_lives =
            [("slow".to_owned(), 700.0)].into_iter().take(self.below(2)).collect();
        Config { decay, domain_half_lives, age_from_last_access: self.below(2) == 0 }
    }

    fn ids(&mut self, most: usize) -> Keys {
        let mut ids: Vec<_> = (0..self.below(most)).map(|_| self.below(6000) as i64).collect();
        ids.sort_unstable();
        ids.dedup();
        Keys::Ints(ids)
    }

    fn column<T>(&mut self, len: usize, value: impl Fn(&mut Self) -> T) -> Option<Vec<T>> {
        (self.below(4) > 0).then(|| (0..len).map(|_| value(self)).collect())
    }

    fn batch(&mut self, most: usize, levels: usize) -> Batch {
        let ids = self.ids(most);
        let len = ids.len();
        let rarely =
            |dice: &mut Self| if dice.below(5) == 0 { dice.instant(levels) } else { NO_TIME };
        let columns = Columns {
            importance: self.column(len, |dice| dice.share(levels) as f32),
            created_at: Some((0..len).map(|_| self.instant(levels)).collect()),
            last_accessed_at: self.column(len, rarely),
            access_count: self.column(len, |dice| dice.below(9) as u32),
            domain: self.column(len, |dice| dice.pick(&[0, NO_LABEL])),
            group: self.column(len, |dice| dice.pick(&[0, 1, NO_LABEL])),
            pinned: self.column(len, |dice| (dice.below(500) == 0).into()),
            expires_at: self.column(len, rarely),
        };
        let domains = Keys::Texts { text: "slow".into(), ends: vec![4] };
        Batch { ids, columns, domains, groups: Keys::Ints(vec![7, 8]) }
    }
}

/// Checks that every corner is exactly that of its rows, and returns those rows.
fn rows_under(node: &Node, store: &Store) -> Vec<u32> {
    let rows = match &node.body {
        Body::Leaf(rows) => rows.clone(),
        Body::Branch(children) => {
            children.iter().flat_map(|child| rows_under(child, store)).collect()
        }
    };
    assert_eq!(
        node.corner,
        rows.iter().map(|&row| store.corner(row)).fold(Corner::EMPTY, Corner::join)
    );
    rows
}

fn check(index: &Index, dice: &mut Dice) {
    let mut rows = rows_under(&index.tree, &index.store);
    rows.sort_unstable();
    assert_eq!(rows, Vec::from_iter(index.live_rows()));

    let grouped = index.groups.names.find(Key::Int(7));
    rows.retain(|&row| Some(index.store.columns.get(row as usize).group) == grouped);
    assert_eq!(index.rows_in(&Keys::Ints(vec![7])).unwrap(), rows);

    for k in [1, 15, 300] {
        let now = dice.instant(1000) * dice.pick(&[-1, 1, 1, 2, 100]);
        let searched = index.search(&index.table(now), k, usize::MAX).unwrap();
        assert_eq!(searched, Some(index.scan(now, k).unwrap()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_search_equals_a_scan_through_any_writes(seed: [u8; 32], levels in prop::sample::select(vec![1, 5, 1 << 24])) {
        let dice = &mut Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &seed));
        let mut index = Index::new(dice.config());
        // Small writes mend the tree in place; phases of them grow it and shrink it by whole levels.
        for step in 0..400 {
            let most = if dice.below(100) == 0 { 3000 } else { 60 };
            match dice.below(100) {
                0 => index.set_config(dice.config()),
                1..20 => index.record_access(&dice.ids(most), dice.instant(levels), IfUnknown::Skip).unwrap(),
                20..90 if step > 250 => drop(index.remove(&dice.ids(4 * most)).unwrap()),
                _ => index.add(dice.batch(most, levels), true).unwrap(),
            }
            if step % 10 == 0 {
                check(&index, dice);
            }
        }
    }
}

#[test]
fn a_search_reads_a_sliver_of_the_rows_at_any_instant() {
    const ROWS: usize = 400_000;
    let dice = &mut Dice(TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let varied = Columns {
        importance: Some((0..ROWS).map(|_| dice.share(1 << 24) as f32).collect()),
        created_at: Some((0..ROWS).map(|_| dice.instant(1 << 24)).collect()),
        access_count: Some((0..ROWS).map(|_| dice.below(9) as u32).collect()),
        ..Columns::default()
    };
    let all_equal = Columns { created_at: Some(vec![0; ROWS]), ..Columns::default() };
    for columns in [varied, all_equal] {
        let mut config = dice.config();
        config.decay = Decay { half_life_days: 90.0, access_boost: 0.05, ..config.decay };
        let mut index = Index::new(config);
        index
            .add(
                Batch { ids: Keys::Ints((0..ROWS as i64).collect()), columns, ..Batch::default() },
                false,
            )
            .unwrap();
        for days in [-50, 200, 400, 1000, 100_000] {
            let found = index.search(&index.table(days * MICROS_PER_DAY), 15, ROWS / 100).unwrap();
            assert!(found.is_some(), "read over 1% of the rows on day {days}");
        }
    }
}
