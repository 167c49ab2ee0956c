//! One pass over a page, showing a visitor the elements and text that the standard's tree would hold.
//!
//! They come in the order of the source. Comments, the contents of templates, tags that the tree
//! builder ignores and a body that a frameset replaces are left out. Time is linear, memory constant.

use std::ops::ControlFlow;

use super::attributes::Attributes;
use super::elements::{Kind, Name, Namespace, RAW};
use super::raw_text::{script_length, text_length};
use super::text::Text;
use super::tokenizer::{Markup, Tag, Tokenizer};
use super::tree::{Phase, Tree};

/// An element, as its start tag gives it.
pub struct Element<'a> {
    /// What the tag's name means in HTML, whatever the namespace.
    pub kind: Kind,
    /// The vocabulary that it belongs to.
    pub namespace: Namespace,
    /// The contents of `title`, `script` and the other elements that hold only text.
    pub raw_text: Option<Text<'a>>,
    /// The number of the innermost `a` that it is or lies in, or zero. Numbers rise along the page.
    pub anchor: u32,
    attributes: Attributes<'a>,
}

impl<'a> Element<'a> {
    /// The values of the attributes with these lower-case names, still to be decoded.
    #[inline(always)]
    pub fn attributes<const N: usize>(&self, names: [&str; N]) -> [Option<&'a [u8]>; N] {
        self.attributes.values(names)
    }
}

/// Receives a page from [`scan`].
pub trait Visitor<'a> {
    /// Receives each element whose kind is not [`Kind::Other`]. `Break` ends the scan.
    fn element(&mut self, element: &Element<'a>) -> ControlFlow<()>;

    /// Whether [`text`](Self::text) is to receive the text at hand, given its [`Element::anchor`].
    fn wants_text(&self, _anchor: u32) -> bool {
        false
    }

    /// Receives the text outside scripts, styles and other raw text.
    fn text(&mut self, _text: Text<'a>, _anchor: u32) {}

    /// Receives the name of every start and end tag, also of those that make no element.
    #[inline(always)]
    fn tag(&mut self, _name: Name) {}
}

/// Two visitors in one pass.
impl<'a, A: Visitor<'a>, B: Visitor<'a>> Visitor<'a> for (&mut A, &mut B) {
    fn element(&mut self, element: &Element<'a>) -> ControlFlow<()> {
        self.0.element(element)?;
        self.1.element(element)
    }

    fn wants_text(&self, anchor: u32) -> bool {
        self.0.wants_text(anchor) || self.1.wants_text(anchor)
    }

    fn text(&mut self, text: Text<'a>, anchor: u32) {
        if self.0.wants_text(anchor) {
            self.0.text(text, anchor);
        }
        if self.1.wants_text(anchor) {
            self.1.text(text, anchor);
        }
    }

    fn tag(&mut self, name: Name) {
        self.0.tag(name);
        self.1.tag(name);
    }
}

/// Scans a page in UTF-8, which need not be valid. Returns `Break` if the visitor ended the scan.
///
/// XHTML is read as forgivingly as HTML, except that `/>` closes any element and CDATA is text.
pub fn scan<'a>(html: &'a [u8], is_xhtml: bool, visitor: &mut impl Visitor<'a>) -> ControlFlow<()> {
    let mut scanner = Scanner {
        tokenizer: Tokenizer::new(html),
        tree: Tree::new(is_xhtml),
        body_is_replaced: None,
    };
    while scanner.step(visitor)? {}
    ControlFlow::Continue(())
}

#[derive(Clone)]
struct Scanner<'a> {
    tokenizer: Tokenizer<'a>,
    tree: Tree,
    /// Whether a frameset lies ahead of a blank body, once that has been looked up.
    body_is_replaced: Option<bool>,
}

