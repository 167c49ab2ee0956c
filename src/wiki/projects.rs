//! Project codes as the logs have them: a language, perhaps a mark for the mobile site, and a family.

/// Each with its mark in a code. Wikipedia has none.
const FAMILIES: [(&str, &str); 11] = [
    ("wikipedia", ""),
    ("wikibooks", ".b"),
    ("wiktionary", ".d"),
    ("wikimedia", ".m"),
    ("wikinews", ".n"),
    ("wikiquote", ".q"),
    ("wikisource", ".s"),
    ("wikiversity", ".v"),
    ("wikivoyage", ".voy"),
    ("mediawiki", ".w"),
    ("wikidata", ".wd"),
];
/// Sites of wikimedia.org, for which a lone `.m` is the family and not the mobile site.
const OF_WIKIMEDIA: [&str; 8] = [
    "commons",
    "incubator",
    "meta",
    "outreach",
    "quality",
    "species",
    "strategy",
    "usability",
];

/// The code of the desktop site, and whether `code` is that of the mobile one.
pub fn of_code(code: &str) -> (String, bool) {
    let code = code.to_ascii_lowercase();
    let mut parts: Vec<&str> = code.split('.').collect();
    let is_mobile = match parts[..] {
        [site, "m"] if OF_WIKIMEDIA.contains(&site) => false,
        ["m" | "zero", _] => {
            parts[0] = "www";
            true
        }
        [_, "m" | "zero", ..] => {
            parts.remove(1);
            true
        }
        _ => false,
    };
    (parts.join("."), is_mobile)
}

/// `en` for `en.wikipedia.org` and `en.m.wikipedia.org`.
pub fn of_host(host: &str) -> Option<String> {
    let (sites, family) = host.strip_suffix(".org")?.rsplit_once('.')?;
    let (_, mark) = FAMILIES.iter().find(|(name, _)| *name == family)?;
    Some(of_code(&format!("{sites}{mark}")).0)
}

/// From a code, a host, or a database's name such as `enwiki`.
pub fn typed(text: &str) -> Option<String> {
    let text = text.trim().to_ascii_lowercase();
    let code = of_host(&text).or_else(|| of_host(&format!("{text}.org")));
    let code = code.unwrap_or_else(|| of_code(text.trim_suffix("wiki")).0);
    let is_plain = |sign: char| sign.is_ascii_alphanumeric() || ".-".contains(sign);
    (!code.is_empty() && code.chars().all(is_plain)).then_some(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mobile_sites_belong_to_their_project() {
        for (code, project, is_mobile) in [
            ("en", "en", false),
            ("En.m", "en", true),
            ("en.zero", "en", true),
            ("en.mw", "en.mw", false),
            ("en.m.d", "en.d", true),
            ("commons.m", "commons.m", false),
            ("commons.m.m", "commons.m", true),
            ("m.wd", "www.wd", true),
        ] {
            assert_eq!(of_code(code), (project.into(), is_mobile));
        }
        for text in ["DE", "de.m", "dewiki", "de.wikipedia", "de.m.wikipedia.org"] {
            assert_eq!(typed(text).as_deref(), Some("de"), "{text}");
        }
        assert_eq!(
            of_host("commons.wikimedia.org").as_deref(),
            Some("commons.m")
        );
        assert_eq!((of_host("en.example.org"), typed("e n")), (None, None));
    }
}
