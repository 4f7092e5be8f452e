//! Draws panels, one below another.

use std::error::Error;
use std::io;
use std::ops::Range;

use plotters::coord::Shift;
use plotters::prelude::*;

use super::heat_map::{HeatMap, colour_bar};
use super::{Axis, Chart, Line, Panel, Point};
use crate::write::colormap::Colormap;

const WIDTH: u32 = 800;
const PANEL_HEIGHT: u32 = 480;
const FONT: (&str, u32) = ("sans-serif", 17);

/// A longer legend would hide the lines.
const MAX_LEGEND: usize = 12;

/// More points than this in a line would only blur it, so they get neither markers nor error bars of their own.
const MAX_MARKERS: usize = 100;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Frame<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;
type Drawn<T> = Result<T, Box<dyn Error + Send + Sync>>;

pub fn draw(panels: &[Panel], colormap: Colormap) -> io::Result<String> {
    let mut svg = String::new();
    let pictures = draw_all(panels, colormap, &mut svg).map_err(io::Error::other)?;
    // The library embeds a picture only with a large one for pictures, and then blurs it.
    let behind_frames = svg.find("<rect").and_then(|start| Some(start + svg[start..].find('\n')? + 1));
    svg.insert_str(behind_frames.expect("the background has been drawn"), &pictures);
    Ok(svg)
}

/// Gives the elements of the pictures that are still missing.
fn draw_all(panels: &[Panel], colormap: Colormap, svg: &mut String) -> Drawn<String> {
    let whole = SVGBackend::with_string(svg, (WIDTH, PANEL_HEIGHT * panels.len() as u32)).into_drawing_area();
    whole.fill(&WHITE)?;
    let mut pictures = String::new();
    for (panel, area) in panels.iter().zip(whole.split_evenly((panels.len(), 1))) {
        match &panel.chart {
            Chart::Lines(lines) => draw_lines(&mut frame(&area, panel)?, lines)?,
            Chart::Histogram(outline, marks) => draw_histogram(&mut frame(&area, panel)?, outline, marks)?,
            Chart::HeatMap(map) => pictures += &draw_heat_map(&area, panel, map, colormap)?,
        }
    }
    whole.present()?;
    Ok(pictures)
}

/// The library escapes markup, but XML has no way to write most control characters.
fn printable(text: &str) -> String {
    text.trim()
        .replace(|character: char| character.is_control() || matches!(character, '\u{FFFE}' | '\u{FFFF}'), "\u{FFFD}")
}

/// The width that a vertical axis needs for its name and its numbers.
fn label_room(axis: &Axis) -> u32 {
    40 + 9 * axis.label_length().max(5)
}

fn frame<'a, 'b>(area: &'a Area<'b>, panel: &Panel) -> Drawn<Frame<'a, 'b>> {
    area.draw(&Text::new(printable(&panel.title), (105, 12), FONT))?;
    let mut builder = ChartBuilder::on(area);
    builder
        .margin(10)
        .margin_top(35)
        .margin_right(5 * panel.x.label_length().max(6))
        .x_label_area_size(50)
        .y_label_area_size(label_room(&panel.y));
    let mut frame = builder.build_cartesian_2d(panel.x.clone(), panel.y.clone())?;
    let mut mesh = frame.configure_mesh();
    mesh.x_desc(printable(&panel.x.label))
        .y_desc(printable(&panel.y.label))
        .label_style(FONT)
        .x_labels(if panel.x.label_length() > 8 { 4 } else { 10 })
        .y_labels(9);
    if let Chart::HeatMap(_) = panel.chart {
        mesh.disable_mesh();
    }
    mesh.bold_line_style(BLACK.mix(0.1)).draw()?;
    Ok(frame)
}

fn colour(number: usize, count: usize) -> RGBColor {
    let colour = match colorous::CATEGORY10.get(number) {
        Some(colour) if count <= colorous::CATEGORY10.len() => *colour,
        _ => colorous::VIRIDIS.eval_rational(number, count),
    };
    RGBColor(colour.r, colour.g, colour.b)
}

/// The first, lowest, highest and last of the points in each column of pixels, which look the same as all.
fn thinned(frame: &Frame<'_, '_>, points: &[Point]) -> Vec<(f64, f64)> {
    let column = |point: &Point| frame.backend_coord(&(point.x, point.y)).0;
    let mut kept = Vec::new();
    for points in points.chunk_by(|a, b| column(a) == column(b)) {
        let extremes = [f64::min, f64::max].map(|pick| points.iter().map(|point| point.y).fold(points[0].y, pick));
        kept.extend([points[0].y, extremes[0], extremes[1], points[points.len() - 1].y].map(|y| (points[0].x, y)));
    }
    kept.dedup();
    kept
}

