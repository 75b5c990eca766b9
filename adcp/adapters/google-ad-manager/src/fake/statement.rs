//! The part of the Publisher Query Language that is `=` and `IN`, joined by `AND`.

use crate::xml::Element;

/// Each property, with the values that it may have.
pub struct Statement(Vec<(String, Vec<String>)>);

impl Statement {
    pub fn parse(statement: Option<&Element>) -> Result<Statement, String> {
        let unparsable = || "PublisherQueryLanguageSyntaxError.UNPARSABLE".to_owned();
        let statement = statement.ok_or_else(unparsable)?;
        let query = statement.text("query").split(" LIMIT ").next().unwrap_or_default();
        let mut conditions = Vec::new();
        for condition in query.strip_prefix("WHERE ").ok_or_else(unparsable)?.split(" AND ") {
            let (property, list) = condition
                .split_once(" = ")
                .or(condition.split_once(" IN "))
                .ok_or_else(unparsable)?;
            let mut values = Vec::new();
            for item in list.trim_matches(['(', ')']).split(", ") {
                let Some(key) = item.strip_prefix(':') else {
                    values.push(item.trim_matches('\'').to_owned());
                    continue;
                };
                let bound = statement.all("values").into_iter().find(|own| own.text("key") == key);
                let bound = bound.ok_or("StatementError.VARIABLE_NOT_BOUND_TO_VALUE")?;
                values.extend(
                    bound
                        .values("value/value")
                        .into_iter()
                        .chain(bound.values("value/values/value")),
                );
            }
            conditions.push((property.to_owned(), values));
        }
        Ok(Statement(conditions))
    }

    pub fn selects(&self, entity: &Element) -> bool {
        self.0
            .iter()
            .all(|(property, values)| values.iter().any(|own| own == entity.text(property)))
    }
}
