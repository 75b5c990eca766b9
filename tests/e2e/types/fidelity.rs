//! Whether a document survives its type, read as the arms that the validator picks.

use std::collections::BTreeMap;

use adcp::types::json::{Doc, Node, Value};
use adcp::types::{self, ReadError, Wire};
use adcp_tests::documents::Documents;

type Arms = Vec<(usize, Option<&'static [&'static str]>)>;
type Trip = fn(Node<'_>) -> Result<(Vec<u8>, Arms), ReadError>;

fn trip<T: Wire>(node: Node<'_>) -> Result<(Vec<u8>, Arms), ReadError> {
    Ok((T::read(node)?.to_vec(), T::arms(node)))
}

/// The type of each schema file that has one.
pub struct Types(BTreeMap<&'static str, Trip>);

impl Types {
    pub fn all() -> Types {
        macro_rules! table {
            ($($name:ident $file:literal)*) => { &[$(($file, trip::<types::$name> as Trip)),*] };
        }
        let table: &[(&str, Trip)] = types::for_each_schema!(table);
        Types(table.iter().copied().collect())
    }

    pub fn files(&self) -> impl Iterator<Item = &'static str> {
        self.0.keys().copied()
    }

    /// Checks that a document comes back equal, and gives the arms that it was read as.
    pub fn read(&self, file: &str, document: &Value) -> Result<Arms, String> {
        let text = Wire::to_vec(document);
        let doc = Doc::parse(&text).expect("a value is JSON");
        let (written, arms) =
            self.0[file](doc.root()).map_err(|error| format!("{file}: {error}"))?;
        let written = Value::from_slice(&written).expect("a type writes JSON");
        if let Some(pointer) = difference(document, &written) {
            return Err(format!("{file}: {pointer} changed"));
        }
        Ok(arms)
    }

    /// Checks a document that is valid under `file`, and counts the unions in it.
    pub fn check(
        &self,
        release: &Documents,
        file: &str,
        document: &Value,
    ) -> Result<usize, String> {
        let (arms, text) = (self.read(file, document)?, Wire::to_vec(document));
        let doc = Doc::parse(&text).expect("a value is JSON");
        for (offset, schemas) in &arms {
            let (pointer, value) = find(doc.root(), *offset);
            let schemas =
                schemas.ok_or_else(|| format!("{file}: {pointer} fits no arm: {value}"))?;
            if let Some(wrong) = schemas.iter().find(|schema| !release.accepts(schema, &value)) {
                return Err(format!("{file}: {pointer} was read as {wrong}: {value}"));
            }
        }
        Ok(arms.len())
    }
}

/// The pointer and the value of the node that starts at `offset`.
fn find(node: Node<'_>, offset: usize) -> (String, Value) {
    let items = node.items().enumerate().map(|(index, item)| (index.to_string(), item));
    let children = items.chain(node.entries().map(|(key, value)| (key.to_owned(), value)));
    match children.take_while(|(_, child)| child.offset() <= offset).last() {
        Some((key, child)) => {
            let (rest, value) = find(child, offset);
            (format!("/{key}{rest}"), value)
        }
        None => (String::new(), node.to_value()),
    }
}

/// The first place where two values differ as JSON, in which `6` and `6.0` are one number.
fn difference(a: &Value, b: &Value) -> Option<String> {
    let below = |key: &dyn std::fmt::Display, a, b| Some(format!("/{key}{}", difference(a, b)?));
    match (a, b) {
        (Value::Object(x), Value::Object(y)) => x
            .keys()
            .chain(y.keys().filter(|key| !x.contains_key(*key)))
            .find_map(|key| match (x.get(key), y.get(key)) {
                (Some(a), Some(b)) => below(key, a, b),
                _ => Some(format!("/{key}")),
            }),
        (Value::Array(x), Value::Array(y)) if x.len() == y.len() => {
            x.iter().zip(y).enumerate().find_map(|(index, (a, b))| below(&index, a, b))
        }
        (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => {
            (x.as_f64() != y.as_f64()).then(String::new)
        }
        _ => (a != b).then(String::new),
    }
}

/// Fails with the start of each of the first faults.
pub fn assert_none(faults: &[String]) {
    let shown: Vec<String> =
        faults.iter().take(40).map(|fault| fault.chars().take(400).collect()).collect();
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), shown.join("\n"));
}

#[test]
fn json_is_quoted_as_any_other_text_is() {
    let mut rng = fastrand::Rng::with_seed(7);
    for round in 0..2_000 {
        let letters = &['"', '\\', '!', '#', ']', 'é', '\u{a2}', '\n'][..1 + round % 8];
        let text: String = (0..rng.usize(..300)).filter_map(|_| rng.choice(letters)).collect();
        let mut quoted = Vec::new();
        adcp::types::json::write_json_str(&mut quoted, &text);
        assert_eq!(quoted, serde_json::to_vec(&text).unwrap(), "{text:?}");
    }
}
