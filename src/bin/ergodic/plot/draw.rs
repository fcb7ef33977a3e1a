//! Where the parts of a figure go.

use tiny_skia::Transform;

use super::{
    Figure, Series,
    axis::Scale,
    canvas::{Canvas, Colour},
};
use crate::reply::digits;

/// Okabe and Ito's colours, which stay apart for colour-blind readers.
const COLOURS: [Colour; 7] = [0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000];
const INK: Colour = 0x444444;
const GRID: Colour = 0xe6e6e6;

const WIDTH: f32 = 520.0;
const HEIGHT: f32 = 320.0;
const TOP: f32 = 36.0;
const BOTTOM: f32 = TOP + HEIGHT;
const SMALL: f32 = 12.0;
const LARGE: f32 = 14.0;
/// A series with more points than this is drawn without dots.
const FEW_POINTS: usize = 32;
const LEGEND_ROWS: usize = 16;

struct Frame {
    canvas: Canvas,
    left: f32,
    x: Scale,
    y: Scale,
}

pub fn figure(figure: &Figure) -> Canvas {
    let points = || figure.series.iter().flat_map(|series| &series.points);
    let x = figure.x.fit(points().map(|point| point.0));
    let y = figure.y.fit(points().map(|point| point.1).chain(figure.level));
    let ruler = Canvas::new(0.0, 0.0);
    let widest = |so_far: f32, text: &String| so_far.max(ruler.width_of(text, SMALL));
    let left = 44.0 + y.ticks.iter().map(|(_, text)| text).fold(0.0, widest);
    let level = figure.level.map(|level| format!("ε = {}", digits(level)));
    let legend = figure.series.iter().map(|series| &series.label).chain(&level).fold(0.0, widest);
    let right = if legend > 0.0 { legend + 60.0 } else { 32.0 };

    let mut frame = Frame { canvas: Canvas::new(left + WIDTH + right, BOTTOM + 54.0), left, x, y };
    frame.axes();
    if let Some(y) = figure.level.and_then(|level| frame.down(level)) {
        frame.dashes(left, WIDTH, y);
    }
    let count = figure.series.len();
    let dotted = figure.series.iter().all(|series| series.points.len() <= FEW_POINTS);
    for (index, series) in figure.series.iter().enumerate() {
        frame.series(series, colour(index, count), dotted);
    }
    frame.legend(&figure.series, level.as_ref());
    let (middle, mut canvas) = (left + WIDTH / 2.0, frame.canvas);
    let title_size = LARGE * (WIDTH / canvas.width_of(&figure.title, LARGE)).min(1.0);
    canvas.text(&figure.title, title_size, 0.5, at(middle, TOP / 2.0));
    canvas.text(&figure.x.label, LARGE, 0.5, at(middle, BOTTOM + 38.0));
    canvas.text(&figure.y.label, LARGE, 0.5, at(16.0, TOP + HEIGHT / 2.0).pre_rotate(-90.0));
    canvas
}

impl Frame {
    fn across(&self, x: f64) -> Option<f32> {
        Some(self.left + WIDTH * self.x.place(x)?)
    }

    fn down(&self, y: f64) -> Option<f32> {
        Some(BOTTOM - HEIGHT * self.y.place(y)?)
    }

    fn axes(&mut self) {
        let (left, right) = (self.left, self.left + WIDTH);
        let length = |text: &str| if text.is_empty() { 2.5 } else { 5.0 };
        for (value, text) in &self.x.ticks {
            let Some(x) = self.across(*value) else { continue };
            if !text.is_empty() {
                self.canvas.line(&[(x, TOP), (x, BOTTOM)], 0.7, GRID);
            }
            self.canvas.line(&[(x, BOTTOM), (x, BOTTOM + length(text))], 0.8, INK);
            self.canvas.text(text, SMALL, 0.5, at(x, BOTTOM + 16.0));
        }
        for (value, text) in &self.y.ticks {
            let Some(y) = self.down(*value) else { continue };
            if !text.is_empty() {
                self.canvas.line(&[(left, y), (right, y)], 0.7, GRID);
            }
            self.canvas.line(&[(left - length(text), y), (left, y)], 0.8, INK);
            self.canvas.text(text, SMALL, 1.0, at(left - 8.0, y));
        }
        self.canvas.line(&[(left, TOP), (left, BOTTOM), (right, BOTTOM)], 0.9, INK);
    }

    fn dashes(&mut self, left: f32, width: f32, y: f32) {
        for x in (0..width as usize).step_by(8).map(|x| left + x as f32) {
            self.canvas.line(&[(x, y), (x + 4.0, y)], 0.8, INK);
        }
    }

    /// The series that have labels, and then the dashed line.
    fn legend(&mut self, series: &[Series], level: Option<&String>) {
        let (x, mut y) = (self.left + WIDTH + 16.0, TOP + 10.0);
        let listed = series.iter().enumerate().step_by(series.len().div_ceil(LEGEND_ROWS).max(1));
        for (index, Series { label, .. }) in listed.filter(|(_, series)| !series.label.is_empty()) {
            self.canvas.line(&[(x, y), (x + 22.0, y)], 2.2, colour(index, series.len()));
            self.canvas.text(label, SMALL, 0.0, at(x + 29.0, y));
            y += 19.0;
        }
        if let Some(label) = level {
            self.dashes(x, 22.0, y);
            self.canvas.text(label, SMALL, 0.0, at(x + 29.0, y));
        }
    }

    fn series(&mut self, series: &Series, colour: Colour, dotted: bool) {
        let place = |&(x, y): &(f64, f64)| self.across(x).zip(self.down(y));
        let places: Vec<_> = series.points.iter().map(place).collect();
        // A value that the axes cannot show breaks the line.
        for run in places.split(Option::is_none) {
            let run: Vec<_> = run.iter().flatten().copied().collect();
            self.canvas.line(&run, 1.7, colour);
            run.iter().filter(|_| dotted).for_each(|&point| self.canvas.dot(point, colour));
        }
    }
}

fn at(x: f32, y: f32) -> Transform {
    Transform::from_translate(x, y)
}

/// More series than colours run from the first colour to the second.
fn colour(index: usize, count: usize) -> Colour {
    if count <= COLOURS.len() {
        return COLOURS[index];
    }
    let [first, last] =
        [COLOURS[0], COLOURS[1]].map(|colour| colour.to_be_bytes().map(usize::from));
    let blend = |k: usize| ((first[k] * (count - 1 - index) + last[k] * index) / (count - 1)) as u8;
    Colour::from_be_bytes(std::array::from_fn(blend))
}
