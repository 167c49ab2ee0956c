//! A neighbourhood as SVG: a column for each hop, in which every node has a row of its own, so no label meets another.

use maud::{Html, html};
use unicode_width::UnicodeWidthChar;

use super::view::{address_of, name_of};
use crate::Subject;
use crate::query::Node;

const NODE_WIDTH: f64 = 200.0;
const NODE_HEIGHT: f64 = 26.0;
const COLUMN_WIDTH: f64 = 250.0;
const ROW_HEIGHT: f64 = 32.0;
/// In cells of the monospaced font.
const LABEL_WIDTH: usize = 26;

/// Columns count from the subject: its sources lie below 0.
#[derive(Clone, Copy)]
struct Place {
    column: f64,
    row: f64,
}

#[derive(Default)]
struct Layout<'a> {
    nodes: Vec<(&'a str, Place)>,
    /// From source to target.
    arrows: Vec<(Place, Place)>,
    rows: f64,
}

impl<'a> Layout<'a> {
    /// A node lies midway between its sources.
    fn add(&mut self, name: &'a str, sources: &'a [Node], column: f64) -> Place {
        let from = Vec::from_iter(
            sources
                .iter()
                .map(|source| self.add(&source.name, &source.sources, column - 1.0)),
        );
        let row = from
            .first()
            .zip(from.last())
            .map(|(first, last)| first.row.midpoint(last.row));
        let place = Place {
            column,
            row: row.unwrap_or(self.rows),
        };
        self.rows += f64::from(from.is_empty());
        self.arrows
            .extend(from.into_iter().map(|source| (source, place)));
        self.nodes.push((name, place));
        place
    }
}

pub fn draw(subject: &Subject, sources: &[Node], targets: &[String]) -> Html {
    if sources.is_empty() && targets.is_empty() {
        return html! { p.empty { "None." } };
    }
    let mut layout = Layout::default();
    let centre = layout.add(name_of(subject), sources, 0.0);
    for (index, target) in targets.iter().enumerate() {
        let place = Place {
            column: 1.0,
            row: centre.row + index as f64 - (targets.len() - 1) as f64 / 2.0,
        };
        layout.nodes.push((target, place));
        layout.arrows.push((centre, place));
    }
    let span = |part: fn(&Place) -> f64| {
        let values = || layout.nodes.iter().map(|(_, place)| part(place));
        (
            values().fold(f64::MAX, f64::min),
            values().fold(f64::MIN, f64::max),
        )
    };
    let ((left, right), (top, bottom)) = (span(|place| place.column), span(|place| place.row));
    let corner = |place: &Place| {
        (
            1.0 + (place.column - left) * COLUMN_WIDTH,
            1.0 + (place.row - top) * ROW_HEIGHT,
        )
    };
    let (width, height) = (
        (right - left) * COLUMN_WIDTH + NODE_WIDTH + 2.0,
        (bottom - top) * ROW_HEIGHT + NODE_HEIGHT + 2.0,
    );
    let curve = |(from, to): &(Place, Place)| {
        let ((x1, y1), (x2, y2)) = (corner(from), corner(to));
        let (x1, y1, y2) = (
            x1 + NODE_WIDTH,
            y1 + NODE_HEIGHT / 2.0,
            y2 + NODE_HEIGHT / 2.0,
        );
        let (end, middle) = (x2 - 7.0, x1.midpoint(x2 - 7.0));
        format!("M{x1} {y1}C{middle} {y1} {middle} {y2} {end} {y2}")
    };
    html! {
        div.scrolls {
            svg.drawing width=(width) height=(height) role="group" aria-label="Links around this page or domain" {
                marker #arrow viewBox="0 0 7 8" refY="4" markerWidth="7" markerHeight="8" markerUnits="userSpaceOnUse" { path d="M0 0L7 4L0 8z" {} }
                @for arrow in &layout.arrows { path.arc d=(curve(arrow)) marker-end="url(#arrow)" {} }
                @for (name, place) in &layout.nodes {
                    @let ((x, y), is_centre) = (corner(place), place.column == 0.0);
                    a.centre[is_centre] href=(address_of(&if is_centre { subject.clone() } else { subject.neighbour(name) })) {
                        title { (name) }
                        rect x=(x) y=(y) width=(NODE_WIDTH) height=(NODE_HEIGHT) rx="6" {}
                        text x=(x + 7.0) y=(y + 17.0) { (label(name)) }
                    }
                }
            }
        }
    }
}

/// Without its scheme, and without its middle if it is too long: pages of one site differ at the end.
fn label(name: &str) -> String {
    let name = name
        .strip_prefix("https://")
        .or(name.strip_prefix("http://"))
        .unwrap_or(name);
    let fitting = |signs: &mut dyn Iterator<Item = char>, width: usize| {
        let mut used = 0;
        Vec::from_iter(signs.take_while(|sign| {
            used += sign.width().unwrap_or(1).max(1);
            used <= width
        }))
    };
    if fitting(&mut name.chars(), LABEL_WIDTH).len() == name.chars().count() {
        return name.into();
    }
    let (start, end) = (
        fitting(&mut name.chars(), LABEL_WIDTH - 10),
        fitting(&mut name.chars().rev(), 9),
    );
    start
        .into_iter()
        .chain(['…'])
        .chain(end.into_iter().rev())
        .collect()
}
