//! What the marks mean, in rows under the panels.

use crate::canvas::{Canvas, INK, Marker, Pixel, step_colour, text_width};

const ROW: f64 = 20.0;
const SIZE: f64 = 11.0;
const BAR: f64 = 150.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Swatch {
    Patch(&'static str),
    Line(&'static str),
    Dashes(&'static str),
    Marker(Marker, &'static str),
    /// A line through a marker.
    Path(Marker, &'static str),
    Arrow,
    /// The colours of the steps up to this one.
    Steps(usize),
}

impl Swatch {
    fn draw(self, canvas: &mut Canvas) {
        let stroke = [[0.0, 0.0], [20.0, 0.0]];
        match self {
            Self::Patch(fill) => canvas.polygon(
                &[[0., -6.], [20., -6.], [20., 6.], [0., 6.]],
                (fill, 0.7),
                ("none", 0.0),
            ),
            Self::Line(colour) => canvas.line(&stroke, colour, 2.0),
            Self::Dashes(colour) => canvas.dashes(&stroke, colour),
            Self::Marker(marker, fill) => canvas.marker(
                [10.0, 0.0],
                marker,
                if marker == Marker::Star { 7.0 } else { 3.2 },
                fill,
                Some(INK),
            ),
            Self::Path(marker, colour) => {
                canvas.line(&stroke, colour, 1.4);
                canvas.marker([10.0, 0.0], marker, 3.2, "#fff", Some(colour));
            }
            Self::Arrow => {
                canvas.line(&[[0.0, 0.0], [16.0, 0.0]], INK, 1.0);
                canvas.arrowhead(stroke[1], [1.0, 0.0], 6.0, INK);
            }
            Self::Steps(last) => {
                let span = (last.max(1) as f64).ln_1p();
                for slice in 0..30 {
                    let [from, to] = [0.0, 1.1].map(|end| (f64::from(slice) + end) * BAR / 30.0);
                    let colour =
                        step_colour((span * (f64::from(slice) + 0.5) / 30.0).exp_m1(), last);
                    canvas.polygon(
                        &[[from, -5.], [to, -5.], [to, 5.], [from, 5.]],
                        (&colour, 1.0),
                        ("none", 0.0),
                    );
                }
                let place = |step: usize| BAR * (step as f64).ln_1p() / span;
                let round = (0..9)
                    .map(|power| 10usize.pow(power))
                    .filter(|&step| (10.0..BAR - 26.0).contains(&place(step)));
                for step in [0, last].into_iter().chain(round) {
                    canvas.text([place(step), 13.0], &step.to_string(), 10.0, "middle", INK);
                }
            }
        }
    }
}

/// Draws the entries centred in a width, and returns the height that they take.
pub fn draw(entries: &[(Swatch, String)], [width, top]: Pixel, canvas: &mut Canvas) -> f64 {
    let lead = |swatch: Swatch| if matches!(swatch, Swatch::Steps(_)) { BAR + 8.0 } else { 26.0 };
    let room = |(swatch, text): &(Swatch, String)| lead(*swatch) + text_width(text, SIZE) + 16.0;
    let (mut rest, mut y) = (entries, top + 0.5 * ROW);
    while !rest.is_empty() {
        let taken = |count: usize| rest[..count].iter().map(room).sum::<f64>();
        let count = (2..=rest.len()).take_while(|&count| taken(count) <= width).last().unwrap_or(1);
        let mut x = 0.5 * (width - taken(count)) + 8.0;
        for entry @ (swatch, text) in &rest[..count] {
            canvas.placed([x, y], 0.0, |canvas| swatch.draw(canvas));
            canvas.text([x + lead(*swatch), y], text, SIZE, "start", INK);
            x += room(entry);
        }
        (rest, y) = (&rest[count..], y + ROW);
    }
    y + 4.0 - top
}
