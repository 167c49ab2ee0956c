//! A title as it was requested enters; the article that it names leaves, if it names one.

use std::borrow::Cow;
use std::str::Utf8Error;
use std::sync::LazyLock;

use foldhash::HashSet;
use percent_encoding::percent_decode;

use crate::lanes::contains_any;

/// In lower case. These work in every language, and each has a talk namespace too.
const NAMESPACES: &str = "book|category|draft|education_program|event|file|gadget|gadget_definition|help|http|https|\
    image|media|mediawiki|module|mos|portal|project|special|talk|template|timedtext|topic|user|wikipedia|wp";
/// A language, its main page, and its own names for namespaces.
const LOCAL: [(&str, &str, &str); 10] = [
    (
        "de",
        "Hauptseite",
        "benutzer|benutzer_diskussion|benutzerin|bild|datei|diskussion|hilfe|kategorie|spezial|vorlage|wikipedia_diskussion",
    ),
    (
        "es",
        "Portada",
        "archivo|ayuda|categoría|discusión|especial|imagen|plantilla|usuaria|usuario|usuario_discusión",
    ),
    (
        "fr",
        "Accueil",
        "aide|catégorie|discussion|discussion_utilisateur|fichier|modèle|portail|projet|spécial|utilisateur|utilisatrice|wikipédia",
    ),
    (
        "it",
        "Pagina_principale",
        "aiuto|categoria|discussione|discussioni_utente|portale|progetto|speciale|utente",
    ),
    (
        "ja",
        "メインページ",
        "ノート|ファイル|利用者|利用者‐会話|特別|画像",
    ),
    (
        "nl",
        "Hoofdpagina",
        "bestand|categorie|gebruiker|overleg|overleg_gebruiker|portaal|sjabloon|speciaal",
    ),
    (
        "pl",
        "Strona_główna",
        "dyskusja|dyskusja_wikipedysty|kategoria|plik|pomoc|specjalna|szablon|wikipedysta|wikiprojekt",
    ),
    (
        "pt",
        "Página_principal",
        "ajuda|categoria|discussão|especial|ficheiro|imagem|predefinição|usuário|usuário(a)|wikipédia",
    ),
    (
        "ru",
        "Заглавная_страница",
        "википедия|категория|обсуждение|обсуждение_участника|портал|проект|служебная|справка|участник|файл|шаблон",
    ),
    (
        "sv",
        "Huvudsida",
        "användardiskussion|användare|diskussion|fil|hjälp|kategori|mall",
    ),
];
const MEDIA_ENDINGS: [&str; 14] = [
    "gif", "ico", "jpeg", "jpg", "mp3", "oga", "ogg", "ogv", "pdf", "png", "svg", "tif", "tiff",
    "webm",
];

/// Percent-decoded, cut at `#`, and with underscores for spaces. A `+` is a plus.
#[inline]
pub fn normalise(requested: &[u8]) -> Result<Cow<'_, str>, Utf8Error> {
    if !contains_any(requested, b"%# ") {
        return str::from_utf8(requested).map(Cow::Borrowed);
    }
    let decoded: Vec<u8> = percent_decode(requested)
        .take_while(|&byte| byte != b'#')
        .collect();
    Ok(str::from_utf8(&decoded)?.replace(' ', "_").into())
}

/// What is no article in one project.
pub struct Rules {
    main_page: &'static str,
    namespaces: HashSet<&'static str>,
}

/// One for each of `LOCAL`, and a last for all other languages.
static RULES: LazyLock<Vec<Rules>> = LazyLock::new(|| {
    LOCAL
        .iter()
        .chain([&("", "", "")])
        .map(Rules::new)
        .collect()
});

impl Rules {
    pub fn of(project: &str) -> &'static Self {
        let local = LOCAL
            .iter()
            .position(|(language, ..)| project.split('.').next() == Some(language));
        &RULES[local.unwrap_or(LOCAL.len())]
    }

    fn new(&(_, main_page, namespaces): &(&str, &'static str, &'static str)) -> Self {
        let namespaces = NAMESPACES
            .split('|')
            .chain(namespaces.split_terminator('|'))
            .collect();
        Self {
            main_page,
            namespaces,
        }
    }

    pub fn is_article(&self, title: &str) -> bool {
        // Besides the main page: the logs' mark for an unknown title, and what broken requests end at.
        let is_placeholder = matches!(
            title,
            "" | "-"
                | "Main_Page"
                | "Main_page"
                | "404_error"
                | "404_error/"
                | "404.php"
                | "index.html"
                | "Index.html"
                | "index.php"
                | "Index.php"
                | "w/index.php"
                | "wiki.phtml"
                | "undefined"
        );
        if is_placeholder || title == self.main_page {
            return false;
        }
        if !contains_any(title, b":.") {
            return true;
        }
        let is_media = title.rsplit_once('.').is_some_and(|(name, ending)| {
            !name.is_empty()
                && MEDIA_ENDINGS
                    .iter()
                    .any(|known| known.eq_ignore_ascii_case(ending))
        });
        !is_media
            && title
                .trim_start_matches(':')
                .split_once(':')
                .is_none_or(|(start, _)| !self.is_namespace(start))
    }

    fn is_namespace(&self, start: &str) -> bool {
        let name = start.to_lowercase();
        self.namespaces.contains(name.trim_suffix("_talk"))
    }
}

/// The article that a URL shows.
pub fn of_url(url: &str) -> Option<String> {
    let project = super::projects::of_host(&crate::urls::host(url)?)?;
    let title = normalise(crate::urls::path(url)?.strip_prefix("/wiki/")?.as_bytes())
        .ok()?
        .into_owned();
    Rules::of(&project).is_article(&title).then_some(title)
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn article(project: &str, requested: &str) -> Option<String> {
        let title = normalise(requested.as_bytes()).unwrap();
        Rules::of(project).is_article(&title).then(|| title.into())
    }

    #[test]
    fn articles_survive_and_nothing_else_does() {
        for title in [
            "C++",
            "Mexico",
            "Silicon_Valley",
            "Star_Trek:_Voyager",
            "Node.js",
            ".gif",
            "100%_Love",
            "Datei:x",
            "Help!",
            "Talk",
        ] {
            assert_eq!(article("en", title).as_deref(), Some(title));
        }
        assert_eq!(article("en", "C%2B%2B#History").as_deref(), Some("C++"));
        assert_eq!(
            article("en", "Caf%C3%A9%20au lait%23x").as_deref(),
            Some("Café_au_lait")
        );
        for title in [
            "Main_Page",
            "Main%20Page",
            "-",
            "#x",
            "404_error/",
            "special:Search",
            "User_talk:A",
            ":Category:A",
            "File%3AA",
            "A.JPG",
            "favicon.ico",
        ] {
            assert_eq!(article("en", title), None, "{title}");
        }
        assert_eq!(
            (article("de", "Datei:x"), article("ru", "Служебная:Поиск")),
            (None, None)
        );
        assert!(normalise(b"Caf%E9").is_err());
        assert_eq!(
            of_url("https://en.m.wikipedia.org/wiki/AC/DC?x=1"),
            Some("AC/DC".into())
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_encoded_title_comes_back(title in "[^# ]{0,20}") {
            let encoded = utf8_percent_encode(&title, NON_ALPHANUMERIC).to_string();
            prop_assert_eq!(normalise(encoded.as_bytes()).unwrap(), title);
        }
    }
}
