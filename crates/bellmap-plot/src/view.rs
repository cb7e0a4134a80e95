//! From values to a panel's pixels, and the axes that show how.

use crate::canvas::{Canvas, FAINT, INK, Pixel, heading, moved, text_width};

pub const PANEL: Pixel = [420.0, 400.0];
/// The frame of a flat plot: left, top, right and bottom.
const FRAME: [f64; 4] = [72.0, 30.0, 404.0, 350.0];
/// A solid is seen from these degrees round and above, nearly side-on to its long diagonal.
const EYE: [f64; 2] = [-62.0, 20.0];

struct Axis {
    name: String,
    low: f64,
    high: f64,
}

impl Axis {
    fn share(&self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low)
    }

    /// About five round values, each as a share of the axis and as text.
    fn ticks(&self) -> Vec<(f64, String)> {
        let rough = (self.high - self.low) / 7.0;
        let mut exponent = rough.log10().floor() as i32;
        let digit = [1.0, 2.0, 5.0].into_iter().find(|digit| digit * 10f64.powi(exponent) >= rough);
        exponent += i32::from(digit.is_none());
        let step = digit.unwrap_or(1.0) * 10f64.powi(exponent);
        let magnitude = self.low.abs().max(self.high.abs()).log10().floor() as i32;
        let text = |value: f64| match (-4..6).contains(&magnitude) {
            true => format!("{value:.*}", (-exponent).max(0) as usize),
            false if value == 0.0 => "0".into(),
            false => format!("{value:.*e}", (magnitude - exponent).max(0) as usize),
        };
        let multiples = (self.low / step).ceil() as i64..=(self.high / step).floor() as i64;
        multiples
            .map(|k| k as f64 * step)
            .map(|value| (self.share(value), text(value).replace('-', "−")))
            .collect()
    }
}

pub struct View(Vec<Axis>);

impl View {
    /// A view with room for all the points.
    pub fn new<'a>(names: Vec<String>, points: impl Iterator<Item = &'a [f64]> + Clone) -> Self {
        let axis = |(at, name)| {
            let values = points.clone().map(|point| point[at]);
            let (low, high) =
                (values.clone().fold(f64::MAX, f64::min), values.fold(f64::MIN, f64::max));
            let size = low.abs().max(high.abs());
            let margin = if high - low > 1e-9 * size + 1e-300 {
                0.07 * (high - low)
            } else {
                (0.1 * size).max(1.0)
            };
            Axis { name, low: low - margin, high: high + margin }
        };
        Self(names.into_iter().enumerate().map(axis).collect())
    }

    /// Each coordinate as a share of its axis.
    pub fn shares(&self, point: &[f64]) -> [f64; 3] {
        std::array::from_fn(|at| self.0.get(at).map_or(0.0, |axis| axis.share(point[at])))
    }

    /// The directions right, up, and towards the eye.
    pub fn basis() -> [[f64; 3]; 3] {
        let [(sa, ca), (se, ce)] = EYE.map(|degrees| degrees.to_radians().sin_cos());
        [[-sa, ca, 0.0], [-ca * se, -sa * se, ce], [ca * ce, sa * ce, se]]
    }

    fn place(&self, shares: [f64; 3]) -> Pixel {
        let [left, top, right, bottom] = FRAME;
        if self.0.len() == 2 {
            return [left + shares[0] * (right - left), bottom - shares[1] * (bottom - top)];
        }
        let [across, up, _] =
            Self::basis().map(|own| (0..3).map(|k| own[k] * (shares[k] - 0.5)).sum::<f64>());
        [218.0 + 226.0 * across, 190.0 - 226.0 * up]
    }

    pub fn pixel(&self, point: &[f64]) -> Pixel {
        self.place(self.shares(point))
    }

    pub fn draw_axes(&self, canvas: &mut Canvas) {
        // For each axis, a corner of the edge that bears its ticks, and of each edge behind it.
        let edges: &[[[f64; 3]; 3]] = match self.0.len() {
            2 => &[
                [[0., 0., 0.], [0., 1., 0.], [0., 1., 0.]],
                [[0., 0., 0.], [1., 0., 0.], [1., 0., 0.]],
            ],
            _ => &[
                [[0., 0., 0.], [0., 1., 0.], [0., 1., 1.]],
                [[1., 0., 0.], [0., 0., 0.], [0., 0., 1.]],
                [[0., 0., 0.], [0., 1., 0.], [1., 1., 0.]],
            ],
        };
        let across = |at: usize, share: f64| {
            edges[at].map(|mut corner| {
                corner[at] = share;
                self.place(corner)
            })
        };
        for (at, axis) in self.0.iter().enumerate() {
            let shares = axis.ticks().into_iter().map(|tick| tick.0).chain([0.0, 1.0]);
            shares.for_each(|share| canvas.line(&across(at, share), FAINT, 0.7));
        }
        for (at, axis) in self.0.iter().enumerate() {
            let (ends, middle) = ([across(at, 0.0)[0], across(at, 1.0)[0]], across(at, 0.5)[0]);
            canvas.line(&ends, INK, 1.0);
            let (along, _) = heading(ends[0], ends[1]);
            let (away, _) = heading(self.place([0.5; 3]), middle);
            let out = [-along[1], along[0]]
                .map(|x| x * (along[0] * away[1] - along[1] * away[0]).signum());
            let anchor = if out[0] < -0.7 {
                "end"
            } else if out[0] > 0.7 {
                "start"
            } else {
                "middle"
            };
            let mut ticks = axis.ticks();
            let widest = ticks.iter().map(|tick| text_width(&tick.1, 11.0)).fold(0.0, f64::max);
            if anchor == "middle" && widest * ticks.len() as f64 > 0.8 * heading(ends[0], ends[1]).1
            {
                ticks = ticks.into_iter().step_by(2).collect();
            }
            // Long numbers shrink to fit the margin.
            let size =
                if anchor == "middle" { 11.0 } else { (11.0 * 44.0 / widest).min(11.0).floor() };
            for (share, text) in ticks {
                let foot = across(at, share)[0];
                canvas.line(&[foot, moved(foot, out, 4.0)], INK, 1.0);
                canvas.text(
                    moved(foot, out, if anchor == "middle" { 13.0 } else { 7.0 }),
                    &text,
                    size,
                    anchor,
                    INK,
                );
            }
            let distance = if anchor == "middle" { 34.0 } else { 20.0 + widest.min(42.0) };
            canvas.placed(
                moved(middle, out, distance),
                along[1].atan2(along[0]).to_degrees(),
                |canvas| canvas.text([0.0; 2], &axis.name, 13.0, "middle", INK),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_distinct_at_any_scale() {
        let texts = |low, high| {
            Axis { name: String::new(), low, high }
                .ticks()
                .into_iter()
                .map(|tick| tick.1)
                .collect::<Vec<_>>()
        };
        assert_eq!(texts(-2.6, 0.4), ["−2.5", "−2.0", "−1.5", "−1.0", "−0.5", "0.0"]);
        assert_eq!(texts(1000.001, 1000.049), ["1000.01", "1000.02", "1000.03", "1000.04"]);
        assert_eq!(texts(-1e-9, 4.5e-8), ["0", "1e−8", "2e−8", "3e−8", "4e−8"]);
    }
}
