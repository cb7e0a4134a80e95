//! One panel: a region, and what is drawn on it.

use bellmap::{Error, Field, Region, Result, Silent};

use crate::canvas::{
    Canvas, INK, Marker, Pixel, SERIES, STATES, heading, moved, shortened, step_colour,
};
use crate::legend::Swatch;
use crate::region::{self, FILL};
use crate::view::{PANEL, View};

const BEST: &str = "#f0e442";
/// More deterministic policies than this would hide the region.
const MOST_DOTS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Path,
    Points,
    Curve,
    /// Points in pairs.
    Arrows,
    /// Points that only need room.
    Room,
}

#[derive(Clone, Debug)]
struct Layer {
    kind: Kind,
    label: String,
    points: Vec<Vec<f64>>,
}

/// A region with any number of paths, points, curves and arrows on it.
///
/// Each takes value functions of all states, or of the free ones. Those of one label look alike.
#[derive(Clone, Debug)]
pub struct Plot {
    region: Region,
    title: String,
    layers: Vec<Layer>,
}

impl Plot {
    /// The region alone, with the action behind each edge.
    pub fn new(region: &Region) -> Self {
        Self { region: region.clone(), title: String::new(), layers: Vec::new() }
    }

    /// The region with the values of its deterministic policies, if those are few enough to see.
    pub fn with_vertices(region: &Region) -> Result<Self> {
        match region.polytope.deterministic_count() <= MOST_DOTS {
            true => Self::new(region)
                .points(&region.polytope.deterministic_values(&Silent)?, "deterministic policy"),
            false => Ok(Self::new(region)),
        }
    }

    /// Puts a title over it.
    pub fn titled(self, title: &str) -> Self {
        Self { title: shortened(title, 52), ..self }
    }

    fn with(mut self, kind: Kind, values: &[Vec<f64>], label: &str) -> Result<Self> {
        let points = values
            .iter()
            .map(|own| self.region.polytope.coordinates(own))
            .collect::<Result<Vec<_>>>()?;
        if let Some(at) = points.iter().position(|point| !point.iter().all(|x| x.abs() < 1e300)) {
            return Err(Error::Input(format!(
                "point {at} is {:?}; only finite values can be drawn",
                points[at]
            )));
        }
        self.layers.push(Layer { kind, label: shortened(label, 48), points });
        Ok(self)
    }

    /// Adds a learner's values, one after another, coloured by step.
    pub fn path(self, values: &[Vec<f64>], label: &str) -> Result<Self> {
        self.with(Kind::Path, values, label)
    }

    /// Adds values that have no order.
    pub fn points(self, values: &[Vec<f64>], label: &str) -> Result<Self> {
        self.with(Kind::Points, values, label)
    }

    /// Adds a line through some values.
    pub fn curve(self, values: &[Vec<f64>], label: &str) -> Result<Self> {
        self.with(Kind::Curve, values, label)
    }

    /// Adds an arrow for each step of a field that there is room for. Its length grows as the
    /// square root of the step's.
    pub fn field(self, field: &Field) -> Result<Self> {
        let pairs: Vec<_> = field
            .from
            .iter()
            .zip(&field.to)
            .flat_map(|(from, to)| [from.clone(), to.clone()])
            .collect();
        self.with(Kind::Arrows, &pairs, "direction of one step")
    }

    /// Widens the axes to take in some values.
    pub(crate) fn room_for(self, values: &[Vec<f64>]) -> Result<Self> {
        self.with(Kind::Room, values, "")
    }

    pub(crate) fn view(&self) -> View {
        let polytope = &self.region.polytope;
        let name = |&state| {
            format!("V({})", shortened(&polytope.model().states().get(state).to_string(), 24))
        };
        let drawn = self
            .layers
            .iter()
            .filter(|layer| layer.kind != Kind::Arrows)
            .flat_map(|layer| &layer.points);
        let points = self.region.pieces.iter().flat_map(|piece| &piece.vertices).chain(drawn);
        View::new(polytope.free().iter().map(name).collect(), points.map(Vec::as_slice))
    }

    /// The last step of the longest path, if there is a path.
    pub(crate) fn last_step(&self) -> Option<usize> {
        let paths = self.layers.iter().filter(|layer| layer.kind == Kind::Path);
        paths.map(|layer| layer.points.len().saturating_sub(1)).max()
    }

    /// A layer's place among the labels of its kind.
    fn series(&self, layer: &Layer) -> usize {
        let mut labels = Vec::new();

        for other in self.layers.iter().filter(|other| other.kind == layer.kind) {
            if !labels.contains(&&other.label) {
                labels.push(&other.label);
            }
        }
        labels.iter().position(|&label| *label == layer.label).unwrap_or(0)
    }

