//! Chooses the plot for each output, by its shape and its statistics.

use std::collections::{HashMap, HashSet};

use cmm_job::named::{Collected, NamedResults};
use cmm_job::{Bins, Reducer, ResultInfo, Role};

use super::axis::{shortest, suits_logarithms};
use super::{Axis, Chart, HeatMap, Line, Panel, Point};
use crate::write::error::WriteError;
use crate::write::numbers::{as_double, number};

const MAX_PANELS: usize = 24;

/// A grid of values that would need more lines than this becomes a heat map.
const MAX_LINES: usize = 8;

pub fn nothing_to_draw() -> WriteError {
    let advice = "a plot shows a sweep with --each, a histogram, many values of one output, or an array of one or two dimensions";
    WriteError::advised("the job gives nothing to plot", advice)
}

pub fn check_panels(count: u64) -> Result<(), WriteError> {
    if count > MAX_PANELS as u64 {
        let cause = format_args!("the plot would have more than {MAX_PANELS} panels");
        return Err(WriteError::advised(cause, "pick one output with --select NAME, or vary fewer values"));
    }
    Ok(())
}

pub fn panels(named: &NamedResults, is_wanted: impl Fn(&ResultInfo) -> bool) -> Result<Vec<Panel>, WriteError> {
    let plotter = Plotter::new(named);
    let chosen: Vec<_> =
        named.results.iter().filter(|result| is_wanted(&result.info) && !result.info.is_text()).collect();
    let mut panels = Vec::new();
    for results in chosen.chunk_by(|a, b| a.info.source == b.info.source) {
        panels.extend(plotter.panels(results));
        check_panels(panels.len() as u64)?;
    }
    if let [first, ..] = &mut panels[..] {
        first.results.extend(plotter.abscissa.map(|(result, _)| result.info.name.clone()));
    }
    if panels.is_empty() { Err(nothing_to_draw()) } else { Ok(panels) }
}

fn doubles(result: &Collected) -> Vec<f64> {
    result.output().items().map(|item| number(item).map_or(f64::NAN, as_double)).collect()
}

/// One result as it is drawn, with the one that gives its error bars.
struct Series<'a> {
    result: &'a Collected,
    values: Vec<f64>,
    errors: Option<(&'a Collected, Vec<f64>)>,
}

