//! The cache and its catching up, through two handles on one file.

use std::sync::mpsc;
use std::thread;

use dwindle_core::recall::{Condition, DrawerFilter, Recall};
use dwindle_core::{BatchBuilder, Blend, DecaySettings, Key, Keys, MICROS_PER_DAY, Moment, Row};
use tempfile::TempDir;

use super::cache::Needs;
use super::{Addition, DrawerStore, Earlier, Embedding, Groups, Update, WholeDrawers};
use crate::stop::Stop;

const NOW: i64 = 20_000 * MICROS_PER_DAY;
const PLENTY: usize = 1 << 30;

fn stop() -> Stop {
    Stop::on_request()
}

fn settings(half_life_days: u32) -> DecaySettings {
    let json = format!(
        r#"{{"format_version": 1, "half_life_days": {half_life_days}, "floor": 0.05, "access_boost": 0.05, "access_boost_cap": 0.3,
        "curve": "exponential", "exponent": 1, "grace_days": 0, "age_from": "created_at", "domain_half_lives": null}}"#
    );
    DecaySettings::from_json(&json).unwrap()
}

fn open(folder: &TempDir, cache_bytes: usize) -> DrawerStore {
    DrawerStore::open(Some(&folder.path().join("memory.db")), &settings(90), cache_bytes, &stop())
        .unwrap()
}

/// Drawers that often tie in all but their order of insertion.
fn draw(random: &mut fastrand::Rng, ids: impl Iterator<Item = i64>, group: i64) -> WholeDrawers {
    let mut batch = BatchBuilder::default();
    let mut drawers = WholeDrawers::default();
    for (row, id) in ids.enumerate() {
        let scoring = Row {
            importance: 0.5,
            created_at: NOW - random.i64(0..3) * MICROS_PER_DAY,
            ..Row::ABSENT
        };
        batch.push(Key::Int(id), scoring, None, Some(Key::Int(group))).unwrap();
        let mut sometimes = |text: String| if random.u8(0..4) == 0 { String::new() } else { text };
        let choice = (id * 7 + row as i64) % 5;
        let content = sometimes(format!("w{choice} w{} tea", id % 3));
        let metadata = sometimes(format!(r#"{{"n":{choice}}}"#));
        let episode = sometimes(format!("e{}", choice % 2));
        drawers.content.get_or_insert_default().set(row, &content).unwrap();
        drawers.metadata.get_or_insert_default().set(row, &metadata).unwrap();
        drawers.episode.get_or_insert_default().set(row, &episode).unwrap();
        drawers
            .fact_key
            .get_or_insert_default()
            .set(row, if random.u8(0..6) == 0 { "city" } else { "" })
            .unwrap();
        let vector = Vec::from_iter(
            (0..if random.u8(0..5) == 0 { 0 } else { 200 }).map(|_| random.f32() - 0.4),
        );
        drawers.vector.get_or_insert_default().set(row, &vector).unwrap();
    }
    WholeDrawers { scoring: batch.finish(), ..drawers }
}

fn add(store: &DrawerStore, drawers: &WholeDrawers) {
    store
        .add(
            &Addition { drawers, replace: false, skip: None, embedding: Embedding::default() },
            &stop(),
        )
        .unwrap();
}

fn update(store: &DrawerStore, drawers: &WholeDrawers) {
    let update = Update {
        drawers,
        groups: &Groups::All,
        merges_metadata: false,
        embedding: Embedding::default(),
    };
    store.update(&update, &stop()).unwrap();
}

fn named(groups: &[i64]) -> Groups {
    Groups::Named(Keys::Ints(groups.to_vec()))
}

fn top(store: &DrawerStore, groups: &Groups) -> Keys {
    store.top(7, Moment::now(NOW), groups, &DrawerFilter::default(), false, &stop()).unwrap().ids
}

/// The ids and the rounded scores of a recall that needs the codes, the words and the metadata.
fn recall(store: &DrawerStore, groups: &Groups) -> (Keys, Vec<i32>) {
    let metadata = Condition::read(&serde_json::json!({"n": {"$ne": 3}})).unwrap();
    let recall = Recall {
        text: Some("w1 w4"),
        vector: Some(&[1.0; 200]),
        k: 7,
        min_score: f32::NEG_INFINITY,
        moment: Moment::now(NOW),
        filter: &DrawerFilter { metadata, ..DrawerFilter::default() },
        blend: Blend::Tilt { weight: 0.05 },
        keyword_weight: 0.4,
        diversity: 0.0,
    };
    let found = store.recall(&recall, groups, None, false, &stop()).unwrap().found;
    (found.ids, found.winners.iter().map(|winner| (winner.score() * 1e3) as i32).collect())
}

/// How many rows a group's tenant has in memory, and how many rows the next recall must read for it.
fn rows_and_backlog(store: &DrawerStore, group: i64) -> (usize, Option<usize>) {
    let look = |snapshot: &super::cache::Snapshot| {
        let needs = Needs { codes: true, words: true, metadata_keys: Some(vec!["n"]) };
        Ok((snapshot.tenants[0].tenant.rows(), snapshot.backlog(0, &needs)))
    };
    store.cache.read(&named(&[group]), &Needs::default(), &stop(), |_, _| Ok(()), look).unwrap()
}

#[test]
fn a_handle_that_has_caught_up_answers_as_a_new_one_does() {
    let folder = TempDir::new().unwrap();
    let [reader, writer] = [(); 2].map(|()| open(&folder, PLENTY));
    let random = &mut fastrand::Rng::with_seed(1);
    let mut stored = Vec::new();
    for step in 0..120 {
        let group = random.i64(1..3);
        random.shuffle(&mut stored);
        match random.u8(0..8) {
            _ if stored.len() < 10 || step % 40 == 0 => {
                let ids = 1000 * step..1000 * step + if step == 40 { 700 } else { 12 };
                add(&writer, &draw(random, ids.clone(), group));
                stored.extend(ids);
            }
            0 => writer.set_decay(&settings(random.u32(1..9)), &stop()).unwrap(),
            1 | 2 => {
                let ids = Keys::Ints(stored.split_off(stored.len() - 3));
                writer.remove(&ids, None, Earlier::Restore, &stop()).unwrap();
            }
            // About half of these drawers move to the other group.
            _ => update(&writer, &draw(random, stored[..4].iter().copied(), group)),
        }
        for groups in [named(&[1]), named(&[2, 1]), Groups::All] {
            // A handle that is sometimes several writes behind, and whose parts lag its columns.
            let new = open(&folder, PLENTY);
            if random.bool() {
                assert_eq!(top(&reader, &groups), top(&new, &groups), "step {step}");
            }
            if random.bool() {
                assert_eq!(recall(&reader, &groups), recall(&new, &groups), "step {step}");
            }
        }
    }
}

#[test]
fn small_writes_and_a_new_config_keep_what_has_been_built() {
    let folder = TempDir::new().unwrap();
    let [reader, writer] = [(); 2].map(|()| open(&folder, PLENTY));
    let random = &mut fastrand::Rng::with_seed(2);
    add(&writer, &draw(random, 0..5, 2));
    add(&writer, &draw(random, 5..2005, 1));
    assert_eq!(rows_and_backlog(&reader, 1), (2000, Some(2000)));
    recall(&reader, &named(&[1]));
    assert_eq!(rows_and_backlog(&reader, 1), (2000, None));

    writer.set_decay(&settings(3), &stop()).unwrap();
    assert_eq!(rows_and_backlog(&reader, 1), (2000, None));

    // A tenant that was loaded again would have lost the removed drawers' rows.
    update(&writer, &draw(random, 100..200, 1));
    update(&writer, &draw(random, 0..1, 1));
    writer.remove(&Keys::Ints(vec![7, 8]), None, Earlier::Restore, &stop()).unwrap();
    let (rows, backlog) = rows_and_backlog(&reader, 1);
    assert_eq!(rows, 2001);
    assert!((50..=103).contains(&backlog.unwrap()));
}

#[test]
fn readers_of_one_tenant_run_side_by_side() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder, PLENTY);
    add(&store, &draw(&mut fastrand::Rng::with_seed(3), 0..50, 1));
    let expected = recall(&store, &named(&[1]));
    let in_the_middle_of_a_query = |_: &super::cache::Snapshot| {
        let (sender, receiver) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(|| sender.send(recall(&store, &named(&[1]))));
            Ok(receiver
                .recv_timeout(std::time::Duration::from_secs(60))
                .expect("it did not wait for this reader"))
        })
    };
    let found = store.cache.read(
        &named(&[1]),
        &Needs::default(),
        &stop(),
        |_, _| Ok(()),
        in_the_middle_of_a_query,
    );
    assert_eq!(found.unwrap(), expected);
}

