//! A model: one SQL query that bears its table's name.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::OnceLock;

use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::{DFParser, Statement};
use datafusion::sql::resolve::resolve_table_references;
use datafusion::sql::sqlparser::ast::{TableFactor, Visit, Visitor};

use crate::Result;
use crate::dataset::{BACKLINKS, Snapshot};

macro_rules! built_in {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../sql/", $name, ".sql")))),*]
    };
}

const BUILT_IN: &[(&str, &str)] = built_in![
    "anchors",
    "article_domains",
    "article_links",
    "article_redirects",
    "backlink_changes",
    "backlinks",
    "broken_links",
    "complete_days",
    "complete_logs",
    "content_index",
    "daily_timelines",
    "daily_views",
    "domain_graph",
    "domain_ranks",
    "domains",
    "host_graph",
    "host_ranks",
    "hourly_views",
    "link_changes",
    "links",
    "logged_hours",
    "onward_links",
    "outlinks",
    "page_index",
    "redirect_steps",
    "redirects",
    "related_topics",
    "repeated_captures",
    "reverse_links",
    "revisit_edges",
    "revisits",
    "search_pages",
    "spikes",
    "top_trends",
    "trends",
    "two_hop",
    "view_days",
    "view_logs",
    "word_counts",
    "word_index",
    "word_totals",
];

/// The keys of the header lines that are more than comments.
const DIRECTIVES: [&str; 4] = ["estimate", "order by", "reads", "stored"];

#[derive(Clone, Debug)]
pub struct Model {
    pub name: Cow<'static, str>,
    pub sql: Cow<'static, str>,
}

#[derive(Clone)]
struct ParsedModel {
    canonical_text: String,
    reads: BTreeSet<String>,
}

impl Model {
    pub fn built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.iter().map(|&(name, sql)| Self {
            name: name.into(),
            sql: sql.into(),
        })
    }

    /// The built-in models, and those that users have run on this dataset.
    pub fn all(snapshot: &Snapshot) -> impl Iterator<Item = Self> {
        let own = snapshot.settings().models.iter().map(|(name, sql)| Self {
            name: name.clone().into(),
            sql: sql.clone().into(),
        });
        let settings = snapshot.settings();
        own.chain(Self::built_in().filter(move |model| !settings.lacks(&model.name)))
    }

    pub fn named(snapshot: &Snapshot, name: &str) -> Option<Self> {
        Self::all(snapshot).find(|model| model.name == name)
    }

    /// The rest of the comment line that starts with `key` and a colon.
    pub fn header(&self, key: &str) -> Option<&str> {
        self.sql
            .lines()
            .find_map(|line| {
                line.strip_prefix("--")?
                    .trim_start()
                    .strip_prefix(key)?
                    .strip_prefix(':')
            })
            .map(str::trim)
    }

    /// Whether it is left a view when something that reads it is stored.
    pub fn is_view(&self) -> bool {
        self.header("stored") == Some("no")
    }

    /// Its rows as they are stored: sorted, if its header says how.
    pub async fn in_order(&self, context: &SessionContext) -> Result<DataFrame> {
        let mut query = format!("select * from \"{}\"", self.name);
        if let Some(keys) = self.header("order by") {
            context.sql("set warcgraph.group_by_sorting = true").await?;
            query += &format!(" order by {keys}");
        }
        Ok(context.sql(&query).await?)
    }

    /// Nothing tells whether archives outside the dataset have changed.
    pub fn reads_archives(&self) -> Result<bool> {
        Ok(self.reads()?.iter().any(|read| read.starts_with("read_")))
    }

    /// The tables and table functions that the query names, the tables that those functions read,
    /// and what the header lists as `-- reads: name, name`.
    pub fn reads(&self) -> Result<BTreeSet<String>> {
        Ok(self.parse()?.reads.clone())
    }

    /// Returns the parsed query and the directives as text, without comments or formatting.
    pub fn to_canonical_text(&self) -> Result<String> {
        Ok(self.parse()?.canonical_text.clone())
    }

    fn parse(&self) -> Result<Cow<'static, ParsedModel>> {
        // Each step of a build asks this of every stored model.
        static BUILT_IN_CACHE: [OnceLock<ParsedModel>; BUILT_IN.len()] =
            [const { OnceLock::new() }; _];
        let Some(index) = BUILT_IN.iter().position(|(_, sql)| *sql == self.sql) else {
            return self.parse_uncached().map(Cow::Owned);
        };
        Ok(Cow::Borrowed(
            BUILT_IN_CACHE[index].get_or_init(|| self.parse_uncached().expect("valid SQL")),
        ))
    }

    fn parse_uncached(&self) -> Result<ParsedModel> {
        let mut names = BTreeSet::new();
        let mut canonical_text = String::new();
        for key in DIRECTIVES {
            canonical_text.extend(self.header(key).map(|value| format!("-- {key}: {value}\n")));
        }
        for statement in DFParser::parse_sql(&self.sql)? {
            canonical_text += &statement.to_string();
            names.extend(
                resolve_table_references(&statement, true)?
                    .0
                    .iter()
                    .map(|table| table.table().to_owned()),
            );
            if let Statement::Statement(statement) = statement {
                _ = statement.visit(&mut TableArguments(&mut names));
            }
        }
        let listed = self.header("reads").unwrap_or_default().split(',');
        names.extend(
            listed
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(Into::into),
        );
        Ok(ParsedModel {
            canonical_text,
            reads: names,
        })
    }
}

/// Collects the tables that table functions read.
struct TableArguments<'a>(&'a mut BTreeSet<String>);

impl Visitor for TableArguments<'_> {
    type Break = ();

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table {
            name,
            args: Some(call),
            ..
        } = factor
        {
            let tables = call
                .args
                .iter()
                .map(|table| table.to_string().trim_matches('\'').to_ascii_lowercase());
            match name.to_string().trim_matches('"') {
                "source_lists" => self.0.extend([BACKLINKS.to_owned()]),
                name if super::calls::is_function(name) => self.0.extend(tables),
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonicalize(sql: &'static str) -> String {
        let model = Model {
            name: "test".into(),
            sql: sql.into(),
        };
        model.to_canonical_text().unwrap()
    }

    #[test]
    fn canonical_text_ignores_comments_and_formatting() {
        assert_eq!(
            canonicalize("-- order by: a\nselect a from t"),
            canonicalize(
                "-- One row is: a row.\n--  order by:  a\nSELECT a /* dataset_url */\n  FROM t; -- end"
            ),
        );
    }

    #[test]
    fn canonical_text_covers_the_query_and_each_directive() {
        let variants = [
            "select 'a' from t",
            "select 'A' from t",
            "select 'a -- b' from t",
            "-- order by: a\nselect 'a' from t",
            "-- order by: a desc\nselect 'a' from t",
            "-- stored: no\nselect 'a' from t",
            "-- reads: u\nselect 'a' from t",
            "-- estimate: select 1, 2\nselect 'a' from t",
        ];
        assert_eq!(
            BTreeSet::from(variants.map(canonicalize)).len(),
            variants.len()
        );
    }
}