impl<'a> Series<'a> {
    /// A mean takes the standard error for its bars, or else the standard deviation.
    fn all_of(results: &[&'a Collected]) -> Vec<Series<'a>> {
        let find = |reducer| results.iter().copied().find(|result| result.info.role == Role::Statistic(reducer));
        let bars = find(Reducer::Mean).and(find(Reducer::Stderr).or(find(Reducer::Std)));
        let own = results.iter().filter(|result| !bars.is_some_and(|bars| std::ptr::eq(bars, **result)));
        let series = own.map(|&result| {
            let errors = bars.filter(|_| result.info.role == Role::Statistic(Reducer::Mean));
            Series { result, values: doubles(result), errors: errors.map(|bars| (bars, doubles(bars))) }
        });
        series.collect()
    }

    fn point(&self, x: f64, at: usize) -> Point {
        Point { x, y: self.values[at], error: self.errors.as_ref().map_or(0.0, |(_, errors)| errors[at]) }
    }

    fn label(&self) -> String {
        let name = &self.result.info.name;
        self.errors.as_ref().map_or(name.clone(), |(bars, _)| format!("{name} ± {}", bars.info.name))
    }
}

struct Plotter<'a> {
    named: &'a NamedResults,
    /// Each varied input that has more than one value: its position and name, and its value in each combination.
    parameters: Vec<(usize, &'a str, Vec<f64>)>,
    /// The first output, such as the time, if it rises throughout each combination and others come with it.
    abscissa: Option<(&'a Collected, Vec<f64>)>,
}

impl<'a> Plotter<'a> {
    fn new(named: &'a NamedResults) -> Plotter<'a> {
        let parameter = |(at, (name, _))| {
            let values = (0..named.combinations.len()).map(|position| as_double(named.parameter_values(position)[at]));
            (at, name, values.collect::<Vec<_>>())
        };
        let parameters = named
            .job
            .parameters()
            .into_iter()
            .enumerate()
            .map(parameter)
            .filter(|(_, _, values)| distinct(values).len() > 1);
        let first = named
            .results
            .first()
            .filter(|first| first.info.role == Role::Values && first.info.rank < 2 && !first.info.is_text());
        let abscissa = first.map(|first| (first, doubles(first))).filter(|(first, values)| {
            let length = first.value_shape().map_or(0, |shape| shape.iter().product());
            let counts: Vec<_> = named.counts(first).iter().map(|count| count * length).collect();
            named.results[1..].iter().any(|other| runs_along(named, first, other))
                && values.len() > counts.len()
                && stretches(&counts).all(|at| values[at].is_sorted_by(|a, b| a < b))
        });
        Plotter { named, parameters: parameters.collect(), abscissa }
    }

    /// Such as `k=3, r=0.5`, without the parameter at `left_out`.
    fn assignments(&self, position: usize, left_out: Option<usize>) -> String {
        let all = self
            .named
            .combinations
            .get(position)
            .map(|&combination| self.named.job.assignments(combination))
            .unwrap_or_default();
        let shown = self.parameters.iter().filter(|(at, ..)| Some(*at) != left_out);
        shown.map(|(at, ..)| all[*at].as_str()).collect::<Vec<_>>().join(", ")
    }

    /// The panels for the results of one output.
    fn panels(&self, results: &[&'a Collected]) -> Vec<Panel> {
        let is_counted = |result: &&Collected| {
            result.info.is_outside_bins() || matches!(result.info.role, Role::Statistic(Reducer::Hist(_)))
        };
        let (counted, others): (Vec<&Collected>, Vec<_>) = results.iter().copied().partition(is_counted);
        let series = Series::all_of(&others);
        let mut panels = match counted[..] {
            [counts, below, above]
                if let (Role::Statistic(Reducer::Hist(bins)), 1) = (counts.info.role, counts.info.rank) =>
            {
                vec![self.histogram(bins, [counts, below, above], &series)]
            }
            _ => Vec::new(),
        };
        let Some(first) = series.first().map(|series| series.result) else { return panels };
        let (counts, shape) = (self.named.counts(first), first.value_shape());
        let is_once_each = counts.iter().all(|count| *count == 1);
        let is_abscissa = self.abscissa.as_ref().is_some_and(|(abscissa, _)| std::ptr::eq(*abscissa, first));
        match shape.as_deref() {
            _ if series[0].values.len() < 2 || is_abscissa => {}
            Some(&[rows, ref columns @ ..])
                if self.abscissa_of(first).is_some_and(|(abscissa, _)| abscissa.info.rank == 1) =>
            {
                panels.push(self.traces(&series[0], &vec![rows; counts.len()], columns.iter().product()));
            }
            Some([]) if is_once_each => panels.extend(self.sweep(&series)),
            Some(&[length]) if is_once_each => panels.push(self.lists(&series, length)),
            Some([]) => panels.push(self.traces(&series[0], &counts, 1)),
            Some(&[length @ ..=MAX_LINES]) => panels.push(self.traces(&series[0], &counts, length)),
            Some(&[columns]) => panels.push(array_map(&first.info.name, String::new(), &series[0].values, columns)),
            Some(&[rows, columns]) => {
                for result in &others {
                    let positions =
                        (0..).zip(&counts).flat_map(|(position, &count)| std::iter::repeat_n(position, count));
                    let values = doubles(result);
                    let maps = positions.zip(values.chunks(rows * columns)).take(MAX_PANELS + 1);
                    panels.extend(maps.map(|(position, map)| {
                        array_map(&result.info.name, self.assignments(position, None), map, columns)
                    }));
                }
            }
            _ => {}
        }
        panels
    }

    /// Scalars over the parameter that has the most values.
    fn sweep(&self, series: &[Series<'_>]) -> Vec<Panel> {
        let Some((along, name, xs)) = self.parameters.iter().max_by_key(|(_, _, values)| distinct(values).len()) else {
            return Vec::new();
        };
        if let [(_, y_name, ys), (_, x_name, xs)] = &self.parameters[..]
            && let (Some((y, rows)), Some((x, columns))) = (cell_axis(y_name, ys), cell_axis(x_name, xs))
            && rows.min(columns) > MAX_LINES
            && rows * columns == xs.len()
        {
            let map = |series: &Series<'_>| {
                let from_top: Vec<_> = series.values.chunks(columns).rev().flatten().copied().collect();
                let chart = Chart::HeatMap(HeatMap::new(&series.result.info.name, &from_top, columns));
                Panel {
                    results: names(std::slice::from_ref(series)),
                    title: String::new(),
                    x: x.clone(),
                    y: y.clone(),
                    chart,
                }
            };
            return series.iter().map(map).collect();
        }
        let (mut lines, mut line_of) = (Vec::new(), HashMap::new());
        for (position, &x) in xs.iter().enumerate() {
            for one in series {
                let label = line_label(one, series, self.assignments(position, Some(*along)));
                let line = *line_of.entry(label.clone()).or_insert(lines.len());
                lines.extend((line == lines.len()).then(|| Line { label, points: Vec::new(), has_markers: true }));
                lines[line].points.push(one.point(x, position));
            }
        }
        lines.iter_mut().for_each(|line| line.points.sort_by(|a, b| a.x.total_cmp(&b.x)));
        vec![lines_panel(series, name, is_geometric(&distinct(xs)), lines)]
    }

    /// One list for each combination, over its index.
    fn lists(&self, series: &[Series<'_>], length: usize) -> Panel {
        let line = |one: &Series<'_>, position: usize| Line {
            label: line_label(one, series, self.assignments(position, None)),
            points: (0..length).map(|index| one.point(index as f64, position * length + index)).collect(),
            has_markers: true,
        };
        let lines =
            series.iter().flat_map(|one| (0..one.values.len() / length).map(move |position| line(one, position)));
        lines_panel(series, "index", false, lines.collect())
    }

    fn abscissa_of(&self, result: &Collected) -> Option<&(&'a Collected, Vec<f64>)> {
        self.abscissa.as_ref().filter(|(abscissa, _)| runs_along(self.named, abscissa, result))
    }

    /// So many rows of each combination, with a line for each of their elements.
    fn traces(&self, series: &Series<'_>, counts: &[usize], length: usize) -> Panel {
        let (result, abscissa) = (series.result, self.abscissa_of(series.result));
        let mut lines = Vec::new();
        for (position, stretch) in stretches(counts).enumerate() {
            for element in 0..length {
                let x = |at: usize| abscissa.map_or((at - stretch.start) as f64, |(_, values)| values[at]);
                let points = stretch.clone().map(|at| series.point(x(at), at * length + element)).collect();
                let index = if length > 1 { format!("{}[{element}] ", result.info.name) } else { String::new() };
                lines.push(Line { label: index + &self.assignments(position, None), points, has_markers: true });
            }
        }
        let x_label = abscissa.map_or("index", |(abscissa, _)| &abscissa.info.name);
        lines_panel(std::slice::from_ref(series), x_label, false, lines)
    }

    fn histogram(&self, bins: Bins, results: [&Collected; 3], statistics: &[Series<'_>]) -> Panel {
        let ([counts, below, above], edges) = (results.map(doubles), bins.edges().collect::<Vec<_>>());
        let outline = |(position, counts): (usize, &[f64])| {
            let corners = counts
                .iter()
                .zip(edges.windows(2))
                .flat_map(|(&y, ends)| ends.iter().map(move |&x| Point { x, y, error: 0.0 }));
            Line { label: self.assignments(position, None), points: corners.collect(), has_markers: false }
        };
        let mut lines: Vec<_> = counts.chunks(bins.count()).enumerate().map(outline).collect();
        let x = Axis::spanning(&results[0].info.source, edges.iter().copied(), false);
        let y = Axis::spanning("count", counts.iter().map(|count| (count * 1.05).ceil()).chain([0.0]), false);
        let (below, above) = (below.iter().sum::<f64>(), above.iter().sum::<f64>());
        let title = format!("{below} below {}, {above} above {}", shortest(edges[0]), shortest(edges[bins.count()]));
        let is_marked = |series: &&Series<'_>| {
            matches!(series.result.info.role, Role::Statistic(Reducer::Mean | Reducer::Quantile(_)))
        };
        let mark = |series: &Series<'_>| {
            let rounded = format!("{:.4e}", series.values[0]).parse().unwrap_or(f64::NAN);
            (format!("{} = {}", series.result.info.name, shortest(rounded)), series.values[0])
        };
        let chart = match lines.len() {
            1 => Chart::Histogram(lines.remove(0), statistics.iter().filter(is_marked).map(mark).collect()),
            _ => Chart::Lines(lines),
        };
        Panel { results: results.iter().map(|result| result.info.name.clone()).collect(), title, x, y, chart }
    }
}

/// Whether a result has a point, or a few, for each of the abscissa's: as many values, or one array that is as long.
fn runs_along(named: &NamedResults, abscissa: &Collected, result: &Collected) -> bool {
    let fits = match (abscissa.value_shape().as_deref(), result.value_shape().as_deref()) {
        (Some([]), Some([] | [..=MAX_LINES])) => true,
        (Some([length]), Some([rows] | [rows, 1..=MAX_LINES])) => {
            length == rows && named.counts(result).iter().all(|count| *count == 1)
        }
        _ => false,
    };
    fits && result.info.role == Role::Values && named.are_paired(abscissa, result)
}

/// Where each combination's values lie among all.
fn stretches(counts: &[usize]) -> impl Iterator<Item = std::ops::Range<usize>> {
    counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count)..*end))
}

/// The values without repeats, in their order.
fn distinct(values: &[f64]) -> Vec<f64> {
    let mut seen = HashSet::new();
    values.iter().copied().filter(|value| seen.insert(value.to_bits())).collect()
}

fn are_even(values: &[f64]) -> bool {
    let step = values[1] - values[0];
    values.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() <= 1e-3 * step.abs())
}

