//! Finds the keys' fields in a line of JSON.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Keys, is_named};

/// A string that is borrowed from the line, unless it has escapes.
#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object whose values are checked, and left as text.
struct Object<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Deserialize<'a> for Object<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object(Vec::with_capacity(16)))
    }
}

impl<'a> Visitor<'a> for Object<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}

impl<'a> Object<'a> {
    /// By its exact name, or else in any letter case, or else as a path such as `address.city`.
    fn find(&self, name: &str) -> Option<&'a RawValue> {
        let fields = || self.0.iter().rev();
        let field = fields()
            .find(|(found, _)| found.0 == name)
            .or_else(|| fields().find(|(found, _)| is_named(&found.0, name)));
        field.map(|&(_, value)| value).or_else(|| {
            let (outer, inner) = name.split_once('.')?;
            serde_json::from_str::<Object>(self.find(outer)?.get()).ok()?.find(inner)
        })
    }
}

pub(super) fn values(
    keys: &Keys,
    line: &[u8],
    mut visit: impl FnMut(usize, Option<&[u8]>) -> Result<(), String>,
) -> Result<(), String> {
    let object: Object = serde_json::from_slice(line).map_err(|cause| {
        let shown = dfs_proto::excerpt(&String::from_utf8_lossy(line));
        let cause = cause.to_string().replace(" line 1 ", " ");
        format!("'{shown}' is not one JSON object ({cause}); --jsonl reads one whole object a line")
    })?;
    for (index, name) in keys.names().enumerate() {
        let text = match object.find(name).map(RawValue::get) {
            None => None,
            Some("null") => Some("".into()),
            Some(raw) if raw.starts_with('"') => Some(
                serde_json::from_str::<Text>(raw).map_err(|cause| format!("{name}: {cause}"))?.0,
            ),
            Some(raw) if raw.starts_with(['{', '[']) => {
                return Err(format!(
                    "{name} holds an object or a list, which has no order; name a field inside it, as in {name}.id"
                ));
            }
            Some(raw) => Some(raw.into()),
        };
        visit(index, text.as_ref().map(|text| text.as_bytes().trim_ascii()))?;
    }
    Ok(())
}
