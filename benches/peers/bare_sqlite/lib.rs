//! The ceiling for the stores: statements run by the same SQLite, with nothing checked or scored.

#![allow(clippy::missing_safety_doc)]

use std::ffi::{CStr, c_char};
use std::hint::black_box;

use rusqlite::Connection;

// Following these pointers is sound because `with_rusqlite.py` passes live strings, a live array of
// `rows * width` integers, and a connection that `bare_open` made and `bare_close` has not freed.
unsafe fn text<'a>(pointer: *const c_char) -> &'a str {
    unsafe { CStr::from_ptr(pointer) }.to_str().expect("UTF-8")
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bare_open(path: *const c_char, setup: *const c_char) -> *mut Connection {
    let connection = Connection::open(unsafe { text(path) }).expect("a database");
    connection.execute_batch(unsafe { text(setup) }).expect("valid SQL");
    Box::into_raw(Box::new(connection))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bare_close(connection: *mut Connection) {
    drop(unsafe { Box::from_raw(connection) });
}

/// In one transaction, runs each of `statements` once for each row of `values`, and reads every value
/// that it gives. Returns the number of rows that were read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bare_run(
    connection: &Connection,
    statements: *const c_char,
    values: *const i64,
    rows: usize,
    width: usize,
) -> usize {
    let values = unsafe { std::slice::from_raw_parts(values, rows * width) };
    run(connection, unsafe { text(statements) }, values, width).expect("valid SQL")
}

fn run(
    connection: &Connection,
    statements: &str,
    values: &[i64],
    width: usize,
) -> rusqlite::Result<usize> {
    let mut read = 0;
    connection.prepare_cached("BEGIN")?.raw_execute()?;
    for sql in statements.split(';') {
        let mut statement = connection.prepare_cached(sql)?;
        let parameters = statement.parameter_count();
        let columns = statement.column_count();
        for row in values.chunks(width) {
            for (place, value) in (1..=parameters).zip(row) {
                statement.raw_bind_parameter(place, value)?;
            }
            let mut found = statement.raw_query();
            while let Some(row) = found.next()? {
                for column in 0..columns {
                    black_box(row.get_ref(column)?);
                }
                read += 1;
            }
        }
    }
    connection.prepare_cached("COMMIT")?.raw_execute()?;
    Ok(read)
}
