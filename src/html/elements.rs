//! Tag names as numbers, and what the HTML standard's tree builder knows of each.

use super::attributes::ends_name;

/// A tag name in lower case: its bytes if they fit, and otherwise a hash of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name(u64);

const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

impl Name {
    pub const fn of(name: &str) -> Self {
        Self::of_bytes(name.as_bytes())
    }

    const fn of_bytes(name: &[u8]) -> Self {
        let (mut key, mut index) = (0u64, 0);
        while index < name.len() {
            let byte = name[index].to_ascii_lowercase() as u64;
            key = if index < 8 {
                key | byte << (8 * index)
            } else {
                (key ^ byte).wrapping_mul(MIXER).rotate_left(29)
            };
            index += 1;
        }
        Self(key)
    }

    /// The name that `text` starts with, and its length.
    #[inline(always)]
    pub fn read(text: &[u8]) -> (Self, usize) {
        // Letters have bit 0x40, and nothing that ends a name has.
        if let Some(bytes) = text.first_chunk::<8>() {
            let word = u64::from_le_bytes(*bytes);
            let length = (!word & 0x4040_4040_4040_4040).trailing_zeros() as usize / 8;
            if length < 8 && ends_name(text[length]) {
                return (
                    Self((word | 0x2020_2020_2020_2020) & ((1 << (8 * length)) - 1)),
                    length,
                );
            }
        }
        let length = text
            .iter()
            .position(|&byte| ends_name(byte))
            .unwrap_or(text.len());
        (Self::of_bytes(&text[..length]), length)
    }

    /// The kind and traits of the HTML element of this name.
    #[inline(always)]
    pub fn describe(self) -> (Kind, Traits) {
        let (_, kind, traits) = TABLE[self.slot(&TABLE)];
        (kind, traits)
    }

    /// Whether text on its two sides stands apart on the screen. Unknown elements are inline.
    #[inline(always)]
    pub fn parts_words(self) -> bool {
        const ALSO: [Name; 7] = [
            Name::of("svg"),
            Name::of("title"),
            Name::of("option"),
            Name::of("input"),
            Name::of("legend"),
            Name::of("rt"),
            Name::of("text"),
        ];
        const WBR: Name = Name::of("wbr");
        (self.describe().1 & (BLOCK | SPECIAL | CONTENT) != 0 && self != WBR)
            || ALSO.contains(&self)
    }

    /// The slot that holds this name, or the free one where it would be.
    #[inline(always)]
    const fn slot(self, table: &Table) -> usize {
        let mut slot = (self.0.wrapping_mul(MIXER) >> (64 - SLOTS.ilog2())) as usize;
        while table[slot].0.0 != self.0 && table[slot].0.0 != 0 {
            slot = (slot + 1) % SLOTS;
        }
        slot
    }
}

/// The vocabulary that an element belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Namespace {
    Html,
    Svg,
    MathMl,
}

/// The elements that the tree builder or a visitor tells apart. Most bear their tag's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Other,
    A,
    Area,
    Audio,
    Base,
    Body,
    Button,
    Caption,
    /// `td` and `th`.
    Cell,
    /// `col` and `colgroup`.
    Column,
    /// `dd` and `dt`.
    Definition,
    Embed,
    Form,
    Frame,
    Frameset,
    Head,
    Heading,
    Html,
    Iframe,
    /// `img` and `image`.
    Image,
    Input,
    Li,
    Link,
    Math,
    Meta,
    Noembed,
    Noframes,
    Noscript,
    Object,
    P,
    Plaintext,
    Row,
    /// `tbody`, `thead` and `tfoot`.
    RowGroup,
    Script,
    Select,
    Source,
    Style,
    Svg,
    Table,
    Template,
    Textarea,
    Title,
    Track,
    Video,
    Xmp,
}

/// A set of the flags below.
pub type Traits = u16;

/// In the standard's "special" category: an end tag of another element does not pass it.
pub const SPECIAL: Traits = 1;
/// Bounds the default scope.
pub const SCOPE: Traits = 1 << 1;
/// Formatting elements opened outside it are not reopened inside it, nor the reverse.
pub const MARKER: Traits = 1 << 2;
/// Is reopened when another element's end tag closes it.
pub const FORMATTING: Traits = 1 << 3;
/// Closes an open `p`.
pub const BLOCK: Traits = 1 << 4;
/// Never has content.
pub const VOID: Traits = 1 << 5;
/// Ends SVG and MathML content.
pub const BREAKOUT: Traits = 1 << 6;
/// Rules out a later `frameset`.
pub const CONTENT: Traits = 1 << 7;
/// Does not start the body.
pub const IN_HEAD: Traits = 1 << 8;
/// Does not reopen formatting elements, though it is no block.
pub const UNFORMATTED: Traits = 1 << 9;
/// Holds text and no markup.
pub const RAW: Traits = 1 << 10;
/// `ol` and `ul`, which bound the scope of `li`.
pub const LIST: Traits = 1 << 11;
/// Special, yet a new list item closes the previous one across it.
pub const LOOSE: Traits = 1 << 12;

const SECTION: Traits = SPECIAL | BLOCK;
const METADATA: Traits = IN_HEAD | UNFORMATTED;
const TABLE_PART: Traits = SPECIAL | UNFORMATTED;
const EMBEDDING: Traits = SPECIAL | SCOPE | MARKER | CONTENT;

