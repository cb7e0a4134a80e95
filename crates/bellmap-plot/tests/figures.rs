//! Figures as documents: well formed, in their frame, and with labels that stay text.

use bellmap::{Column, Method, Model, Region, Silent, Table};
use bellmap_plot::{Figure, Plot};

const HOSTILE: &str = "</text><script>alert('&')</script>\u{0}";

/// States that never meet, each with a reward of 0 or `size`.
fn region(states: &[&str], size: f64) -> Region {
    let mut table = Table::default();
    let twice = || Column::text(states.iter().flat_map(|state| [state; 2]));
    table.push("state", twice());
    table.push("action", Column::text(states.iter().flat_map(|_| ["<b>", "&"])));
    table.push("next_state", twice());
    table.push("reward", Column::Numbers(states.iter().flat_map(|_| [0.0, size]).collect()));
    let model = Model::from_table(table, 0.5, &Default::default()).unwrap();
    model.polytope(&Default::default(), &Silent).unwrap().region(&Silent).unwrap()
}

/// The text of a figure, once its shapes are seen to lie on its page.
fn texts(figure: &Figure) -> Vec<String> {
    let svg = figure.svg();
    let document = roxmltree::Document::parse(&svg).unwrap();
    for node in document.descendants().filter(roxmltree::Node::is_element) {
        assert!(
            ["svg", "rect", "g", "text", "polyline", "polygon", "circle"]
                .contains(&node.tag_name().name())
        );
        let places = ["points", "cx", "cy"].into_iter().filter_map(|name| node.attribute(name));
        let mut numbers =
            places.flat_map(|text| text.split([' ', ','])).filter(|text| !text.is_empty());
        assert!(
            numbers.all(|text| (-10.0..=420.0).contains(&text.parse::<f64>().unwrap())),
            "{node:?}"
        );
    }
    document
        .descendants()
        .filter(roxmltree::Node::is_text)
        .filter_map(|node| Some(node.text()?.to_string()))
        .collect()
}

#[test]
fn labels_stay_text_at_any_scale_in_two_and_three_dimensions() {
    for states in [&["<i>", HOSTILE][..], &["<i>", HOSTILE, "c"]] {
        for size in [0.0, 1e-200, 1.0, 1e90] {
            let region = region(states, size);
            let run = region
                .polytope
                .learn(Method::ValueIteration, &Default::default(), &Silent)
                .unwrap();
            let plot = Plot::with_vertices(&region)
                .unwrap()
                .titled(HOSTILE)
                .path(&run.path, HOSTILE)
                .unwrap();
            let texts = texts(&plot.path(&[], "none").unwrap().into());
            assert!(
                texts.contains(&"V(<i>)".into())
                    && texts.iter().any(|text| text.starts_with("</text><script>"))
            );
        }
    }
    assert!(texts(&Plot::new(&region(&["a", "b"], 1.0)).into()).contains(&"<b>".into()));
}

#[test]
fn a_png_shows_the_region_and_its_labels() {
    let figure = Figure::from(Plot::new(&region(&["a", "b"], 1.0)));
    let picture = resvg::tiny_skia::Pixmap::decode_png(&figure.png().unwrap()).unwrap();
    let pixel = |x: u32, y: u32| picture.pixel(x, y).unwrap();
    assert!(picture.width() == 1260 && pixel(680, 600).blue() > pixel(680, 600).red());
    // Only the axis's name lies this far down.
    assert!((650..780).any(|x| pixel(x, 1152).red() < 100));
}

#[test]
fn the_gallery_has_figures_2_to_12_and_the_fields() {
    let gallery = bellmap_plot::gallery(&Silent).unwrap();
    assert!(gallery.iter().map(|(name, _)| name[..2].parse::<usize>().unwrap()).eq(2..=13));
    assert!(gallery.iter().all(|(_, figure)| texts(figure).contains(&"V(1)".into())));
    let shown = include_str!("../../../docs/natural-gradient.svg");
    assert!(
        gallery[9].1.svg() == shown,
        "copy the gallery's figure 11 to docs/natural-gradient.svg"
    );
}

#[test]
fn what_cannot_be_drawn_is_refused() {
    let plot = || Plot::new(&region(&["a", "b"], 1.0));
    assert!(plot().path(&[vec![0.0, f64::NAN]], "").unwrap_err().to_string().contains("point 0"));
    assert!(plot().points(&[vec![0.0; 3]], "").unwrap_err().to_string().contains("2 states"));
    assert!(
        Figure::from(plot())
            .save("figure.pdf".as_ref())
            .unwrap_err()
            .to_string()
            .contains(".svg or .png")
    );
}
