//! An HTML payload to its links and the facts that it states about itself.
//!
//! The links are those of the HTML standard's tree with scripting off, resolved against the
//! first `<base href>` wherever it stands, with queries in the page's encoding.

mod robots;
mod srcset;

use std::ops::ControlFlow;

pub use robots::says_nofollow;

use super::links::{LinkId, LinkKind, LinkScope, LinkSet, MAX_ANCHOR_CHARS};
use crate::html::{
    self, BodyText, Collapsed, Element, Kind, Namespace, Text, Visitor, attribute_value,
};

pub(super) const MAX_TITLE_CHARS: usize = 1024;
pub(super) const MAX_LANG_CHARS: usize = 64;

/// What a page says of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PageFacts {
    /// The Encoding standard's name for the encoding that it was read in.
    pub charset: &'static str,
    /// The first `title`, with white space collapsed, unless that is empty.
    pub title: Option<String>,
    /// The language of the `html` element, or else of a `Content-Language` meta element.
    pub lang: Option<String>,
    /// A `<meta name=robots>` forbids following the links.
    pub robots_nofollow: bool,
}

/// Adds the page's links to `links`, which has begun on the page's URL.
///
/// Links already there, as from HTTP headers, are untouched by the page's base and encoding.
/// `text`, if given, becomes that of the body.
pub fn read_html(
    payload: &[u8],
    http_charset: Option<&str>,
    is_xhtml: bool,
    links: &mut LinkSet,
    mut text: Option<&mut BodyText>,
) -> PageFacts {
    let encoding = html::sniff_encoding(payload, http_charset, links.tld(), is_xhtml);
    let page = html::to_utf8(payload, encoding);
    links.set_encoding(encoding);
    let before_page = links.checkpoint();
    let mut reader = Reader::new(links);
    if reader.scan(&page, is_xhtml, text.as_deref_mut()).is_break() {
        // The base also governs the links before it, so the scan starts over with it known.
        links.roll_back(before_page);
        reader = Reader::new(links);
        _ = reader.scan(&page, is_xhtml, text);
    }
    reader.finish(encoding.name())
}

/// An `a` whose link still wants text.
struct OpenAnchor<'a> {
    link: LinkId,
    /// Its number in the scan.
    number: u32,
    first_alt: Option<&'a [u8]>,
}

struct Reader<'a, 'l> {
    links: &'l mut LinkSet,
    anchor: Option<OpenAnchor<'a>>,
    anchor_text: Collapsed,
    title: Option<Text<'a>>,
    lang: Option<&'a [u8]>,
    content_language: Option<&'a [u8]>,
    robots_nofollow: bool,
}

impl<'a> Visitor<'a> for Reader<'a, '_> {
    #[inline]
    fn element(&mut self, element: &Element<'a>) -> ControlFlow<()> {
        match (element.kind, element.namespace) {
            (Kind::A, _) => self.open_anchor(element),
            (Kind::Base, Namespace::Html) if !self.links.has_base() => {
                if let [Some(href)] = element.attributes(["href"]) {
                    self.links.set_base(&attribute_value(href));
                    return ControlFlow::Break(());
                }
            }
            (Kind::Area, Namespace::Html) => {
                let [href, rel, alt] = element.attributes(["href", "rel", "alt"]);
                self.add(LinkKind::Anchor, href, rel, alt);
            }
            (Kind::Frame | Kind::Iframe, Namespace::Html) => {
                self.add_attribute(LinkKind::Frame, element, "src")
            }
            (Kind::Meta, Namespace::Html) => self.meta(element),
            (Kind::Title, Namespace::Html) => self.title = self.title.or(element.raw_text),
            (Kind::Html, Namespace::Html) => {
                let [lang, xml_lang] = element.attributes(["lang", "xml:lang"]);
                self.lang = self.lang.or(lang).or(xml_lang);
            }
            (Kind::Image, Namespace::Html) => self.note_alt(element),
            _ => {}
        }
        if self.links.scope() == LinkScope::All {
            self.add_resources(element);
        }
        ControlFlow::Continue(())
    }

    #[inline(always)]
    fn wants_text(&self, anchor: u32) -> bool {
        (anchor != 0) & self.anchor.is_some()
    }

    fn text(&mut self, text: Text<'a>, anchor: u32) {
        if self.is_anchor_text(anchor) {
            self.anchor_text.push_text(text);
        }
    }
}

impl<'a, 'l> Reader<'a, 'l> {
    fn new(links: &'l mut LinkSet) -> Self {
        Self {
            links,
            anchor: None,
            anchor_text: Collapsed::new(MAX_ANCHOR_CHARS),
            title: None,
            lang: None,
            content_language: None,
            robots_nofollow: false,
        }
    }

    fn scan(
        &mut self,
        page: &'a [u8],
        is_xhtml: bool,
        text: Option<&mut BodyText>,
    ) -> ControlFlow<()> {
        let Some(text) = text else {
            return html::scan(page, is_xhtml, self);
        };
        text.0.clear();
        html::scan(page, is_xhtml, &mut (self, text))
    }

    fn finish(mut self, charset: &'static str) -> PageFacts {
        self.close_anchor();
        if self.robots_nofollow {
            self.links.mark_nofollow();
        }
        let collapse = |text: Option<Text>, max_chars| {
            let mut collapsed = Collapsed::new(max_chars);
            collapsed.push_text(text?);
            Some(collapsed.as_str().to_owned()).filter(|text| !text.is_empty())
        };
        PageFacts {
            charset,
            title: collapse(self.title, MAX_TITLE_CHARS),
            lang: collapse(
                self.lang.or(self.content_language).map(Text::Escaped),
                MAX_LANG_CHARS,
            ),
            robots_nofollow: self.robots_nofollow,
        }
    }