impl<'a> Scanner<'a> {
    /// Reads some text and the markup after it. Gives false at the end of the page.
    #[inline(always)]
    fn step(&mut self, visitor: &mut impl Visitor<'a>) -> ControlFlow<(), bool> {
        let text = self.tokenizer.text();
        self.text(Text::Escaped(text), visitor);
        match self.tokenizer.markup(self.tree.allows_cdata()) {
            Some(Markup::Start(tag)) => {
                visitor.tag(tag.name);
                self.start_tag(&tag, visitor)?;
            }
            Some(Markup::End(name)) => {
                visitor.tag(name);
                self.tree.end_tag(name);
            }
            Some(Markup::Literal(text)) => self.text(Text::Literal(text), visitor),
            Some(Markup::Ignored) => {}
            None => return ControlFlow::Continue(false),
        }
        ControlFlow::Continue(true)
    }

    #[inline(always)]
    fn text(&mut self, text: Text<'a>, visitor: &mut impl Visitor<'a>) {
        // Whether there is any text is hard to predict, so that is asked last.
        if self.tree.is_changed_by_text() && !text.bytes().is_empty() {
            self.tree.text(text);
        }
        let parent = self.tree.current();
        if visitor.wants_text(parent.anchor)
            && !text.bytes().is_empty()
            && self.tree.phase == Phase::Body
            && !parent.in_template
            && !matches!(parent.kind, Kind::Script | Kind::Style)
        {
            visitor.text(text, parent.anchor);
        }
    }

    #[inline(always)]
    fn start_tag(&mut self, tag: &Tag<'a>, visitor: &mut impl Visitor<'a>) -> ControlFlow<()> {
        let (kind, traits) = tag.name.describe();
        let namespace = self.tree.start_tag(tag, kind, traits);
        let Some(namespace) = namespace.filter(|_| kind != Kind::Other) else {
            return ControlFlow::Continue(());
        };
        let is_raw =
            traits & RAW != 0 && namespace == Namespace::Html && !self.tree.closes_itself(tag);
        let raw_text = is_raw.then(|| self.raw_text(kind));
        if self.tree.current().in_template
            || self.tree.phase == Phase::BlankBody && self.body_is_replaced()
        {
            return ControlFlow::Continue(());
        }
        let anchor = self.tree.current().anchor;
        visitor.element(&Element {
            kind,
            namespace,
            raw_text,
            anchor,
            attributes: tag.attributes,
        })
    }

    /// Takes the contents of a raw-text element, and its end tag.
    fn raw_text(&mut self, kind: Kind) -> Text<'a> {
        let text = self.tokenizer.take(|rest| match kind {
            Kind::Script => script_length(rest),
            Kind::Iframe => text_length(rest, b"iframe"),
            Kind::Noembed => text_length(rest, b"noembed"),
            Kind::Noframes => text_length(rest, b"noframes"),
            Kind::Style => text_length(rest, b"style"),
            Kind::Textarea => text_length(rest, b"textarea"),
            Kind::Title => text_length(rest, b"title"),
            Kind::Xmp => text_length(rest, b"xmp"),
            _ => rest.len(),
        });
        if self.tokenizer.markup(false).is_none() {
            self.tokenizer.take(<[u8]>::len);
        }
        if matches!(kind, Kind::Title | Kind::Textarea) {
            Text::Escaped(text)
        } else {
            Text::Literal(text)
        }
    }

    /// Looks ahead, once, to the first content or frameset.
    #[cold]
    fn body_is_replaced(&mut self) -> bool {
        if self.body_is_replaced.is_none() {
            let mut ahead = Self {
                body_is_replaced: Some(true),
                ..self.clone()
            };
            while ahead.tree.phase == Phase::BlankBody
                && ahead.step(&mut Unseen) == ControlFlow::Continue(true)
            {}
            self.body_is_replaced = Some(matches!(ahead.tree.phase, Phase::Frameset(_)));
        }
        self.body_is_replaced == Some(true)
    }
}

struct Unseen;

impl Visitor<'_> for Unseen {
    fn element(&mut self, _: &Element) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}
