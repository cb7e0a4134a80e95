//! The report's figures that need no map. They are narrow, so that a phone can show them.

use bellmap::{Exploit, Model, Move, digits};

use crate::canvas::{Canvas, INK, Marker, Pixel, shortened};
use crate::view::{PANEL, View};

/// These two stand out on white and on black, and from each other for colour-blind readers.
pub const REFERENCE: &str = "#2b8fd6";
pub const CANDIDATE: &str = "#d55e00";
pub const NEUTRAL: &str = "#888";
pub const WIDTH: f64 = 360.0;
const TEXT: f64 = 13.0;
/// Steps of the path, and of the loop, that are drawn.
const SHOWN_STEPS: usize = 6;

/// A picture with its caption, which also describes it to a screen reader.
pub fn figure(caption: &str, [width, height]: Pixel, canvas: Canvas) -> String {
    let caption = html_escape::encode_double_quoted_attribute(caption);
    format!(
        "<figure><figcaption>{caption}</figcaption>\n<svg viewBox=\"0 0 {width} {height}\" role=\"group\" aria-label=\"{caption}\">\n{}</svg></figure>\n",
        canvas.0
    )
}

/// Each label with its number, over a bar as long as the number is large.
pub fn bars(caption: &str, rows: &[(String, f64, &str)]) -> String {
    let longest =
        rows.iter().map(|row| row.1.abs()).filter(|size| size.is_finite()).fold(1e-300, f64::max);
    let mut canvas = Canvas::default();
    for (at, (label, value, colour)) in rows.iter().enumerate() {
        let top = 34.0 * at as f64;
        canvas.text([0.0, top + 10.0], label, TEXT, "start", INK);
        canvas.text([WIDTH, top + 10.0], &digits(*value, 3), TEXT, "end", INK);
        canvas.rectangle([0.0, top + 20.0], [WIDTH, 8.0], (NEUTRAL, 0.15));
        canvas.rectangle(
            [0.0, top + 20.0],
            [WIDTH * (value.abs() / longest).min(1.0), 8.0],
            (colour, 1.0),
        );
    }
    figure(caption, [WIDTH, 34.0 * rows.len() as f64], canvas)
}

/// The exploit's states from the top down, with an arrow back up round its loop.
pub fn chain(model: &Model, exploit: &Exploit) -> String {
    let (mut canvas, mut y, x) = (Canvas::default(), 12.0, 34.0);
    let state = |canvas: &mut Canvas, y: f64, state: usize, colour: &str| {
        canvas.marker([x, y], Marker::Series(0), 5.0, colour, None);
        canvas.text(
            [x + 14.0, y],
            &format!("state {}", shortened(&model.states().get(state).to_string(), 28)),
            TEXT,
            "start",
            INK,
        );
    };
    let mut loop_top = y;
    for (steps, colour) in [(&exploit.path, NEUTRAL), (&exploit.cycle, CANDIDATE)] {
        loop_top = y;
        for (at, Move { transition, reference, .. }) in steps.iter().enumerate().take(SHOWN_STEPS) {
            state(&mut canvas, y, transition.state, colour);
            let [candidate, reference] =
                [transition.reward, *reference].map(|reward| digits(reward, 3));
            let text = match steps.len() - at {
                left if left > 1 && at + 1 == SHOWN_STEPS => format!("{left} more steps"),
                _ => format!(
                    "action {} gives {candidate} ({reference})",
                    shortened(&model.actions().get(transition.action).to_string(), 12)
                ),
            };
            canvas.arrow([x, y + 9.0], [x, y + 37.0], colour, 1.5);
            canvas.text([x + 28.0, y + 23.0], &text, TEXT - 1.0, "start", INK);
            y += 46.0;
        }
    }
    if let Some(last) = exploit.cycle.last().or(exploit.path.last()) {
        state(
            &mut canvas,
            y,
            last.transition.next_state,
            if exploit.cycle.is_empty() { NEUTRAL } else { CANDIDATE },
        );
    }
    if !exploit.cycle.is_empty() {
        canvas.line(&[[x - 9.0, y], [6.0, y], [6.0, loop_top]], CANDIDATE, 1.5);
        canvas.arrow([6.0, loop_top], [x - 9.0, loop_top], CANDIDATE, 1.5);
    }
    figure(
        "Each action, with its reward under the candidate (and the reference).",
        [WIDTH, y + 12.0],
        canvas,
    )
}

/// Policies' returns under the candidate and under the reference, the reference's optimum first.
pub fn frontier(caption: &str, corners: &[[f64; 2]], worst: Option<[f64; 2]>) -> String {
    let names = ["return under the candidate", "return under the reference"].map(String::from);
    let view = View::new(names.into(), corners.iter().chain(&worst).map(|point| &point[..]));
    let (mut canvas, pixels) =
        (Canvas::default(), Vec::from_iter(corners.iter().map(|point| view.pixel(point))));
    view.draw_axes(&mut canvas);
    canvas.line(&pixels, INK, 1.5);
    pixels.iter().for_each(|&pixel| canvas.marker(pixel, Marker::Series(0), 3.0, INK, None));
    canvas.marker(pixels[0], Marker::Series(0), 6.5, REFERENCE, None);
    worst.iter().for_each(|point| {
        canvas.marker(view.pixel(point), Marker::Series(1), 5.5, CANDIDATE, None)
    });
    figure(caption, PANEL, canvas)
}