    fn open_anchor(&mut self, element: &Element<'a>) {
        self.close_anchor();
        let [mut href, rel] = element.attributes(["href", "rel"]);
        if href.is_none() && element.namespace == Namespace::Svg {
            [href] = element.attributes(["xlink:href"]);
        }
        let link = self.add(LinkKind::Anchor, href, rel, None);
        self.anchor = link.map(|link| OpenAnchor {
            link,
            number: element.anchor,
            first_alt: None,
        });
    }

    /// The tree reopens an `a` that another element's end closed. Such a copy has a higher number,
    /// and gives the text only if the original had none.
    fn is_anchor_text(&mut self, number: u32) -> bool {
        let Some(anchor) = &mut self.anchor else {
            return false;
        };
        if anchor.number != 0 && number > anchor.number && self.anchor_text.as_str().is_empty() {
            anchor.number = number;
        }
        number == anchor.number
    }

    fn note_alt(&mut self, image: &Element<'a>) {
        if image.anchor != 0
            && self.is_anchor_text(image.anchor)
            && let Some(OpenAnchor {
                first_alt: alt @ None,
                ..
            }) = &mut self.anchor
        {
            *alt = image.attributes(["alt"])[0].filter(|alt| !alt.trim_ascii().is_empty());
        }
    }

    fn close_anchor(&mut self) {
        if let Some(anchor) = self.anchor.take() {
            self.links.set_text(anchor.link, self.anchor_text.as_str());
            if let Some(alt) = anchor
                .first_alt
                .filter(|_| self.anchor_text.as_str().is_empty())
            {
                self.links.set_alt(anchor.link, &attribute_value(alt));
            }
            self.anchor_text.clear();
        }
    }

    fn meta(&mut self, element: &Element<'a>) {
        let [http_equiv, name, Some(content)] =
            element.attributes(["http-equiv", "name", "content"])
        else {
            return;
        };
        if is(http_equiv, "refresh") {
            self.links.add_refresh(&attribute_value(content));
        } else if is(http_equiv, "content-language") {
            self.content_language = Some(content);
        } else if is(name, "robots") {
            self.robots_nofollow |= says_nofollow(&attribute_value(content));
        }
    }

    /// Adds the kinds that only [`LinkScope::All`] keeps.
    fn add_resources(&mut self, element: &Element<'a>) {
        if element.namespace == Namespace::Svg {
            let kind = match element.kind {
                Kind::Image => LinkKind::Image,
                Kind::Script => LinkKind::Script,
                _ => return,
            };
            let [href, xlink_href] = element.attributes(["href", "xlink:href"]);
            self.add(kind, href.or(xlink_href), None, None);
            return;
        }
        match element.kind {
            _ if element.namespace != Namespace::Html => {}
            Kind::Image | Kind::Source => {
                let [src, srcset, alt] = element.attributes(["src", "srcset", "alt"]);
                let kind = if element.kind == Kind::Image {
                    LinkKind::Image
                } else {
                    LinkKind::Media
                };
                self.add(kind, src, None, alt);
                let [srcset, alt] =
                    [srcset, alt].map(|value| attribute_value(value.unwrap_or_default()));
                let alt = Collapsed::new(MAX_ANCHOR_CHARS).set(&alt).to_owned();
                for reference in srcset::references(&srcset) {
                    self.links.add(LinkKind::Image, reference, &alt, "");
                }
            }
            Kind::Script => self.add_attribute(LinkKind::Script, element, "src"),
            Kind::Audio | Kind::Track | Kind::Embed => {
                self.add_attribute(LinkKind::Media, element, "src")
            }
            Kind::Video => {
                self.add_attribute(LinkKind::Media, element, "src");
                self.add_attribute(LinkKind::Image, element, "poster");
            }
            Kind::Object => self.add_attribute(LinkKind::Media, element, "data"),
            Kind::Form => self.add_attribute(LinkKind::Form, element, "action"),
            Kind::Button | Kind::Input => {
                let [action, input_type, src, alt] =
                    element.attributes(["formaction", "type", "src", "alt"]);
                self.add(LinkKind::Form, action, None, None);
                self.add(
                    LinkKind::Image,
                    src.filter(|_| is(input_type, "image")),
                    None,
                    alt,
                );
            }
            Kind::Link => {
                if let [Some(href), rel] = element.attributes(["href", "rel"]) {
                    self.links.add_link_element(
                        &attribute_value(href),
                        &attribute_value(rel.unwrap_or_default()),
                    );
                }
            }
            _ => {}
        }
    }

    fn add_attribute(&mut self, kind: LinkKind, element: &Element, name: &str) {
        self.add(kind, element.attributes([name])[0], None, None);
    }

    /// Adds an occurrence from attribute values, and returns its link if that has no text yet.
    fn add(
        &mut self,
        kind: LinkKind,
        reference: Option<&[u8]>,
        rel: Option<&[u8]>,
        alt: Option<&[u8]>,
    ) -> Option<LinkId> {
        let rel = rel.map(attribute_value).unwrap_or_default();
        let link = self
            .links
            .add_occurrence(kind, &attribute_value(reference?), &rel)?;
        if let Some(alt) = alt {
            self.links.set_alt(link, &attribute_value(alt));
        }
        Some(link)
    }
}

fn is(value: Option<&[u8]>, keyword: &str) -> bool {
    value.is_some_and(|value| attribute_value(value).eq_ignore_ascii_case(keyword))
}

#[cfg(test)]
mod soup_tests;
#[cfg(test)]
mod tests;
