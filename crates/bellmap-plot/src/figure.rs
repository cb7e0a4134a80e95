//! Panels in a grid over one legend, as a file.

use std::path::Path;

use bellmap::{Error, Result};
use resvg::{tiny_skia, usvg};

use crate::canvas::{Canvas, INK};
use crate::legend::{self, Swatch};
use crate::plot::Plot;
use crate::view::PANEL;

/// A PNG has this many pixels for each of the SVG's, which is 288 to the inch.
const SHARPNESS: f32 = 3.0;

/// A kind of file that shows something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A figure in vectors.
    Svg,
    /// A figure in pixels.
    Png,
    /// A [`page`](crate::page).
    Html,
}

impl Format {
    /// The format that a file's name asks for, if it asks for one of these.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "svg" => Some(Self::Svg),
            "png" => Some(Self::Png),
            "html" | "htm" => Some(Self::Html),
            _ => None,
        }
    }
}

/// One or more plots, ready to be written.
#[derive(Clone, Debug)]
pub struct Figure {
    title: String,
    plots: Vec<Plot>,
    columns: usize,
}

impl From<Plot> for Figure {
    fn from(plot: Plot) -> Self {
        Self::grid("", vec![plot], 1)
    }
}

impl Figure {
    /// Plots in rows of `columns`, under a title if it is not empty.
    pub fn grid(title: &str, plots: Vec<Plot>, columns: usize) -> Self {
        Self { title: title.into(), plots, columns: columns.max(1) }
    }

    /// `steps` puts a scale of steps in the legend even if no plot has a path.
    pub(crate) fn svg_with(&self, steps: Option<usize>) -> String {
        let last_step = self.plots.iter().filter_map(Plot::last_step).chain(steps).max();
        let (width, top) =
            (PANEL[0] * self.columns as f64, if self.title.is_empty() { 0.0 } else { 34.0 });
        let (mut canvas, mut entries) = (Canvas::default(), Vec::new());
        canvas.text([0.5 * width, 18.0], &self.title, 15.0, "middle", INK);
        for (at, plot) in self.plots.iter().enumerate() {
            let corner = [
                PANEL[0] * (at % self.columns) as f64,
                top + PANEL[1] * (at / self.columns) as f64,
            ];
            canvas.placed(corner, 0.0, |canvas| plot.draw(last_step.unwrap_or(0), canvas));
            for entry in plot.legend() {
                if !entries.contains(&entry) {
                    entries.push(entry);
                }
            }
        }
        entries.extend(last_step.map(|last| (Swatch::Steps(last), "step".into())));
        let bottom = top + PANEL[1] * self.plots.len().div_ceil(self.columns) as f64;
        let height = bottom + legend::draw(&entries, [width, bottom], &mut canvas);
        let name = html_escape::encode_double_quoted_attribute(if self.title.is_empty() {
            "The value polytope"
        } else {
            &self.title
        });
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
             role=\"img\" aria-label=\"{name}\" font-family=\"DejaVu Sans, Helvetica, Arial, sans-serif\" \
             stroke-linejoin=\"round\" stroke-linecap=\"round\">\n\
             <rect width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{}</svg>\n",
            canvas.0
        )
    }

    /// An SVG document that needs nothing else. Labels in it are only ever text.
    pub fn svg(&self) -> String {
        self.svg_with(None)
    }

    /// The same picture as a PNG, in a font that it brings along, so alike on every machine.
    pub fn png(&self) -> Result<Vec<u8>> {
        let fault = |cause: &dyn std::fmt::Display| {
            Error::Input(format!("cannot draw the figure: {cause}"))
        };
        let mut fonts = usvg::fontdb::Database::new();
        fonts.load_font_data(dejavu::sans::regular().into());
        let font = &usvg::FontdbResolver::new(|| fonts);
        let resolvers = usvg::Resolvers { font, ..Default::default() };
        let tree = usvg::Tree::from_str(&self.svg(), &Default::default(), &resolvers)
            .map_err(|cause| fault(&cause))?;
        let [width, height] =
            [tree.size().width(), tree.size().height()].map(|side| (side * SHARPNESS) as u32);
        let mut pixels =
            tiny_skia::Pixmap::new(width, height).ok_or_else(|| fault(&"it is too large"))?;
        resvg::render(
            &tree,
            tiny_skia::Transform::from_scale(SHARPNESS, SHARPNESS),
            &mut pixels.as_mut(),
        );
        pixels.encode_png().map_err(|cause| fault(&cause))
    }

    /// Writes SVG or PNG, as the file's name asks. If that fails, any old file is left whole.
    pub fn save(&self, path: &Path) -> Result<()> {
        match Format::of(path) {
            Some(Format::Svg) => bellmap_io::save_bytes(self.svg().as_bytes(), path),
            Some(Format::Png) => bellmap_io::save_bytes(&self.png()?, path),
            _ => Err(Error::Input(format!(
                "{}: a figure's name must end in .svg or .png",
                path.display()
            ))),
        }
    }
}