/// Whether the values lie much more evenly on a logarithmic axis, as 1, 2, 5, 10 do.
fn is_geometric(values: &[f64]) -> bool {
    let widest_gap = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        values.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max) / (values[values.len() - 1] - values[0])
    };
    let logarithms = values.iter().map(|value| value.ln()).collect();
    values.len() > 3
        && values.iter().all(|value| *value > 0.0)
        && 1.5 * widest_gap(logarithms) < widest_gap(values.to_vec())
}

/// An axis with a cell around each value of a parameter, and their number, if they lie evenly on one.
fn cell_axis(name: &str, values: &[f64]) -> Option<(Axis, usize)> {
    let values = distinct(values);
    let is_log = !are_even(&values);
    let axis = Axis {
        start: values[0],
        end: values[values.len() - 1],
        ..Axis::spanning(name, values.iter().copied(), is_log)
    };
    let logarithms: Vec<_> = values.iter().map(|value| value.ln()).collect();
    (!is_log || are_even(&logarithms)).then(|| (axis.padded(0.5 / (values.len() - 1) as f64), values.len()))
}

fn names(series: &[Series<'_>]) -> Vec<String> {
    let results = series.iter().flat_map(|series| [Some(series.result), series.errors.as_ref().map(|(bars, _)| *bars)]);
    results.flatten().map(|result| result.info.name.clone()).collect()
}

fn line_label(one: &Series<'_>, all: &[Series<'_>], assignments: String) -> String {
    if all.len() > 1 { format!("{} {assignments}", one.label()) } else { assignments }
}

