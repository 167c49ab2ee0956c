//! A page's encoding in the HTML standard's order: byte order mark, HTTP header, `<meta>`, detection.

use std::borrow::Cow;
use std::ops::ControlFlow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252, X_USER_DEFINED};

use super::elements::{Kind, Name};
use super::scanner::{Element, Visitor, scan};
use super::tokenizer::{Markup, Tokenizer};

const PRESCAN_BYTES: usize = 1024;
/// The detector is slow, and long since sure after this much.
const DETECTED_BYTES: usize = 64 << 10;
const META_ATTRIBUTES: [&str; 3] = ["charset", "http-equiv", "content"];
const ESCAPE: u8 = 0x1b;

/// The page as text, with its encoding. Valid UTF-8 is not copied.
///
/// `tld` is the top-level domain that the page came from, which helps detection.
pub fn decode<'a>(
    payload: &'a [u8],
    http_charset: Option<&str>,
    tld: Option<&str>,
) -> (Cow<'a, str>, &'static Encoding) {
    let encoding = sniff_encoding(payload, http_charset, tld, false);
    (encoding.decode_with_bom_removal(payload).0, encoding)
}

/// The page as [`scan`] takes it. A page in UTF-8 is neither copied nor validated.
pub fn to_utf8<'a>(payload: &'a [u8], encoding: &'static Encoding) -> Cow<'a, [u8]> {
    if encoding == UTF_8 {
        return payload.trim_prefix(b"\xef\xbb\xbf").into();
    }
    match encoding.decode_with_bom_removal(payload).0 {
        Cow::Borrowed(text) => text.as_bytes().into(),
        Cow::Owned(text) => text.into_bytes().into(),
    }
}

/// The encoding that a browser would end up reading the page in.
pub fn sniff_encoding(
    payload: &[u8],
    http_charset: Option<&str>,
    tld: Option<&str>,
    is_xhtml: bool,
) -> &'static Encoding {
    let start = &payload[..payload.len().min(PRESCAN_BYTES)];
    Encoding::for_bom(payload)
        .map(|(encoding, _)| encoding)
        .or_else(|| Encoding::for_label(http_charset?.trim_matches(['"', '\'', ' ']).as_bytes()))
        .or_else(|| xml_declaration(start).filter(|_| is_xhtml))
        .or_else(|| first_meta_element(payload, is_xhtml))
        .or_else(|| prescan(start))
        .or_else(|| xml_declaration(start))
        .unwrap_or_else(|| detect(payload, tld))
}

/// A browser that meets the declaration late reads the page again, so its place does not matter.
fn first_meta_element(payload: &[u8], is_xhtml: bool) -> Option<&'static Encoding> {
    struct Declared(Option<&'static Encoding>);

    impl Visitor<'_> for Declared {
        fn element(&mut self, element: &Element) -> ControlFlow<()> {
            if element.kind == Kind::Meta {
                self.0 = meta_encoding(element.attributes(META_ATTRIBUTES));
            }
            if self.0.is_some() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        }
    }

    let mut declared = Declared(None);
    _ = scan(payload, is_xhtml, &mut declared);
    declared.0
}

/// The standard's prescan also sees a `<meta>` that is no element, as in an unclosed `title`.
fn prescan(start: &[u8]) -> Option<&'static Encoding> {
    let mut tokenizer = Tokenizer::new(start);
    loop {
        tokenizer.text();
        if let Markup::Start(tag) = tokenizer.markup(false)?
            && tag.name == Name::of("meta")
            && let Some(encoding) = meta_encoding(tag.attributes.values(META_ATTRIBUTES))
        {
            return Some(encoding);
        }
    }
}

fn meta_encoding([charset, http_equiv, content]: [Option<&[u8]>; 3]) -> Option<&'static Encoding> {
    charset.and_then(declared).or_else(|| {
        http_equiv.filter(|name| name.eq_ignore_ascii_case(b"content-type"))?;
        declared(parameter(content?, b"charset")?)
    })
}

fn xml_declaration(start: &[u8]) -> Option<&'static Encoding> {
    match start {
        [b'<', 0, b'?', 0, b'x', 0, ..] => Some(UTF_16LE),
        [0, b'<', 0, b'?', 0, b'x', ..] => Some(UTF_16BE),
        _ => {
            let declaration = start
                .strip_prefix(b"<?xml")?
                .split(|&byte| byte == b'>')
                .next()?;
            declared(parameter(declaration, b"encoding")?)
        }
    }
}

/// A label that could be read as ASCII cannot be right in naming UTF-16.
fn declared(label: &[u8]) -> Option<&'static Encoding> {
    Encoding::for_label(label).map(|encoding| match encoding {
        _ if encoding == UTF_16LE || encoding == UTF_16BE => UTF_8,
        _ if encoding == X_USER_DEFINED => WINDOWS_1252,
        _ => encoding,
    })
}

