//! Plots: [chooses](choose) a panel for each output, and [draws](draw) them as SVG.

mod axis;
mod choose;
mod draw;
mod heat_map;

use self::axis::Axis;
pub(super) use self::choose::{check_panels, nothing_to_draw, panels};
pub(super) use self::draw::draw;
use self::heat_map::HeatMap;

/// One chart with its axes.
pub(super) struct Panel {
    /// The names of the results whose every value it shows.
    pub results: Vec<String>,
    title: String,
    x: Axis,
    y: Axis,
    chart: Chart,
}

enum Chart {
    Lines(Vec<Line>),
    /// The outline of the bars, and some values along the horizontal axis with their labels.
    Histogram(Line, Vec<(String, f64)>),
    HeatMap(HeatMap),
}

struct Line {
    /// For the legend, if there is more than one line.
    label: String,
    points: Vec<Point>,
    has_markers: bool,
}

#[derive(Clone, Copy)]
struct Point {
    x: f64,
    y: f64,
    /// Half the length of its error bar.
    error: f64,
}
