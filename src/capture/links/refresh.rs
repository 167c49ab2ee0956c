//! The URL in `5; url=next.html`, by the HTML standard's "shared declarative refresh steps".

/// The reference to go to, if the value is valid and names one.
pub fn target(content: &str) -> Option<&str> {
    let content = content.trim_ascii_start();
    let after_delay = content.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_separated =
        after_delay.starts_with(|c: char| c == ';' || c == ',' || c.is_ascii_whitespace());
    if after_delay.len() == content.len() || !is_separated {
        return None;
    }
    let rest = after_delay.trim_ascii_start();
    let rest = rest.trim_prefix([';', ',']).trim_ascii_start();
    let reference = after_url_label(rest).unwrap_or(rest);
    match reference.chars().next()? {
        quote @ ('"' | '\'') => reference[1..].split(quote).next(),
        _ => Some(reference),
    }
}

fn after_url_label(text: &str) -> Option<&str> {
    let (_, rest) = text
        .split_at_checked(3)
        .filter(|(label, _)| label.eq_ignore_ascii_case("url"))?;
    Some(
        rest.trim_ascii_start()
            .strip_prefix('=')?
            .trim_ascii_start(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets() {
        for content in ["0;url=a", " 1.5 , URL = 'a'b", ".5 a", "0;\"a"] {
            assert_eq!(target(content), Some("a"), "{content}");
        }
        assert_eq!(target("0; urls.html"), Some("urls.html"));
        for content in ["5", "5;", "0;url=", "url=a", ";a", "5x;a"] {
            assert_eq!(target(content), None, "{content}");
        }
    }
}
