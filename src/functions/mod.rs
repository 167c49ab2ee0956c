//! Our SQL functions. Each takes any of Arrow's string types, and gives NULL for NULL.

mod definition;
pub mod kernels;
mod spikes;

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, BooleanArray, ListBuilder, StringViewArray, StringViewBuilder, UInt64Array,
};
use datafusion::arrow::datatypes::DataType::{Boolean, UInt64, Utf8View};
use datafusion::common::exec_datafusion_err;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarUDF, Volatility, cast, create_udf};
use scraper::Selector;

use crate::urls::{self, UrlSpelling};
use crate::{html, wiki};
use definition::{Body, Rewrite, define, define_rewritten};
use kernels::{Bases, TextLists, map_part, map_text, text_list};

/// Every scalar function, ready to be registered.
pub fn all() -> Vec<ScalarUDF> {
    let text = |name, arity, body| define(name, arity, Utf8View, body);
    vec![
        text("url_host", 1..=1, |args| {
            Ok(Arc::new(kernels::hosts(&args[0])))
        }),
        text("url_domain", 1..=1, |args| {
            Ok(Arc::new(kernels::domains(&kernels::hosts(&args[0]))))
        }),
        text("host_domain", 1..=1, |args| {
            Ok(Arc::new(kernels::domains(&args[0])))
        }),
        text("url_tld", 1..=1, |args| {
            Ok(Arc::new(map_part(&kernels::hosts(&args[0]), |host| {
                urls::tld(host).map(Into::into)
            })))
        }),
        text("url_path", 1..=1, |args| {
            Ok(Arc::new(map_part(&args[0], urls::path)))
        }),
        text("url_query", 1..=1, |args| {
            Ok(Arc::new(map_part(&args[0], urls::query)))
        }),
        text("url_surt", 1..=1, |args| map_text(&args[0], urls::surt)),
        text("reverse_host", 1..=1, |args| {
            map_text(&args[0], |host| Some(urls::reverse_host(host)))
        }),
        text("url_strip_query", 1..=1, url_strip_query),
        text("url_clean", 1..=1, url_clean),
        text("short_key", 1..=1, |args| {
            Ok(Arc::new(map_part(&args[0], |text| {
                Some(kernels::short_key(text).into())
            })))
        }),
        text("url_project", 1..=1, |args| {
            map_text(&args[0], |url| wiki::projects::of_host(&urls::host(url)?))
        }),
        text("url_article", 1..=1, |args| {
            map_text(&args[0], wiki::titles::of_url)
        }),
        spikes::function(),
        text("url_resolve", 2..=2, url_resolve),
        define("has_known_tld", 1..=1, Boolean, |args| {
            Ok(Arc::new(BooleanArray::from_unary(
                &args[0],
                urls::has_known_tld,
            )))
        }),
        define("domain_hash", 1..=1, UInt64, domain_hash),
        define("url_addresses", 1..=1, text_list(), |args| {
            kernels::addresses(&args[0])
        }),
        define("url_rebase", 3..=3, text_list(), url_rebase),
        text("html_text", 1..=1, |args| map_text(&args[0], html_text)),
        define("words", 1..=1, text_list(), words),
        define("html_select", 2..=3, text_list(), html_select),
    ]
}

/// `dataset_url(url)`: the URL as a dataset with this `--urls` spells it.
///
/// No plan names it, so that a cluster's executors need to know nothing of the dataset.
pub fn dataset_url(spelling: UrlSpelling) -> ScalarUDF {
    let (body, rewrite): (Body, Rewrite) = match spelling {
        UrlSpelling::Exact => (
            |args| Ok(Arc::new(args[0].clone())),
            |url| cast(url, Utf8View),
        ),
        UrlSpelling::Clean => (url_clean, |url| call("url_clean", url)),
        UrlSpelling::NoDynamic => (url_strip_query, |url| call("url_strip_query", url)),
    };
    define_rewritten("dataset_url", body, rewrite)
}

fn call(name: &str, argument: Expr) -> Expr {
    let function = all().into_iter().find(|function| function.name() == name);
    function.expect("one of ours").call(vec![argument])
}

/// A function without arguments that tells SQL a fact about the dataset.
pub fn dataset_fact(name: &str, holds: bool) -> ScalarUDF {
    let value = move |_: &[ColumnarValue]| Ok(ColumnarValue::Scalar(holds.into()));
    create_udf(
        name,
        Vec::new(),
        Boolean,
        Volatility::Immutable,
        Arc::new(value),
    )
}

fn url_clean(args: &[StringViewArray]) -> Result<ArrayRef> {
    Ok(Arc::new(map_part(&args[0], |url| {
        Some(UrlSpelling::Clean.apply(url))
    })))
}

fn url_strip_query(args: &[StringViewArray]) -> Result<ArrayRef> {
    Ok(Arc::new(map_part(&args[0], |url| {
        Some(UrlSpelling::NoDynamic.apply(url))
    })))
}

fn url_resolve(args: &[StringViewArray]) -> Result<ArrayRef> {
    let mut bases = Bases::default();
    let resolve =
        |(base, reference): (Option<_>, Option<_>)| bases.parse(base?).resolve(reference?);
    let resolved = args[0].iter().zip(&args[1]).map(resolve);
    Ok(Arc::new(resolved.collect::<StringViewArray>()))
}

/// NULL hashes as the empty name, so that every target has its place in `backlinks`.
fn domain_hash(args: &[StringViewArray]) -> Result<ArrayRef> {
    let hashes = args[0]
        .iter()
        .map(|domain| urls::domain_hash(domain.unwrap_or_default()));
    Ok(Arc::new(UInt64Array::from_iter_values(hashes)))
}

fn url_rebase(args: &[StringViewArray]) -> Result<ArrayRef> {
    let mut lists = TextLists::default();
    let mut pages = Bases::default();
    for ((target, written_as), page) in args[0].iter().zip(&args[1]).zip(&args[2]) {
        let mut rebase = || Some(urls::rebase(target?, written_as?, pages.parse(page?)));
        lists.push(rebase());
    }
    Ok(lists.finish())
}

fn html_text(page: &str) -> Option<String> {
    let mut text = html::BodyText::default();
    _ = html::scan(page.as_bytes(), false, &mut text);
    Some(text.collapsed())
}

fn words(args: &[StringViewArray]) -> Result<ArrayRef> {
    let mut lists = ListBuilder::new(StringViewBuilder::new());
    for text in &args[0] {
        html::words(text.unwrap_or_default(), |word| {
            lists.values().append_value(word)
        });
        lists.append(text.is_some());
    }
    Ok(Arc::new(lists.finish()))
}

fn html_select(args: &[StringViewArray]) -> Result<ArrayRef> {
    let mut lists = TextLists::default();
    let mut parsed: Option<(&str, Selector)> = None;
    for (row, (page, css)) in args[0].iter().zip(&args[1]).enumerate() {
        if let Some(css) = css
            && parsed.as_ref().is_none_or(|(known, _)| *known != css)
        {
            let selector = Selector::parse(css)
                .map_err(|_| exec_datafusion_err!("html_select: '{css}' is no CSS selector"))?;
            parsed = Some((css, selector));
        }
        let attribute = args
            .get(2)
            .filter(|names| names.is_valid(row))
            .map(|names| names.value(row));
        let selector = css.and(parsed.as_ref());
        lists.push(
            page.zip(selector)
                .map(|(page, (_, selector))| html::select(page, selector, attribute)),
        );
    }
    Ok(lists.finish())
}
