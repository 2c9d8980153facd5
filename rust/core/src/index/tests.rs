//! The tree against a full scan, with no budget, so that the search can never fall back on it.

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, RngSeed, TestRng};

use super::corner::Corner;
use super::search::search;
use super::tree::{Body, Node, Tree};
use super::*;
use crate::formulas::curve::Curve;

use crate::input::time::{MICROS_PER_DAY, Moment, NO_TIME};
use crate::table::{AgeFrom, DecaySettings, HalfLife};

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
        // The second is the next float32 after 90, where only rounding could tell the two apart.
        let days = self.pick(&[700.0, 90.000_008]);
        let slow = [("slow".to_owned(), HalfLife(days))].into_iter().take(self.below(2));
        let settings = DecaySettings {
            curve: self.pick(&Curve::all(1.0)).0.into(),
            exponent: self.pick(&[0.05, 1.0, 20.0]),
            half_life_days: HalfLife(self.pick(&[0.01, 1.0, 90.0, f64::INFINITY])),
            grace_days: self.pick(&[0.0, 30.0]),
            floor: self.pick(&[0.0, 0.05, 0.9]),
            access_boost: self.pick(&[0.0, 0.001, 0.05]),
            access_boost_cap: self.pick(&[0.3, 5.0]),
            domain_half_lives: Some(slow.collect()),
            age_from: self.pick(&[AgeFrom::CreatedAt, AgeFrom::LastAccessedAt]),
        };
        Config::of(settings).unwrap()
    }

    fn filter(&mut self, levels: usize) -> Filter {
        Filter {
            groups: (self.below(2) == 0).then(|| Keys::Ints(vec![7, self.pick(&[7, 8, 9])])),
            domains: (self.below(2) == 0).then(|| texts(["slow"])),
            since: (self.below(2) == 0).then(|| self.instant(levels)),
            until: (self.below(2) == 0).then(|| self.instant(levels)),
        }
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
        let groups = ids
            .iter()
            .map(|id| if let Key::Int(id) = id { [0, 1, NO_LABEL][id as usize % 3] } else { 0 })
            .collect();
        let rarely =
            |dice: &mut Self| if dice.below(5) == 0 { dice.instant(levels) } else { NO_TIME };
        let columns = Columns {
            importance: self.column(len, |dice| dice.share(levels) as f32),
            created_at: Some((0..len).map(|_| self.instant(levels)).collect()),
            last_accessed_at: self.column(len, rarely),
            access_count: self.column(len, |dice| dice.below(9) as u32),
            domain: self.column(len, |dice| dice.pick(&[0, NO_LABEL])),
            // A drawer keeps its group when it is replaced.
            group: Some(groups),
            pinned: self.column(len, |dice| (dice.below(500) == 0).into()),
            expires_at: self.column(len, rarely),
        };
        Batch {
            ids,
            columns,
            domains: texts(["slow"]),
            groups: Keys::Ints(vec![7, 8]),
            is_meant_ungrouped: true,
        }
    }
}

fn texts<const N: usize>(names: [&str; N]) -> Keys {
    let mut keys = Keys::Unset;
    names.into_iter().for_each(|name| keys.push(Key::text(name)));
    keys
}

/// The defaults.
pub(crate) fn settings() -> DecaySettings {
    DecaySettings {
        half_life_days: HalfLife(90.0),
        floor: 0.05,
        access_boost: 0.05,
        access_boost_cap: 0.3,
        curve: "exponential".into(),
        exponent: 1.0,
        grace_days: 0.0,
        domain_half_lives: None,
        age_from: AgeFrom::CreatedAt,
    }
}

/// Checks that every corner is exactly that of its rows, and returns those rows.
fn rows_under(node: &Node, drawers: &Drawers) -> Vec<u32> {
    let rows = match &node.body {
        Body::Leaf(rows) => rows.clone(),
        Body::Branch(children) => {
            children.iter().flat_map(|child| rows_under(child, drawers)).collect()
        }
    };
    let joined = rows.iter().map(|&row| drawers.corner(row)).fold(Corner::EMPTY, Corner::join);
    assert_eq!(node.corner, joined);
    rows
}

fn check_tree(tree: &Tree, drawers: &Drawers, holds: impl Fn(Row) -> bool) {
    let mut rows = rows_under(&tree.root, drawers);
    rows.sort_unstable();
    let expected = drawers.live_rows().filter(|&row| holds(drawers.columns.get(row as usize)));
    assert_eq!(tree.len, rows.len());
    assert_eq!(rows, Vec::from_iter(expected));
}

fn check(index: &Index, dice: &mut Dice, levels: usize) -> Result<()> {
    let Index { drawers, forest, .. } = index;
    check_tree(&forest.all, drawers, |_| true);
    for (tree, code) in forest.groups.iter().zip(0..) {
        check_tree(tree, drawers, |row| row.group == code);
    }
    for (tree, code) in forest.domains.iter().zip(0..) {
        check_tree(tree, drawers, |row| row.domain == code);
    }
    for k in [1, 15, 300] {
        for filter in [Filter::default(), dice.filter(levels)] {
            let now = dice.instant(1000) * dice.pick(&[-1, 1, 1, 2, 100]);
            let now = dice.pick(&[Moment::now(now), Moment::as_of(now)]);
            let selection = index.select(&filter, now).unwrap();
            let searched = search(&drawers.table(now), &selection, k, usize::MAX).unwrap();
            assert_eq!(searched, Some(index.scan(now, &selection, k)?));
        }
    }
    Ok(())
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
        let index = SharedIndex::new(Index::new(dice.config()));
        // Small writes change the trees in place; phases of them add and remove whole levels.
        for step in 0..400 {
            let most = if dice.below(100) == 0 { 3000 } else { 60 };
            let change = match dice.below(100) {
                0 => Change::Configure(dice.config()),
                1..20 => Change::Access { ids: dice.ids(most), within: None, at: dice.instant(levels), unknown: IfUnknown::Skip },
                20..90 if step > 250 => Change::Remove { ids: dice.ids(4 * most), within: None },
                _ => Change::Add { batch: dice.batch(most, levels), replace: true },
            };
            index.write(|_| Ok(change)).unwrap();
            if step % 10 == 0 {
                index.read_at_length(|index| check(index, dice, levels)).unwrap();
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
        let ids = Keys::Ints((0..ROWS as i64).collect());
        let batch = Batch { ids, columns, ..Batch::default() };
        let index = Index::from_batch(Config::of(settings()).unwrap(), batch).unwrap();
        let everything = index.select(&Filter::default(), Moment::now(0)).unwrap();
        for days in [-50, 200, 400, 1000, 100_000] {
            let table = index.drawers.table(Moment::now(days * MICROS_PER_DAY));
            let found = search(&table, &everything, 15, ROWS / 100).unwrap();
            assert!(found.is_some(), "read over 1% of the rows on day {days}");
        }
    }
}