fn lines_panel(series: &[Series<'_>], x_label: &str, is_log: bool, lines: Vec<Line>) -> Panel {
    let points = || lines.iter().flat_map(|line| &line.points);
    let y_label = if let [alone] = series { alone.label() } else { series[0].result.info.source.clone() };
    let x = Axis::spanning(x_label, points().map(|point| point.x), is_log).padded(0.02);
    // On a linear axis, most of a convergence would lie flat at 0.
    let heights: Vec<_> = points().map(|point| point.y).filter(|y| y.is_finite()).collect();
    let is_log = heights.iter().all(|y| *y > 0.0) && suits_logarithms(&heights);
    let y = Axis::spanning(
        &y_label,
        points().flat_map(|point| [point.y, point.y - point.error, point.y + point.error]),
        is_log,
    );
    let lost = points().count() - heights.len();
    let title = if lost > 0 { format!("{lost} values are not finite, and are left out") } else { String::new() };
    Panel { results: names(series), title, x, y: y.padded(0.04), chart: Chart::Lines(lines) }
}

/// Row 0 is at the top, as in a picture.
fn array_map(name: &str, title: String, values: &[f64], columns: usize) -> Panel {
    let axis = |label: &str, start, end| Axis {
        label: format!("{label} of {name}"),
        start,
        end,
        is_log: false,
        is_whole: true,
    };
    let (x, y) = (axis("column", -0.5, columns as f64 - 0.5), axis("row", (values.len() / columns) as f64 - 0.5, -0.5));
    Panel { results: vec![name.into()], title, x, y, chart: Chart::HeatMap(HeatMap::new(name, values, columns)) }
}
