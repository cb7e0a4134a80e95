//! Shapes and text, written as SVG.

use std::fmt::Write;

pub type Pixel = [f64; 2];

pub const INK: &str = "#1a1a1a";
pub const FAINT: &str = "#e3e3e3";
/// Okabe and Ito's colours, which colour-blind readers can tell apart: one for each free state.
pub const STATES: [&str; 3] = ["#0072b2", "#d55e00", "#009e73"];
/// More of them, for what is drawn on top.
pub const SERIES: [&str; 4] = [INK, "#e69f00", "#cc79a7", "#56b4e9"];

/// The colour of a step, on a scale that gives the first steps as much room as the many later ones.
pub fn step_colour(step: f64, last: usize) -> String {
    let share = step.ln_1p() / (last.max(1) as f64).ln_1p();
    format!("#{:x}", colorous::VIRIDIS.eval_continuous(0.95 * share))
}

/// The width of some text, with a little to spare.
pub fn text_width(text: &str, size: f64) -> f64 {
    text.chars().map(|c| if c < '\u{1100}' { 0.56 } else { 1.0 }).sum::<f64>() * size
}

/// A label cut to a length that a figure has room for, with control characters escaped.
pub fn shortened(text: &str, most: usize) -> String {
    let text = bellmap::Label::Text(text).to_string().replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    if text.chars().count() <= most {
        text
    } else {
        text.chars().take(most - 1).chain(['…']).collect()
    }
}

/// The unit vector from one pixel to another, and their distance.
pub fn heading(from: Pixel, to: Pixel) -> (Pixel, f64) {
    let length = (to[0] - from[0]).hypot(to[1] - from[1]);
    ([0, 1].map(|k| (to[k] - from[k]) / length.max(1e-300)), length)
}

pub fn moved(from: Pixel, along: Pixel, length: f64) -> Pixel {
    [from[0] + length * along[0], from[1] + length * along[1]]
}

#[derive(Clone, Copy, PartialEq)]
pub enum Marker {
    /// A circle, or for later series a square, a triangle or a diamond.
    Series(usize),
    Star,
}

#[derive(Default)]
pub struct Canvas(pub String);

impl Canvas {
    pub fn raw(&mut self, markup: std::fmt::Arguments) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.0, "{markup}");
    }

    fn shape(&mut self, element: &str, points: &[Pixel], style: std::fmt::Arguments) {
        let points: Vec<String> = points.iter().map(|[x, y]| format!("{x:.2},{y:.2}")).collect();
        self.raw(format_args!(r#"<{element} points="{}" {style}/>"#, points.join(" ")));
    }

    pub fn line(&mut self, points: &[Pixel], colour: &str, width: f64) {
        self.shape(
            "polyline",
            points,
            format_args!(r#"fill="none" stroke="{colour}" stroke-width="{width}""#),
        );
    }

    pub fn dashes(&mut self, points: &[Pixel], colour: &str) {
        self.shape(
            "polyline",
            points,
            format_args!(r#"fill="none" stroke="{colour}" stroke-dasharray="4 3.5""#),
        );
    }

    pub fn polygon(
        &mut self,
        points: &[Pixel],
        (fill, opacity): (&str, f64),
        (edge, width): (&str, f64),
    ) {
        let style = format_args!(
            r#"fill="{fill}" fill-opacity="{opacity:.2}" stroke="{edge}" stroke-width="{width}""#
        );
        self.shape("polygon", points, style);
    }

    pub fn marker(
        &mut self,
        [x, y]: Pixel,
        marker: Marker,
        radius: f64,
        fill: &str,
        edge: Option<&str>,
    ) {
        let edge = edge.map_or(("none", 0.0), |edge| (edge, 0.7));
        let (corners, turn, reach) = match marker {
            Marker::Star => (10, 0.0, [1.0, 0.45]),
            Marker::Series(series) => match series % 4 {
                0 => {
                    let (edge, width) = edge;
                    return self.raw(format_args!(
                        r#"<circle cx="{x:.2}" cy="{y:.2}" r="{radius}" fill="{fill}" stroke="{edge}" stroke-width="{width}"/>"#
                    ));
                }
                1 => (4, 0.5, [1.25; 2]),
                2 => (3, 0.0, [1.45; 2]),
                _ => (4, 0.0, [1.3; 2]),
            },
        };
        let corner = |at: usize| {
            let (sine, cosine) =
                ((at as f64 + turn) * std::f64::consts::TAU / corners as f64).sin_cos();
            moved([x, y], [sine, -cosine], radius * reach[at % 2])
        };
        self.polygon(&(0..corners).map(corner).collect::<Vec<_>>(), (fill, 1.0), edge);
    }

    pub fn arrowhead(&mut self, tip: Pixel, along: Pixel, size: f64, colour: &str) {
        let wings = [-0.4, 0.4]
            .map(|side| moved(moved(tip, along, -size), [along[1], -along[0]], side * size));
        self.polygon(&[tip, wings[0], wings[1]], (colour, 1.0), ("none", 0.0));
    }

    /// Text whose middle is level with `at`. `anchor` is start, middle or end.
    pub fn text(&mut self, [x, y]: Pixel, text: &str, size: f64, anchor: &str, colour: &str) {
        let (y, text) = (y + 0.35 * size, html_escape::encode_text(text));
        self.raw(format_args!(r#"<text x="{x:.2}" y="{y:.2}" font-size="{size}" text-anchor="{anchor}" fill="{colour}">{text}</text>"#));
    }

    pub fn rectangle(
        &mut self,
        [x, y]: Pixel,
        [width, height]: Pixel,
        (fill, opacity): (&str, f64),
    ) {
        self.raw(format_args!(r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{fill}" fill-opacity="{opacity:.2}"/>"#));
    }

    pub fn arrow(&mut self, from: Pixel, to: Pixel, colour: &str, width: f64) {
        let ((along, length), head) = (heading(from, to), 4.0 * width);
        self.line(&[from, moved(from, along, (length - 0.8 * head).max(0.0))], colour, width);
        self.arrowhead(to, along, head, colour);
    }

    /// Draws with the origin at a pixel, turned clockwise by some degrees.
    pub fn placed(&mut self, [x, y]: Pixel, degrees: f64, draw: impl FnOnce(&mut Self)) {
        self.raw(format_args!(r#"<g transform="translate({x:.2} {y:.2}) rotate({degrees:.1})">"#));
        draw(self);
        self.raw(format_args!("</g>"));
    }
}
