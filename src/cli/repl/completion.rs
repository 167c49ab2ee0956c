//! What the line editor knows of SQL: which words Tab offers, and when Enter ends an entry.
//!
//! After `from` and `join` only tables are offered. Elsewhere, columns are those of the tables
//! that the statement names, or of all tables while it names none.

use std::collections::{BTreeMap, BTreeSet};

use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};
use warcgraph::Session;

use crate::cli::sql::dot;
use crate::cli::sql::script::whole_commands;
use warcgraph::export::printable;

/// The parser's own list has a thousand words, most of them from other dialects.
const KEYWORDS: &str = "all analyze and as asc between by case cast copy create cross desc \
    describe distinct drop else end except exists explain false filter from full group having \
    ilike in inner intersect interval is join left like limit not null offset on or order outer \
    over partition recursive right select set show stored table then timestamp to true union \
    unnest using values view when where with";

#[derive(Default)]
pub struct Vocabulary {
    columns_by_table: BTreeMap<String, Vec<String>>,
    functions: Vec<String>,
    table_functions: Vec<String>,
}

impl Vocabulary {
    pub fn new(session: &Session) -> Self {
        let state = session.context().state();
        let functions = (state.scalar_functions().keys())
            .chain(state.higher_order_functions().keys())
            .chain(state.aggregate_functions().keys())
            .chain(state.window_functions().keys());
        Self {
            columns_by_table: BTreeMap::new(),
            functions: functions.cloned().collect(),
            table_functions: state.table_functions().keys().cloned().collect(),
        }
    }

    /// Catches up with the tables that were created or dropped since the last call.
    pub async fn learn_tables(&mut self, session: &Session) {
        let tables = session.table_names();
        self.columns_by_table
            .retain(|table, _| tables.contains(table));
        for table in tables {
            if self.columns_by_table.contains_key(&table) {
                continue;
            }
            // A table that cannot be opened is reported when a query uses it.
            let schema = session.cached_reader().table_schema(&table).await;
            let fields = schema.iter().flat_map(|schema| schema.fields());
            let columns = fields.map(|field| printable(field.name()).into_owned());
            self.columns_by_table.insert(table, columns.collect());
        }
    }

    /// Where the word before the cursor starts, and what it could become.
    fn candidates(&self, line: &str, cursor: usize) -> (usize, Vec<String>) {
        let typed = &line[..cursor];
        let before = typed.trim_end_matches(is_word_char);
        let is_dot_command = before.trim_start() == ".";
        let start = before.len() - usize::from(is_dot_command);
        let prefix = typed[start..].to_lowercase();
        let previous = before.split_whitespace().next_back().unwrap_or_default();

        let tables = self.columns_by_table.keys().map(String::as_str);
        let mut words: BTreeSet<&str> = BTreeSet::new();
        let mut keywords = "";
        match previous.to_lowercase().as_str() {
            _ if is_dot_command => words.extend(dot::NAMES),
            ".format" => words.extend(["table", "csv", "tsv", "json"]),
            ".schema" | "describe" => words.extend(tables),
            "from" | "join" => {
                words.extend(tables.chain(self.table_functions.iter().map(String::as_str)))
            }
            _ if before.ends_with('.') => words.extend(self.columns_in_scope(line)),
            _ => {
                words.extend(tables.chain(self.columns_in_scope(line)));
                words.extend(self.functions.iter().map(String::as_str));
                keywords = KEYWORDS;
            }
        }
        words.extend(keywords.split(' ').filter(|word| !word.is_empty()));
        let is_upper_case = typed[start..].starts_with(char::is_uppercase);
        let matches = words
            .into_iter()
            .filter(|word| word.to_lowercase().starts_with(&prefix));
        let spelled = matches.map(|word| {
            if is_upper_case && keywords.split(' ').any(|keyword| keyword == word) {
                word.to_uppercase()
            } else {
                word.to_owned()
            }
        });
        (start, spelled.collect())
    }

    fn columns_in_scope(&self, line: &str) -> impl Iterator<Item = &str> {
        let is_named = |table: &str| {
            line.split(|c| !is_word_char(c))
                .any(|word| word.eq_ignore_ascii_case(table))
        };
        let names_none = !self.columns_by_table.keys().any(|table| is_named(table));
        (self.columns_by_table.iter())
            .filter(move |(table, _)| names_none || is_named(table))
            .flat_map(|(_, columns)| columns.iter().map(String::as_str))
    }
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl Completer for Vocabulary {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.candidates(line, cursor))
    }
}

impl Validator for Vocabulary {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(match whole_commands(context.input()) {
            Some(_) => ValidationResult::Valid(None),
            None => ValidationResult::Incomplete,
        })
    }
}

impl Hinter for Vocabulary {
    type Hint = String;
}

impl Highlighter for Vocabulary {}

impl Helper for Vocabulary {}

#[cfg(test)]
mod tests {
    use super::*;

    /// Completes at the `|` in `line`.
    fn complete(line: &str) -> (usize, Vec<String>) {
        let vocabulary = Vocabulary {
            columns_by_table: BTreeMap::from([
                ("pages".into(), vec!["url".into(), "refers_to_url".into()]),
                ("reverse_links".into(), vec!["part".into()]),
            ]),
            functions: vec!["url_host".into()],
            table_functions: vec!["read_pages".into()],
        };
        vocabulary.candidates(&line.replace('|', ""), line.find('|').unwrap())
    }

    #[test]
    fn only_tables_follow_from() {
        assert_eq!(
            complete("select 1 FROM re|").1,
            ["read_pages", "reverse_links"]
        );
        assert_eq!(complete(".schema |").1, ["pages", "reverse_links"]);
    }

    #[test]
    fn columns_come_from_the_tables_named() {
        assert_eq!(complete("select ur|").1, ["url", "url_host"]);
        assert_eq!(complete("select ur| from reverse_links").1, ["url_host"]);
        assert_eq!(
            complete("select '潮', p.u| from pages p"),
            (16, vec!["url".into()])
        );
    }

    #[test]
    fn keywords_follow_the_case_typed() {
        assert_eq!(complete("SEL|").1, ["SELECT"]);
        assert_eq!(complete("sel|").1, ["select"]);
    }

    #[test]
    fn dot_commands_include_their_dot() {
        assert_eq!(complete(" .ta|"), (1, vec![".tables".into()]));
    }
}
