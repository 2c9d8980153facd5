//! Ids and the names of groups, as a file has them.

use std::borrow::Cow;

use dwindle_core::{Key, memory};

use crate::error::Result;
use crate::rows::{Value, text};

/// An id, or the name of a group.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Name<'a> {
    Integer(i64),
    Text(Cow<'a, str>),
}

impl<'a> Name<'a> {
    #[inline]
    pub fn of(key: Key<'a>) -> Self {
        match key {
            Key::Int(number) => Self::Integer(number),
            key => Self::Text(key_text(key)),
        }
    }

    #[inline]
    pub fn read(value: Value<'a>) -> Result<Option<Self>> {
        match value {
            Value::Integer(number) => Ok(Some(Self::Integer(number))),
            _ => Ok(text(value)?.map(|text| Self::Text(text.into()))),
        }
    }

    #[inline]
    pub fn key(&self) -> Key<'_> {
        match self {
            Self::Integer(number) => Key::Int(*number),
            Self::Text(text) => Key::text(text),
        }
    }

    #[inline]
    pub fn value(&self) -> Value<'_> {
        match self {
            Self::Integer(number) => Value::Integer(*number),
            Self::Text(text) => Value::Text(text.as_bytes()),
        }
    }

    pub fn into_owned(self) -> Result<Name<'static>> {
        Ok(match self {
            Self::Integer(number) => Name::Integer(number),
            Self::Text(text) => Name::Text(owned_text(text)?),
        })
    }
}

pub fn owned_text(text: Cow<str>) -> Result<Cow<'static, str>> {
    match text {
        Cow::Borrowed(text) => Ok(memory::copy_text(text)?.into()),
        Cow::Owned(text) => Ok(text.into()),
    }
}

#[inline]
pub fn key_text(key: Key<'_>) -> Cow<'_, str> {
    match key {
        Key::Text(text) => text.into(),
        key => key.with_text(str::to_owned).into(),
    }
}