#[test]
fn threads_get_whole_answers_while_others_write() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder, PLENTY);
    let random = &mut fastrand::Rng::with_seed(4);
    add(&store, &draw(random, 0..1200, 1));
    thread::scope(|scope| {
        for groups in [named(&[1]), named(&[1, 2]), Groups::All] {
            let store = &store;
            scope
                .spawn(move || (0..30).for_each(|_| assert_eq!(recall(store, &groups).0.len(), 7)));
        }
        for step in 0..30 {
            // Every tenth write is too large for the log to list.
            update(&store, &draw(random, 0..if step % 10 == 9 { 600 } else { 5 }, 1 + step % 2));
        }
    });
    for groups in [named(&[1]), named(&[1, 2]), Groups::All] {
        assert_eq!(recall(&store, &groups), recall(&open(&folder, PLENTY), &groups));
    }
}

#[test]
fn the_least_recently_used_tenant_goes_when_the_budget_is_passed() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder, 400_000);
    let random = &mut fastrand::Rng::with_seed(5);
    for group in 1..4 {
        add(&store, &draw(random, 1000 * group..1000 * group + 400, group));
    }
    for group in [1, 2, 1, 3] {
        recall(&store, &named(&[group]));
    }
    assert_eq!([1, 3, 2].map(|group| rows_and_backlog(&store, group).1), [None, None, Some(400)]);
}