#[rustfmt::skip]
const ELEMENTS: &[(&[&str], Kind, Traits)] = &[
    (&["a"], Kind::A, FORMATTING),
    (&["address"], Kind::Other, SECTION | LOOSE),
    (&["applet", "marquee"], Kind::Other, EMBEDDING),
    (&["area"], Kind::Area, VOID | CONTENT),
    (&["article", "aside", "details", "dialog", "dir", "fieldset", "figcaption", "figure"], Kind::Other, SECTION),
    (&["audio"], Kind::Audio, 0),
    (&["b", "big", "code", "em", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"], Kind::Other, FORMATTING | BREAKOUT),
    (&["base"], Kind::Base, VOID | METADATA),
    (&["basefont", "bgsound"], Kind::Other, VOID | METADATA),
    (&["blockquote", "center", "dl", "menu"], Kind::Other, SECTION | BREAKOUT),
    (&["body"], Kind::Body, VOID | UNFORMATTED | BREAKOUT | CONTENT),
    (&["br"], Kind::Other, VOID | BREAKOUT | CONTENT),
    (&["button"], Kind::Button, SPECIAL | CONTENT),
    (&["caption"], Kind::Caption, TABLE_PART | SCOPE | MARKER),
    (&["col", "colgroup"], Kind::Column, TABLE_PART | VOID),
    (&["dd", "dt"], Kind::Definition, SECTION | BREAKOUT | CONTENT),
    (&["div"], Kind::Other, SECTION | LOOSE | BREAKOUT),
    (&["embed"], Kind::Embed, VOID | BREAKOUT | CONTENT),
    (&["font"], Kind::Other, FORMATTING),
    (&["footer", "header", "hgroup", "main", "nav", "search", "section", "summary"], Kind::Other, SECTION),
    (&["form"], Kind::Form, SECTION),
    (&["frame"], Kind::Frame, VOID),
    (&["frameset"], Kind::Frameset, VOID | METADATA),
    (&["h1", "h2", "h3", "h4", "h5", "h6"], Kind::Heading, SECTION | BREAKOUT),
    (&["head"], Kind::Head, VOID | METADATA | BREAKOUT),
    (&["hr"], Kind::Other, VOID | BLOCK | BREAKOUT | CONTENT),
    (&["html"], Kind::Html, VOID | METADATA),
    (&["iframe"], Kind::Iframe, RAW | UNFORMATTED | CONTENT),
    (&["image"], Kind::Image, VOID | CONTENT),
    (&["img"], Kind::Image, VOID | BREAKOUT | CONTENT),
    (&["input"], Kind::Input, VOID),
    (&["keygen", "wbr"], Kind::Other, VOID | CONTENT),
    (&["li"], Kind::Li, SECTION | BREAKOUT | CONTENT),
    (&["link"], Kind::Link, VOID | METADATA),
    (&["listing", "pre"], Kind::Other, SECTION | BREAKOUT | CONTENT),
    (&["math"], Kind::Math, 0),
    (&["meta"], Kind::Meta, VOID | METADATA | BREAKOUT),
    (&["noembed"], Kind::Noembed, RAW | UNFORMATTED),
    (&["noframes"], Kind::Noframes, RAW | METADATA),
    (&["noscript"], Kind::Noscript, SPECIAL | IN_HEAD),
    (&["object"], Kind::Object, EMBEDDING),
    (&["ol", "ul"], Kind::Other, SECTION | LIST | BREAKOUT),
    (&["p"], Kind::P, SECTION | LOOSE | BREAKOUT),
    (&["param"], Kind::Other, VOID | UNFORMATTED),
    (&["plaintext"], Kind::Plaintext, RAW | BLOCK),
    (&["ruby", "span", "sub", "sup", "var"], Kind::Other, BREAKOUT),
    (&["script"], Kind::Script, RAW | METADATA),
    (&["select"], Kind::Select, SPECIAL | SCOPE | CONTENT),
    (&["source"], Kind::Source, VOID | UNFORMATTED),
    (&["style"], Kind::Style, RAW | METADATA),
    (&["svg"], Kind::Svg, 0),
    (&["table"], Kind::Table, TABLE_PART | SCOPE | BREAKOUT | CONTENT),
    (&["tbody", "tfoot", "thead"], Kind::RowGroup, TABLE_PART),
    (&["td", "th"], Kind::Cell, TABLE_PART | SCOPE | MARKER),
    (&["template"], Kind::Template, EMBEDDING | METADATA),
    (&["textarea"], Kind::Textarea, RAW | UNFORMATTED | CONTENT),
    (&["title"], Kind::Title, RAW | METADATA),
    (&["tr"], Kind::Row, TABLE_PART),
    (&["track"], Kind::Track, VOID | UNFORMATTED),
    (&["video"], Kind::Video, 0),
    (&["xmp"], Kind::Xmp, RAW | BLOCK | CONTENT),
];

const SLOTS: usize = 1024;
type Table = [(Name, Kind, Traits); SLOTS];

/// An open-addressing hash table, sparse enough that a lookup is nearly always one load.
static TABLE: Table = {
    let mut table = [(Name(0), Kind::Other, 0); SLOTS];
    let mut row = 0;
    while row < ELEMENTS.len() {
        let (mut names, kind, traits) = ELEMENTS[row];
        while let [name, rest @ ..] = names {
            let name = Name::of(name);
            table[name.slot(&table)] = (name, kind, traits);
            names = rest;
        }
        row += 1;
    }
    table
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_is_found_in_any_case_and_at_the_end_of_input() {
        for &(names, kind, traits) in ELEMENTS {
            for name in names {
                for text in [
                    format!("{name}>"),
                    format!("{} class=a>", name.to_uppercase()),
                ] {
                    let (read, length) = Name::read(text.as_bytes());
                    assert_eq!((read.describe(), length), ((kind, traits), name.len()));
                }
            }
        }
        assert_eq!(Name::of("textareas").describe(), (Kind::Other, 0));
    }
}