/// The value after the first `name=`, quoted or not.
fn parameter<'a>(text: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    let value = text
        .windows(name.len())
        .enumerate()
        .find_map(|(at, found)| {
            let after = found
                .eq_ignore_ascii_case(name)
                .then(|| &text[at + name.len()..])?;
            after.trim_ascii_start().strip_prefix(b"=")
        })?;
    match value.trim_ascii_start() {
        [quote @ (b'"' | b'\''), rest @ ..] => Some(&rest[..memchr::memchr(*quote, rest)?]),
        bare => bare
            .split(|&byte| byte == b';' || byte.is_ascii_whitespace())
            .next(),
    }
}

fn detect(payload: &[u8], tld: Option<&str>) -> &'static Encoding {
    // A capture may be cut in the middle of a character.
    let is_utf8 = simdutf8::compat::from_utf8(payload)
        .map_or_else(|error| error.error_len().is_none(), |_| true);
    let first_escape = memchr::memchr(ESCAPE, payload);
    if is_utf8 && first_escape.is_none() {
        return UTF_8;
    }
    let plain = Encoding::ascii_valid_up_to(payload);
    let telling_from = if plain == payload.len() {
        first_escape.unwrap_or(0)
    } else {
        plain
    };
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    // Without escapes `>` is itself in every encoding, and markup in ASCII tells the detector nothing.
    payload[..payload.len().min(telling_from + DETECTED_BYTES)]
        .split_inclusive(|&byte| byte == b'>')
        .filter(|piece| first_escape.is_some() || !piece.is_ascii())
        .for_each(|piece| _ = detector.feed(piece, false));
    // The detector panics on any other label.
    let tld = tld.filter(|tld| {
        tld.bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    });
    detector.guess(tld.map(str::as_bytes), Utf8Detection::Allow)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(payload: &[u8], http_charset: Option<&str>) -> &'static str {
        decode(payload, http_charset, Some("Not.A.Label")).1.name()
    }

    #[test]
    fn each_source_outranks_the_next() {
        assert_eq!(name(b"\xff\xfea\0", Some("gbk")), "UTF-16LE");
        assert_eq!(name(b"<meta charset=euc-kr>", Some("gbk")), "GBK");
        assert_eq!(
            name(b"<?xml encoding='gbk'?><meta charset=euc-kr>", Some("none")),
            "EUC-KR"
        );
        assert_eq!(name(b"<?xml encoding='gbk'?>", None), "GBK");
    }

    #[test]
    fn meta_declarations() {
        assert_eq!(
            name(
                b"<meta content='a; Charset = \"sjis\"' http-equiv=Content-Type>",
                None
            ),
            "Shift_JIS"
        );
        assert_eq!(
            name(
                b"<meta content='charset=sjis'><!--<meta charset=gbk>-->",
                None
            ),
            "UTF-8"
        );
        assert_eq!(name(b"<meta charset=utf-16>", None), "UTF-8");
        assert_eq!(name(b"<title><meta charset=gbk>", None), "GBK");
        assert_eq!(
            name(format!("{:2000}<meta charset=gbk>", "").as_bytes(), None),
            "GBK"
        );
    }

    #[test]
    fn undeclared_encodings_are_detected() {
        for (encoding, text) in [
            (
                encoding_rs::WINDOWS_1251,
                "<p>Это страница о старых сайтах и ссылках между ними.",
            ),
            (
                encoding_rs::SHIFT_JIS,
                "<p>これは古いサイトについてのページです。",
            ),
            (
                encoding_rs::ISO_2022_JP,
                "<p>これは古いサイトについてのページです。",
            ),
        ] {
            assert_eq!(
                decode(&encoding.encode(text).0, None, None),
                (text.into(), encoding)
            );
        }
        assert_eq!(name(b"\xc3\xa9 cut \xc3", None), "UTF-8");
    }

    #[test]
    fn passing_over_markup_changes_no_guess() {
        use encoding_rs::{BIG5, EUC_KR, GBK, KOI8_U, SHIFT_JIS, WINDOWS_1250, WINDOWS_1255};
        for (encoding, text) in [
            (WINDOWS_1252, "Größe n.º 1 café © l’été"),
            (WINDOWS_1250, "Příliš žluťoučký kůň"),
            (WINDOWS_1255, "דף על אתרים ישנים, וקישורים."),
            (KOI8_U, "Это страница о старых сайтах"),
            (SHIFT_JIS, "古い サイト の 表"),
            (GBK, "关于 旧 网站 的 页面"),
            (BIG5, "關於 舊 網站 的 頁面"),
            (EUC_KR, "오래된 사이트에 관한 페이지"),
        ] {
            let mut page = String::from("<html><p class=A>");
            for word in text.split(' ') {
                page += &format!("{word}<br><a href='/X.html'>Plain Words</a><b>{word} 2</b>");
                let bytes = encoding.encode(&page).0;
                let mut whole = EncodingDetector::new(Iso2022JpDetection::Allow);
                whole.feed(&bytes, false);
                let expected = whole.guess(None, Utf8Detection::Allow);
                assert_eq!(detect(&bytes, None), expected, "{page}");
            }
        }
    }

    #[test]
    fn valid_utf8_is_borrowed() {
        assert!(matches!(
            decode("\u{feff}é".as_bytes(), None, None).0,
            Cow::Borrowed("é")
        ));
    }
}
