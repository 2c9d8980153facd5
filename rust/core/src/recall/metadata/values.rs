//! The distinct values of one key, with flat summaries that settle most tests without reading them.

use std::cmp::Ordering;

use super::condition::Test;
use super::json::Json;
use crate::error::Result;
use crate::memory;
use crate::simd::vectorized;

/// A value's *code* is its place in each of the first three lists.
pub struct Values {
    whole: Vec<Json>,
    digests: Vec<u16>,
    floats: Vec<f64>,
    /// The digest of each item of a value that is a list, with that value's code.
    items: Vec<(u16, u32)>,
}

/// A set of digests. A value whose digest is not in it equals none of those that it was made of.
struct Digests(Vec<bool>);

impl Digests {
    fn of(values: &[Json]) -> Result<Self> {
        let mut set = memory::zeroed(1 << u16::BITS)?;
        values.iter().for_each(|value| set[usize::from(value.digest())] = true);
        Ok(Self(set))
    }

    fn has(&self, digest: u16) -> bool {
        self.0[usize::from(digest)]
    }
}

impl Values {
    pub fn of_null() -> Self {
        Self {
            digests: vec![Json::Null.digest()],
            floats: vec![Json::Null.nearest_float()],
            whole: vec![Json::Null],
            items: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.whole.len()
    }

    pub fn whole(&self) -> &[Json] {
        &self.whole
    }

    /// The memory that the items of lists take, beside their text.
    pub fn item_bytes(&self) -> usize {
        self.items.len() * (size_of::<Json>() + size_of::<(u16, u32)>())
    }

    pub fn push(&mut self, value: Json) -> Result<()> {
        let items: &[Json] = if let Json::List(items) = &value { items } else { &[] };
        self.whole.try_reserve(1)?;
        self.digests.try_reserve(1)?;
        self.floats.try_reserve(1)?;
        self.items.try_reserve(items.len())?;
        let code = self.len() as u32;
        self.items.extend(items.iter().map(|item| (item.digest(), code)));
        self.digests.push(value.digest());
        self.floats.push(value.nearest_float());
        self.whole.push(value);
        Ok(())
    }

    /// Whether a test holds of each value.
    pub fn test_each(&self, test: &Test) -> Result<Vec<bool>> {
        memory::collect(self.whole.iter().map(|value| test.holds(value)))
    }

    /// The same, but it tests only the values that the summaries leave in doubt. It gives `None` for a
    /// test that they say nothing about.
    pub fn sift(&self, test: &Test) -> Result<Option<Vec<bool>>> {
        let holds = |code: usize| test.holds(&self.whole[code]);
        let verdicts = match test {
            Test::In(listed) | Test::NotIn(listed) => {
                let listed = Digests::of(listed)?;
                let if_unlisted = matches!(test, Test::NotIn(_));
                let verdict = |(code, &digest): (usize, &u16)| match listed.has(digest) {
                    true => holds(code),
                    false => if_unlisted,
                };
                memory::collect(self.digests.iter().enumerate().map(verdict))?
            }
            Test::Contains(item) => {
                let wanted = item.digest();
                let mut verdicts = memory::zeroed(self.len())?;
                let mut last_tested = None;
                for &(digest, code) in &self.items {
                    if digest == wanted && last_tested.replace(code) != Some(code) {
                        verdicts[code as usize] = holds(code as usize);
                    }
                }
                verdicts
            }
            Test::Compare(operand @ Json::Number(_), is_allowed) => {
                let operand = operand.nearest_float();
                let if_less = is_allowed(Ordering::Less);
                let if_greater = is_allowed(Ordering::Greater);
                let mut verdicts = memory::zeroed(self.len())?;
                let pairs = verdicts.iter_mut().zip(&self.floats);
                vectorized(
                    #[inline(always)]
                    move || {
                        for (verdict, &float) in pairs {
                            *verdict = if_less & (float < operand) | if_greater & (float > operand);
                        }
                    },
                );
                // Two large integers may have the same nearest float.
                for (code, _) in self.floats.iter().enumerate().filter(|(_, f)| **f == operand) {
                    verdicts[code] = holds(code);
                }
                verdicts
            }
            Test::Compare(..) | Test::Matches(_) => return Ok(None),
        };
        Ok(Some(verdicts))
    }
}

#[test]
fn sifting_gives_the_verdicts_of_testing_each_value() {
    let texts = [
        "null",
        "true",
        "0",
        "-0.0",
        "1",
        "1.0",
        "2.5",
        "9007199254740992",
        "9007199254740993",
        r#""1""#,
        r#""tea""#,
        "[]",
        "[1, 1.0, null]",
        r#"["tea", [1], 9007199254740993]"#,
        r#"{"a": 1}"#,
    ];
    let mut values = Values::of_null();
    texts.iter().for_each(|text| values.push(Json::parse(text)).unwrap());
    let mut sifted = 0;
    for text in texts {
        for operator in ["$eq", "$ne", "$in", "$nin", "$gt", "$gte", "$lt", "$lte", "$contains"] {
            let Ok(test) = Test::read(operator, &serde_json::from_str(text).unwrap()) else {
                continue;
            };
            if let Some(verdicts) = values.sift(&test).unwrap() {
                assert_eq!(verdicts, values.test_each(&test).unwrap(), "{operator} {text}");
                sifted += 1;
            }
        }
    }
    assert!(sifted > 3 * texts.len());
}
