//! Which drawers a query is about.
//!
//! A filter answers three questions: which trees hold all its drawers, whether a node can hold any,
//! and whether one row is among them.

use super::Index;
use super::corner::{Corner, coarse_time};
use super::key_set::KeySet;
use super::tree::Tree;
use crate::error::Result;
use crate::input::Keys;
use crate::input::time::Moment;
use crate::table::AgeFrom;

#[derive(Default)]
pub struct Filter {
    pub groups: Option<Keys>,
    pub domains: Option<Keys>,
    /// The earliest creation time.
    pub since: Option<i64>,
    /// The first creation time that is too late.
    pub until: Option<i64>,
}

/// A caller's own test of whether a row may be ranked.
pub type RowTest<'a> = &'a (dyn Fn(u32) -> bool + Sync);

/// A filter in the terms of one index.
pub(crate) struct Selection<'a> {
    /// Together with the unindexed rows they hold every selected drawer, and none twice.
    pub(super) trees: Vec<&'a Tree>,
    pub unindexed: &'a [u32],
    /// Tests on a column of codes, each against a sorted list. The first one chose the trees.
    labels: Vec<(&'a [u32], Vec<u32>)>,
    created: Option<(&'a [i64], std::ops::Range<i64>)>,
    pub also: Option<RowTest<'a>>,
    /// No selected drawer's age counts from later than this.
    pub latest_origin: i64,
}

/// The sorted codes of those names that are known.
pub(super) fn codes(argument: &'static str, names: &Keys, known: &KeySet) -> Result<Vec<u32>> {
    known.keys().check_kind(argument, names, None)?;
    let mut codes = Vec::from_iter(names.iter().filter_map(|name| known.find(name)));
    codes.sort_unstable();
    codes.dedup();
    Ok(codes)
}

impl Index {
    pub(crate) fn select(&self, filter: &Filter, moment: Moment) -> Result<Selection<'_>> {
        let drawers = &self.drawers;
        let forest = &self.forest;
        let mut selection = Selection {
            trees: vec![&forest.all],
            unindexed: &forest.unindexed,
            labels: Vec::new(),
            created: None,
            also: None,
            latest_origin: i64::MAX,
        };
        let size = |trees: &[&Tree]| trees.iter().map(|tree| tree.len).sum::<usize>();
        for (argument, names, known, column, trees) in [
            ("group", &filter.groups, &drawers.groups, &drawers.columns.group, &forest.groups),
            ("domain", &filter.domains, &drawers.domains, &drawers.columns.domain, &forest.domains),
        ] {
            let Some(names) = names else { continue };
            let codes = codes(argument, names, known)?;
            let trees = Vec::from_iter(codes.iter().filter_map(|&code| trees.get(code as usize)));
            let test = (column.as_deref().unwrap_or_default(), codes);
            if selection.labels.is_empty() || size(&trees) < size(&selection.trees) {
                selection.trees = trees;
                selection.labels.insert(0, test);
            } else {
                selection.labels.push(test);
            }
        }
        if filter.since.or(filter.until).is_some() || moment.is_as_of() {
            let until = filter.until.unwrap_or(i64::MAX).min(moment.horizon.saturating_add(1));
            let window = filter.since.unwrap_or(i64::MIN)..until;
            if window.is_empty() {
                selection.trees.clear();
            } else if drawers.config.rules.age_from == AgeFrom::CreatedAt {
                selection.latest_origin = window.end - 1;
            }
            selection.created =
                Some((drawers.columns.created_at.as_deref().unwrap_or_default(), window));
        }
        Ok(selection)
    }
}

impl Selection<'_> {
    pub(super) fn may_hold(&self, corner: &Corner) -> bool {
        self.created.as_ref().is_none_or(|(_, window)| {
            corner.last_created >= coarse_time(window.start)
                && corner.first_created <= coarse_time(window.end)
        })
    }

    /// Whether the trees hold only selected rows.
    pub fn is_whole_trees(&self) -> bool {
        self.labels.len() <= 1 && self.created.is_none() && self.also.is_none()
    }

    pub fn is_everything(&self) -> bool {
        self.labels.is_empty() && self.created.is_none() && self.also.is_none()
    }

    /// Whether a row is selected. One that is `from_its_trees` has passed the first test.
    #[inline]
    pub fn holds(&self, row: u32, from_its_trees: bool) -> bool {
        let listed = |(column, codes): &(&[u32], Vec<u32>)| {
            column.get(row as usize).is_some_and(|code| codes.binary_search(code).is_ok())
        };
        self.labels.iter().skip(from_its_trees.into()).all(listed)
            && self
                .created
                .as_ref()
                .is_none_or(|(column, window)| window.contains(&column[row as usize]))
            && self.also.is_none_or(|test| test(row))
    }
}
