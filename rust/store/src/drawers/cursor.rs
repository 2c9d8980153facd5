//! The text that says where the next page of a listing starts: after one creation time and number.
//!
//! It names no group, and so gives no access. A number counts the drawers of all tenants, so it is
//! scrambled by the store's own key, or one tenant could watch how much the others write.

use dwindle_core::recall::TimePlace;
use rusqlite::Connection;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::file::state::State;
use crate::error::{Error, Result};

/// A cursor starts with its format's version, and a letter for its direction.
const NEWEST_FIRST: &str = "1n";
const OLDEST_FIRST: &str = "1o";

#[derive(Clone, Copy)]
pub struct Cursor {
    created_at: i64,
    scrambled_number: u64,
}

/// A Feistel network. With its rounds in the opposite order, it undoes itself.
fn scramble(number: u64, key: i64, rounds: [u32; 4]) -> u64 {
    let mut halves = [(number >> 32) as u32, number as u32];
    for round in rounds {
        let [left, right] = halves;
        halves = [
            right,
            left ^ xxh3_64_with_seed(bytemuck::bytes_of(&[right, round]), key.cast_unsigned())
                as u32,
        ];
    }
    u64::from(halves[1]) << 32 | u64::from(halves[0])
}

/// Gives a store that was just made from an old format a key that depends only on its drawers. Each
/// process migrates a read-only store for itself, and must still read the others' cursors.
pub(super) fn derive_key(connection: &Connection) -> Result<()> {
    let state = State::read(connection)?;
    if state.drawers == 0 {
        return Ok(());
    }
    let sum: f64 =
        connection.query_row("SELECT total(checksum) FROM drawers", [], |row| row.get(0))?;
    State { cursor_key: xxh3_64(&sum.to_le_bytes()).cast_signed(), ..state }.write(connection)
}

impl Cursor {
    pub fn new((created_at, number): TimePlace, key: i64) -> Self {
        Self { created_at, scrambled_number: scramble(number.cast_unsigned(), key, [0, 1, 2, 3]) }
    }

    pub fn place(self, key: i64) -> TimePlace {
        (self.created_at, scramble(self.scrambled_number, key, [3, 2, 1, 0]).cast_signed())
    }

    /// It ends in a checksum, so that a cursor that was cut or mistyped is refused.
    pub fn text(self, oldest_first: bool) -> String {
        let start = if oldest_first { OLDEST_FIRST } else { NEWEST_FIRST };
        let body = format!("{start}{:016x}{:016x}", self.created_at, self.scrambled_number);
        format!("{body}{:08x}", xxh3_64(body.as_bytes()) as u32)
    }

    pub fn read(text: &str, oldest_first: bool) -> Result<Self> {
        let number_at = |start: usize| u64::from_str_radix(text.get(start..start + 16)?, 16).ok();
        let cursor = number_at(2)
            .zip(number_at(18))
            .map(|(at, scrambled_number)| Self { created_at: at.cast_signed(), scrambled_number });
        let problem = match cursor {
            Some(cursor) if cursor.text(oldest_first) == text => return Ok(cursor),
            Some(cursor) if cursor.text(!oldest_first) == text => {
                "is from a listing in the other order; pass the same oldest_first for every page"
            }
            _ => {
                "is not a cursor; give the .next of the page before, or leave it out for the first page"
            }
        };
        Err(Error::input("after", problem))
    }
}

#[test]
fn a_cursor_gives_its_place_back_only_as_it_was_written() {
    for place in [(0, 1), (-5, 1 << 40), (i64::MAX, i64::MAX), (i64::MIN, i64::MIN)] {
        let text = Cursor::new(place, 77).text(true);
        assert_eq!(Cursor::read(&text, true).unwrap().place(77), place);
        assert_ne!(Cursor::new(place, 78).text(true), text);
        for wrong in [&text[1..], &text[..text.len() - 1], &text.replacen("1o", "1n", 1), ""] {
            assert!(Cursor::read(wrong, true).is_err());
        }
    }
}