    pub(crate) fn legend(&self) -> Vec<(Swatch, String)> {
        let (region, is_flat) = (&self.region, self.region.area().is_some());
        let mut entries =
            Vec::from_iter(is_flat.then(|| (Swatch::Patch(FILL), "values of all policies".into())));
        for (&state, colour) in region.polytope.free().iter().zip(STATES) {
            let label = shortened(&region.polytope.model().states().get(state).to_string(), 24);
            let swatch = if is_flat { Swatch::Line(colour) } else { Swatch::Patch(colour) };
            entries.push((swatch, format!("one action in state {label}")));
        }
        entries.push((Swatch::Marker(Marker::Star, BEST), "optimum".into()));
        for layer in self.layers.iter().filter(|layer| !layer.label.is_empty()) {
            let series = self.series(layer);
            let (marker, colour) = (Marker::Series(series), SERIES[series % SERIES.len()]);
            let swatch = match layer.kind {
                Kind::Path => Swatch::Path(marker, colour),
                Kind::Points => Swatch::Marker(marker, colour),
                Kind::Curve => Swatch::Dashes(colour),
                Kind::Arrows | Kind::Room => Swatch::Arrow,
            };
            entries.push((swatch, layer.label.clone()));
        }
        entries
    }

    fn draw_layer(&self, layer: &Layer, pixels: &[Pixel], last_step: usize, canvas: &mut Canvas) {
        let series = self.series(layer);
        let (marker, colour) = (Marker::Series(series), SERIES[series % SERIES.len()]);
        match layer.kind {
            Kind::Room => {}
            Kind::Curve => canvas.dashes(pixels, colour),
            Kind::Points => {
                let (radius, edge) =
                    if pixels.len() > MOST_DOTS { (0.8, None) } else { (3.0, Some(INK)) };
                pixels.iter().for_each(|&pixel| canvas.marker(pixel, marker, radius, colour, edge));
            }
            Kind::Arrows => {
                let longest =
                    pixels.chunks(2).map(|two| heading(two[0], two[1]).1).fold(1e-300, f64::max);
                let mut tails: Vec<Pixel> = Vec::new();
                for two in pixels.chunks(2) {
                    // A grid of policies crowds together in some places.
                    if tails.iter().any(|&tail| heading(tail, two[0]).1 < 12.0) {
                        continue;
                    }
                    tails.push(two[0]);
                    let (along, length) = heading(two[0], two[1]);
                    let length = 17.0 * (length / longest).sqrt();
                    canvas.line(&[two[0], moved(two[0], along, 0.8 * length)], INK, 0.8);
                    canvas.arrowhead(
                        moved(two[0], along, length),
                        along,
                        (0.5 * length).min(5.0),
                        INK,
                    );
                }
            }
            Kind::Path => {
                // Steps that the eye cannot part would only make the file large.
                let mut steps: Vec<usize> = (0..pixels.len()).collect();
                steps.dedup_by(|later, kept| {
                    heading(pixels[*kept], pixels[*later]).1 < 0.5 && *later + 1 < pixels.len()
                });
                canvas.line(
                    &steps.iter().map(|&step| pixels[step]).collect::<Vec<_>>(),
                    colour,
                    1.0,
                );
                for two in steps.windows(2) {
                    let (along, length) = heading(pixels[two[0]], pixels[two[1]]);
                    if length > 24.0 {
                        canvas.arrowhead(
                            moved(pixels[two[0]], along, 0.5 * length + 4.0),
                            along,
                            8.0,
                            colour,
                        );
                    }
                }
                let apart = |at: usize| {
                    at == 0
                        || at + 1 == steps.len()
                        || heading(pixels[steps[at - 1]], pixels[steps[at]]).1 > 4.0
                };
                // The start comes again, since a learner that stalls there would hide it.
                for (at, &step) in steps.iter().enumerate().chain(steps.iter().enumerate().take(1))
                {
                    canvas.marker(
                        pixels[step],
                        marker,
                        3.2,
                        &step_colour(step as f64, last_step),
                        apart(at).then_some(colour),
                    );
                }
            }
        }
    }

    pub(crate) fn draw(&self, last_step: usize, canvas: &mut Canvas) {
        let view = self.view();
        view.draw_axes(canvas);
        let is_bare = self.layers.iter().all(|layer| layer.kind == Kind::Points);
        region::draw(&self.region, &view, is_bare, canvas);
        let best: Vec<f64> =
            self.region.polytope.free().iter().map(|&state| self.region.best[state]).collect();
        canvas.marker(view.pixel(&best), Marker::Star, 9.5, BEST, Some(INK));
        for layer in &self.layers {
            let pixels: Vec<Pixel> = layer.points.iter().map(|point| view.pixel(point)).collect();
            self.draw_layer(layer, &pixels, last_step, canvas);
        }
        canvas.text([0.5 * PANEL[0] + 20.0, 15.0], &self.title, 13.0, "middle", INK);
    }
}
