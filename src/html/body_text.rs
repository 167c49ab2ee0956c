//! The text of a page's body, and the words in any text.

use std::borrow::Cow;
use std::ops::ControlFlow;

use unicode_segmentation::UnicodeSegmentation;

use super::elements::{Kind, Name};
use super::scanner::{Element, Visitor};
use super::text::Text;

/// Anything longer is encoded data, and no one searches for it.
const MAX_WORD_BYTES: usize = 100;
const SOFT_HYPHEN: char = '\u{ad}';

const LOWER: u8 = 1;
const UPPER: u8 = 2;
const MARK: u8 = 4;
const BEYOND_ASCII: u8 = 8;
const CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([BEYOND_ASCII; 256], 0);
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'a'..=b'z' => LOWER,
            b'A'..=b'Z' => UPPER,
            b'0'..=b'9' => 0,
            _ => MARK,
        };
        byte += 1;
    }
    classes
};

/// Gathers text as it stands, with a space for each tag that parts words.
#[derive(Default)]
pub struct BodyText(pub String);

impl BodyText {
    /// With each run of white space as one space, and none at the ends.
    pub fn collapsed(&self) -> String {
        self.0.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn part(&mut self) {
        if !self.0.ends_with(' ') {
            self.0.push(' ');
        }
    }
}

impl<'a> Visitor<'a> for BodyText {
    fn element(&mut self, element: &Element<'a>) -> ControlFlow<()> {
        if let (Kind::Textarea | Kind::Xmp | Kind::Plaintext, Some(text)) =
            (element.kind, element.raw_text)
        {
            self.0.push_str(&text.decode());
            self.part();
        }
        ControlFlow::Continue(())
    }

    fn wants_text(&self, _: u32) -> bool {
        true
    }

    fn text(&mut self, text: Text<'a>, _: u32) {
        let bytes = text.bytes();
        let inner = bytes.trim_ascii();
        if bytes.first().is_some_and(u8::is_ascii_whitespace) {
            self.part();
        }
        if !inner.is_empty() {
            let inner = if matches!(text, Text::Escaped(_)) {
                Text::Escaped(inner)
            } else {
                Text::Literal(inner)
            };
            self.0.push_str(&inner.decode());
            if bytes.last().is_some_and(u8::is_ascii_whitespace) {
                self.part();
            }
        }
    }

    fn tag(&mut self, name: Name) {
        if name.parts_words() {
            self.part();
        }
    }
}

/// Shows `found` the words of Unicode's segmentation (UAX 29) that hold a letter, in lower case.
///
/// Each Chinese character and each hiragana is a word of its own.
pub fn words<'a>(text: &'a str, mut found: impl FnMut(Cow<'a, str>)) {
    for run in text.split_ascii_whitespace() {
        // Most runs are plain letters and digits, perhaps between marks that belong to no word.
        let core = run.trim_matches(|sign: char| sign.is_ascii_punctuation() && sign != '_');
        let classes = core
            .bytes()
            .fold(0, |all, byte| all | CLASSES[usize::from(byte)]);
        if classes & (LOWER | UPPER | BEYOND_ASCII) == 0 {
            continue;
        }
        if classes & (MARK | BEYOND_ASCII) == 0 && core.len() <= MAX_WORD_BYTES {
            found(if classes & UPPER == 0 {
                core.into()
            } else {
                core.to_ascii_lowercase().into()
            });
            continue;
        }
        for word in run
            .unicode_words()
            .filter(|word| word.len() <= MAX_WORD_BYTES && word.contains(char::is_alphabetic))
        {
            // Chinese and Japanese have a word for each character, and no case.
            if word
                .chars()
                .all(|sign| sign.is_ascii_lowercase() || ('\u{2e80}'..'\u{a000}').contains(&sign))
            {
                found(word.into());
                continue;
            }
            let mut word = word.to_lowercase();
            if !word.is_ascii() {
                // As people type them: a straight apostrophe, and no second dot on the i of İ.
                word = word.replace('\u{2019}', "'").replace("i\u{307}", "i");
            }
            word.retain(|character| character != SOFT_HYPHEN);
            found(word.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn words_of(text: &str) -> Vec<String> {
        let mut all = Vec::new();
        words(text, |word| all.push(word.into()));
        all
    }

    #[test]
    fn only_block_tags_part_words() {
        let html = "<title>no</title><p>un<b>bro</b><x-y>k</x-y>e<wbr>n<p>A&amp;B<br>c<script>no</script><td>d\n e<textarea>f</textarea>g<svg><title>h</title></svg>i";
        let mut text = BodyText::default();
        _ = crate::html::scan(html.as_bytes(), false, &mut text);
        assert_eq!(text.collapsed(), "unbroken A&B c d e f g h i");
    }

    #[test]
    fn words_are_spelled_as_they_are_typed() {
        assert_eq!(words_of("don’t İstanbul"), ["don't", "istanbul"]);
    }

    #[test]
    fn words_hold_a_letter_and_ideographs_stand_alone() {
        assert_eq!(
            words_of("Don't, 42 B2B ÉTÉ co\u{ad}op 東京タワー."),
            ["don't", "b2b", "été", "coop", "東", "京", "タワー"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_shortcuts_change_no_word(text in "[aZé1 ,.'_東(:\"\u{301}\n-]{0,20}") {
            let expected = text.unicode_words().filter(|word| word.contains(char::is_alphabetic)).map(str::to_lowercase);
            prop_assert_eq!(words_of(&text), expected.collect::<Vec<_>>());
        }
    }
}
