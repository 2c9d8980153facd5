//! What a column's values are, whichever library holds them.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Booleans,
    Numbers,
    Decimals,
    Text,
    Times,
    Durations,
    /// Python objects, or a type that only its own library can turn into them.
    Objects,
    /// A type that no field can hold.
    Opaque,
}
