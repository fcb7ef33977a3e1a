//! Shapes, and their two file formats.
//!
//! Text becomes outlines from a font inside the program, so a picture looks the same everywhere.

use std::fmt::Write;

use tiny_skia::{
    FillRule, LineJoin, Paint, Path, PathBuilder, PathSegment, Pixmap, Point, Stroke, Transform,
};
use ttf_parser::{Face, OutlineBuilder};

/// Pixels of a PNG for each unit: 300 to the inch at a paper's full width.
const DENSITY: f32 = 3.0;

/// 0xRRGGBB.
pub type Colour = u32;

pub struct Canvas {
    size: (f32, f32),
    face: Face<'static>,
    shapes: Vec<Shape>,
}

struct Shape {
    path: Path,
    colour: Colour,
    /// Filled if there is none.
    line_width: Option<f32>,
    /// What the outlines spell, for search and for screen readers.
    text: String,
}

impl Canvas {
    pub fn new(width: f32, height: f32) -> Self {
        let face = Face::parse(dejavu::sans::regular(), 0).expect("a valid font");
        Self { size: (width, height), face, shapes: Vec::new() }
    }

    pub fn line(&mut self, points: &[(f32, f32)], width: f32, colour: Colour) {
        let mut path = PathBuilder::new();
        for (index, &(x, y)) in points.iter().enumerate() {
            if index == 0 { path.move_to(x, y) } else { path.line_to(x, y) }
        }
        self.add(path.finish(), colour, Some(width), "");
    }

    pub fn dot(&mut self, (x, y): (f32, f32), colour: Colour) {
        self.add(PathBuilder::from_circle(x, y, 2.6), colour, None, "");
    }

    /// Writes from `place`'s origin along its x axis. `align` is 0 to start there, and 1 to end there.
    pub fn text(&mut self, text: &str, size: f32, align: f32, place: Transform) {
        let (path, width) = self.outline(text, size);
        // Half the height of a digit centres the text on the line.
        let place = place.pre_translate(-align * width, 0.36 * size);
        self.add(path.and_then(|path| path.transform(place)), 0x222222, None, text);
    }

    pub fn width_of(&self, text: &str, size: f32) -> f32 {
        self.outline(text, size).1
    }

    /// What follows a caret is raised.
    fn outline(&self, text: &str, size: f32) -> (Option<Path>, f32) {
        let scale = size / f32::from(self.face.units_per_em());
        let mut pen = Pen { path: PathBuilder::new(), x: 0.0, y: 0.0, scale };
        for character in text.chars() {
            if character == '^' {
                (pen.y, pen.scale) = (-0.42 * size, 0.72 * scale);
                continue;
            }
            let glyph = self.face.glyph_index(character).unwrap_or_default();
            self.face.outline_glyph(glyph, &mut pen);
            pen.x += pen.scale * f32::from(self.face.glyph_hor_advance(glyph).unwrap_or(0));
        }
        (pen.path.finish(), pen.x)
    }

    fn add(&mut self, path: Option<Path>, colour: Colour, line_width: Option<f32>, text: &str) {
        self.shapes.extend(path.map(|path| Shape { path, colour, line_width, text: text.into() }));
    }

    pub fn svg(&self) -> String {
        let (width, height) = self.size;
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" stroke-linejoin=\"round\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n"
        );
        for Shape { path, colour, line_width, text } in &self.shapes {
            _ = match line_width {
                Some(width) => write!(
                    svg,
                    r##"<path fill="none" stroke="#{colour:06x}" stroke-width="{width}""##
                ),
                None => write!(svg, r##"<path fill="#{colour:06x}""##),
            };
            if !text.is_empty() {
                let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
                _ = write!(svg, r#" aria-label="{}""#, text.replace(char::is_control, " "));
            }
            _ = writeln!(svg, r#" d="{}"/>"#, String::from_iter(path.segments().map(svg_command)));
        }
        svg + "</svg>\n"
    }

    pub fn png(&self) -> Vec<u8> {
        let (width, height) = (DENSITY * self.size.0, DENSITY * self.size.1);
        let mut pixels = Pixmap::new(width as u32, height as u32).expect("a size above 0");
        pixels.fill(tiny_skia::Color::WHITE);
        let (mut paint, zoom) = (Paint::default(), Transform::from_scale(DENSITY, DENSITY));
        for Shape { path, colour, line_width, .. } in &self.shapes {
            let [_, red, green, blue] = colour.to_be_bytes();
            paint.set_color_rgba8(red, green, blue, u8::MAX);
            match *line_width {
                Some(width) => {
                    let stroke = Stroke { width, line_join: LineJoin::Round, ..Stroke::default() };
                    pixels.stroke_path(path, &paint, &stroke, zoom, None);
                }
                None => pixels.fill_path(path, &paint, FillRule::Winding, zoom, None),
            }
        }
        pixels.encode_png().expect("writing to memory")
    }
}

fn svg_command(segment: PathSegment) -> String {
    let (letter, points) = match segment {
        PathSegment::MoveTo(a) => ("M", vec![a]),
        PathSegment::LineTo(a) => ("L", vec![a]),
        PathSegment::QuadTo(a, b) => ("Q", vec![a, b]),
        PathSegment::CubicTo(a, b, c) => ("C", vec![a, b, c]),
        PathSegment::Close => ("Z", vec![]),
    };
    let points = points.iter().map(|Point { x, y }| format!("{x:.2} {y:.2}"));
    letter.to_owned() + &Vec::from_iter(points).join(" ")
}

/// Draws glyphs, whose y axis points up, at a place on the line.
struct Pen {
    path: PathBuilder,
    x: f32,
    y: f32,
    scale: f32,
}

impl Pen {
    fn at(&self, x: f32, y: f32) -> (f32, f32) {
        (self.x + self.scale * x, self.y - self.scale * y)
    }
}

impl OutlineBuilder for Pen {
    fn move_to(&mut self, x: f32, y: f32) {
        let (x, y) = self.at(x, y);
        self.path.move_to(x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        let (x, y) = self.at(x, y);
        self.path.line_to(x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        let ((x1, y1), (x, y)) = (self.at(x1, y1), self.at(x, y));
        self.path.quad_to(x1, y1, x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        let ((x1, y1), (x2, y2), (x, y)) = (self.at(x1, y1), self.at(x2, y2), self.at(x, y));
        self.path.cubic_to(x1, y1, x2, y2, x, y);
    }

    fn close(&mut self) {
        self.path.close();
    }
}
