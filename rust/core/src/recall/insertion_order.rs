//! Each row's *number*: its place in a store's order of first insertion, which breaks the last ties.
//!
//! Rows are loaded in that order, and new drawers follow them. But a drawer that moves in from another
//! group keeps its early number, and still gets the next row. Such a row is *late*.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::memory;

#[derive(Default)]
pub struct InsertionOrder {
    numbers: Vec<i64>,
    highest: i64,
    /// For each late row, the highest number before it. It takes the row's place in a binary search.
    late_rows: BTreeMap<u32, i64>,
    late_numbers: BTreeMap<i64, u32>,
}

impl InsertionOrder {
    pub fn of_sorted(numbers: Vec<i64>) -> Self {
        Self { highest: numbers.last().copied().unwrap_or(0), numbers, ..Self::default() }
    }

    #[inline]
    pub fn numbers(&self) -> &[i64] {
        &self.numbers
    }

    pub fn late_rows(&self) -> impl ExactSizeIterator<Item = u32> {
        self.late_rows.keys().copied()
    }

    /// Gives the next row to a drawer, and returns that row.
    pub fn push(&mut self, number: i64) -> Result<u32> {
        let row = self.numbers.len() as u32;
        memory::push(&mut self.numbers, number)?;
        if number <= self.highest {
            self.late_rows.insert(row, self.highest);
            self.late_numbers.insert(number, row);
        }
        self.highest = self.highest.max(number);
        Ok(row)
    }

    /// The last row that was given to this number.
    pub fn row_of(&self, number: i64) -> Option<u32> {
        if let Some(&row) = self.late_numbers.get(&number) {
            return Some(row);
        }
        let row = self.numbers.partition_point(|other| {
            let row = self.numbers.element_offset(other).unwrap_or_default() as u32;
            *self.late_rows.get(&row).unwrap_or(other) < number
        });
        (self.numbers.get(row) == Some(&number)).then_some(row as u32)
    }
}

#[test]
fn every_number_leads_to_its_last_row() {
    let numbers = [2, 5, 9, 1, 12, 5, 3, 3, 20, 4];
    let mut order = InsertionOrder::default();
    for (count, number) in (1..).zip(numbers) {
        order.push(number).unwrap();
        for sought in 0..22 {
            let row = numbers[..count].iter().rposition(|&number| number == sought);
            assert_eq!(order.row_of(sought), row.map(|row| row as u32));
        }
    }
    assert_eq!(Vec::from_iter(order.late_rows()), [3, 5, 6, 7, 9]);
}
