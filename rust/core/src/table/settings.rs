//! A decay config as plain fields, and as the JSON that files keep it in.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::AgeFrom;
use crate::error::{Error, Result};

/// The fields of `DecayConfig`, which checks their ranges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DecaySettings {
    pub half_life_days: HalfLife,
    pub floor: f64,
    pub access_boost: f64,
    pub access_boost_cap: f64,
    pub curve: String,
    pub exponent: f64,
    pub grace_days: f64,
    pub domain_half_lives: Option<IndexMap<String, HalfLife>>,
    pub age_from: AgeFrom,
}

/// Days, which may be infinite. JSON has no such number, so that is the text "inf".
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Written", try_from = "Written")]
pub struct HalfLife(pub f64);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Written {
    Number(f64),
    Text(String),
}

impl From<HalfLife> for Written {
    fn from(HalfLife(days): HalfLife) -> Self {
        if days.is_finite() { Self::Number(days) } else { Self::Text("inf".into()) }
    }
}

impl TryFrom<Written> for HalfLife {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        match written {
            Written::Number(days) => Ok(Self(days)),
            Written::Text(text) if text == "inf" => Ok(Self(f64::INFINITY)),
            Written::Text(_) => Err("a half-life is text"),
        }
    }
}

const VERSION_KEY: &str = "format_version";

impl DecaySettings {
    pub(crate) fn to_value(&self) -> Value {
        serde_json::to_value(self).expect("its maps have text keys")
    }

    /// As `DecayConfig.to_dict` gives it.
    pub fn to_json(&self) -> String {
        let mut fields = self.to_value();
        fields[VERSION_KEY] = 1.into();
        fields.to_string()
    }

    pub fn from_json(text: &str) -> Result<Self> {
        let mut fields: serde_json::Map<_, _> =
            serde_json::from_str(text).map_err(Error::damaged)?;
        if fields.remove(VERSION_KEY) != Some(1.into()) {
            return Err(Error::damaged("its config is of an unknown version"));
        }
        serde_json::from_value(fields.into()).map_err(Error::damaged)
    }
}