fn draw_lines<'a, 'b: 'a>(frame: &mut Frame<'a, 'b>, lines: &[Line]) -> Drawn<()> {
    // The legend of many lines names some at even distances, and the colours of the others lie between theirs.
    let stride = lines.len().div_ceil(MAX_LEGEND);
    for (number, line) in lines.iter().enumerate() {
        let (colour, is_sparse) = (colour(number, lines.len()), line.points.len() <= MAX_MARKERS);
        let style = colour.stroke_width(if line.points.len() > WIDTH as usize && line.has_markers { 1 } else { 2 });
        let is_lost = |point: &Point| !point.x.is_finite() || !point.y.is_finite();
        let paths: Vec<_> =
            line.points.split(is_lost).map(|points| PathElement::new(thinned(frame, points), style)).collect();
        let drawn = frame.draw_series(paths)?;
        if lines.len() > 1 && number % stride == 0 {
            drawn
                .label(printable(&line.label) + if stride > 1 { ", …" } else { "" })
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2)));
        }
        let points = line.points.iter().filter(|point| !is_lost(point));
        let with_bars =
            points.clone().filter(|point| point.error > 0.0).step_by(line.points.len().div_ceil(MAX_MARKERS).max(1));
        frame
            .draw_series(with_bars.map(|&Point { x, y, error }| {
                ErrorBar::new_vertical(x, y - error, y, y + error, colour.filled(), 6)
            }))?;
        let marked = points.filter(|_| line.has_markers && is_sparse);
        frame.draw_series(marked.map(|point| Circle::new((point.x, point.y), 3, colour.filled())))?;
    }
    if lines.len() > 1 { draw_legend(frame, lines.iter().flat_map(|line| &line.points)) } else { Ok(()) }
}

/// It goes into the corner with the fewest points.
fn draw_legend<'a, 'b: 'a, 'p>(frame: &mut Frame<'a, 'b>, points: impl Iterator<Item = &'p Point>) -> Drawn<()> {
    use SeriesLabelPosition::*;
    let (x, y) = (frame.as_coord_spec().x_spec().clone(), frame.as_coord_spec().y_spec().clone());
    let mut corners = [(0, UpperRight), (0, UpperLeft), (0, LowerRight), (0, LowerLeft)];
    for (across, up) in
        points.map(|point| (x.share(point.x), y.share(point.y))).filter(|(across, _)| (across - 0.5).abs() > 0.15)
    {
        corners[2 * usize::from(up < 0.5) + usize::from(across < 0.5)].0 += 1;
    }
    let (_, corner) = corners.into_iter().min_by_key(|(count, _)| *count).expect("there are four");
    Ok(frame
        .configure_series_labels()
        .position(corner)
        .label_font(FONT)
        .background_style(WHITE.mix(0.85))
        .border_style(BLACK.mix(0.3))
        .draw()?)
}

fn draw_histogram<'a, 'b: 'a>(frame: &mut Frame<'a, 'b>, outline: &Line, marks: &[(String, f64)]) -> Drawn<()> {
    let (Range { start, end }, top) = (frame.x_range(), frame.y_range().end);
    let corners = [vec![(start, 0.0)], thinned(frame, &outline.points), vec![(end, 0.0)]].concat();
    frame.draw_series([Polygon::new(corners.clone(), colour(0, 1).mix(0.45))])?;
    frame.draw_series([PathElement::new(corners, colour(0, 1))])?;
    for (number, (label, value)) in (1..).zip(marks) {
        let style = colour(number, marks.len() + 1).stroke_width(2);
        let line = (start..=end).contains(value).then(|| PathElement::new([(*value, 0.0), (*value, top)], style));
        frame
            .draw_series(line)?
            .label(printable(label))
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    if marks.is_empty() { Ok(()) } else { draw_legend(frame, outline.points.iter()) }
}

fn draw_heat_map(area: &Area<'_>, panel: &Panel, map: &HeatMap, colormap: Colormap) -> Drawn<String> {
    let (left, right) = area.split_horizontally(WIDTH - 35 - label_room(&map.scale));
    let cells = frame(&left, panel)?;
    let mut builder = ChartBuilder::on(&right);
    builder.margin_top(35).margin_bottom(60).margin_right(10).right_y_label_area_size(label_room(&map.scale));
    let mut bar = builder.build_cartesian_2d(Axis::spanning("", [0.0, 1.0].into_iter(), false), map.scale.clone())?;
    let label = printable(&map.scale.label) + if map.scale.is_log { " (log scale; 0 is blank)" } else { "" };
    bar.configure_mesh().disable_mesh().y_desc(label).label_style(FONT).y_labels(9).draw()?;
    let element = |frame: &Frame<'_, '_>, url: String| {
        let (across, down) = frame.plotting_area().get_pixel_range();
        format!(
            "<image x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\" preserveAspectRatio=\"none\" \
             image-rendering=\"optimizeSpeed\" style=\"image-rendering:pixelated\" href=\"{url}\"/>\n",
            across.start,
            down.start,
            across.len(),
            down.len()
        )
    };
    let colours = colormap.colours();
    Ok(element(&cells, map.picture(&colours)?) + &element(&bar, colour_bar(&colours)?))
}
