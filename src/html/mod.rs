//! Reads HTML as a browser with scripting off does.
//!
//! A payload's bytes enter. [`sniff_encoding`] settles their encoding, and [`scan`] shows the
//! elements and text to a [`Visitor`] in one pass, without building a tree or copying the page.
//! [`select`] is the slow, general way: a whole tree and a CSS selector.

mod attributes;
mod body_text;
mod elements;
mod encoding;
mod open_elements;
mod raw_text;
mod scanner;
mod select;
mod sniff;
mod text;
mod tokenizer;
mod tree;
mod window;

pub use body_text::{BodyText, words};
pub use elements::{Kind, Namespace};
pub use encoding::{decode, sniff_encoding, to_utf8};
pub use scanner::{Element, Visitor, scan};
#[cfg(test)]
pub use select::parse;
pub use select::select;
pub use sniff::looks_like_html;
pub use text::{Collapsed, Text, attribute_value};
