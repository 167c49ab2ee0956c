//! The conditions that the index of `backlinks` can answer.

use std::collections::HashSet;

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::index::{self, IndexRoot};
use crate::urls;

/// From the narrowest to the widest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyColumn {
    Target,
    Host,
    Domain,
}

impl KeyColumn {
    pub fn index(self) -> usize {
        match self {
            Self::Target => 0,
            Self::Host => 2,
            Self::Domain => 3,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Target => "target",
            Self::Host => "target_host",
            Self::Domain => "target_domain",
        }
    }
}

/// The rows that have any of these values in a key column.
#[derive(Clone, Debug)]
pub struct Selection {
    pub column: KeyColumn,
    pub values: HashSet<String>,
}

impl Selection {
    pub fn new(column: KeyColumn, values: impl IntoIterator<Item = String>) -> Self {
        Self {
            column,
            values: values.into_iter().collect(),
        }
    }

    /// The best use of the index for a query with all of these conditions.
    pub fn narrowest(conditions: &[Expr]) -> Option<Self> {
        conditions
            .iter()
            .filter_map(Self::of_condition)
            .min_by_key(|selection| selection.column)
    }

    fn of_condition(condition: &Expr) -> Option<Self> {
        let among = |column: &Expr, values: &[Expr]| {
            let name = &column.try_as_col()?.name;
            let column = [KeyColumn::Target, KeyColumn::Host, KeyColumn::Domain]
                .into_iter()
                .find(|key| key.name() == name)?;
            let values = values
                .iter()
                .map(|value| Some(value.as_literal()?.try_as_str()??.to_owned()));
            Some(Self {
                column,
                values: values.collect::<Option<_>>()?,
            })
        };
        match condition {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::Eq,
                right,
            }) => among(left, std::slice::from_ref(right))
                .or_else(|| among(right, std::slice::from_ref(left))),
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::Or,
                right,
            }) => {
                let (mut left, right) = (Self::of_condition(left)?, Self::of_condition(right)?);
                left.values.extend(right.values);
                (left.column == right.column).then_some(left)
            }
            Expr::InList(list) if !list.negated => among(&list.expr, &list.list),
            _ => None,
        }
    }

    /// Whether the rows with this target are selected.
    pub fn holds(&self, target: &str) -> bool {
        match self.column {
            KeyColumn::Target => self.values.contains(target),
            KeyColumn::Host => urls::host(target).is_some_and(|host| self.values.contains(&*host)),
            KeyColumn::Domain => {
                urls::host(target).is_some_and(|host| self.values.contains(urls::domain(&host)))
            }
        }
    }

    /// Every selected row's key starts with one of these.
    pub(super) fn prefixes(&self, index: &IndexRoot) -> Vec<String> {
        let is_same_list = index.suffix_list == urls::SUFFIX_LIST_VERSION;
        let mut prefixes = Vec::new();
        for value in &self.values {
            let host = urls::host(value).unwrap_or_default();
            let parts: &[&str] = match self.column {
                KeyColumn::Target => &[&host, value],
                KeyColumn::Host => &[value],
                KeyColumn::Domain => {
                    prefixes.push(index::key(value, &[]));
                    continue;
                }
            };
            // Under another Public Suffix List, any ending of the host may have been its domain.
            let endings =
                std::iter::successors(Some(parts[0]), |name| Some(name.split_once('.')?.1));
            let domains =
                endings.filter(|&domain| !is_same_list || domain == urls::domain(parts[0]));
            prefixes.extend(domains.map(|domain| index::key(domain, parts)));
        }
        prefixes
    }

    pub(super) fn rows_of(&self, batch: &RecordBatch) -> BooleanArray {
        // Equal values lie together, so most rows need no hashing.
        let mut previous = (None, false);
        let is_selected = |value| {
            if value != previous.0 {
                previous = (
                    value,
                    value.is_some_and(|value: &str| self.values.contains(value)),
                );
            }
            Some(previous.1)
        };
        batch
            .column(self.column.index())
            .as_string_view()
            .iter()
            .map(is_selected)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_written_under_another_suffix_list_are_found() {
        let target = "https://blog.platform.example/";
        let selection = Selection::new(KeyColumn::Target, [target.to_owned()]);
        let stored_key = index::key("blog.platform.example", &["blog.platform.example", target]);
        let index = |suffix_list: &str| IndexRoot {
            suffix_list: suffix_list.into(),
            pages: Vec::new(),
        };
        assert!(selection.prefixes(&index("another")).contains(&stored_key));
        assert_eq!(
            selection.prefixes(&index(urls::SUFFIX_LIST_VERSION)),
            [index::key(
                "platform.example",
                &["blog.platform.example", target]
            )]
        );
    }
}
