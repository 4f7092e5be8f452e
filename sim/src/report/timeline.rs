//! When each provider has worked and been away, and a picture of that.

use std::fmt::Write;
use std::ops::Range;

use crate::Scenario;

const WIDTH: f64 = 1000.0;
const LEFT: f64 = 130.0;
const TOP: f64 = 34.0;
const COLOURS: [&str; 6] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];
const AWAY: &str = "#bbbbbb";

/// Rows are thinner where they would be higher than this together.
const HEIGHT: f64 = 700.0;

#[derive(Clone, Default)]
struct Row {
    /// For each core, the jobs that it has worked for, and when.
    cores: Vec<Vec<(usize, Range<f64>)>>,
    /// Up to a time that is infinite while it lasts.
    absences: Vec<Range<f64>>,
}

pub(crate) struct Timeline {
    rows: Vec<Row>,
    /// The least that the run takes.
    least: f64,
}

impl Timeline {
    pub fn new(providers: usize, least: f64) -> Timeline {
        Timeline { rows: vec![Row { cores: Vec::new(), absences: Vec::from([0.0..f64::INFINITY]) }; providers], least }
    }

    /// A gap that would not show is closed, so that memory follows the picture.
    pub fn work(&mut self, provider: usize, core: u32, job: usize, time: Range<f64>) {
        let (cores, gap) = (&mut self.rows[provider].cores, self.least.max(time.end) / WIDTH / 2.0);
        cores.resize_with(cores.len().max(core as usize + 1), Vec::new);
        let bars = &mut cores[core as usize];
        match bars
            .iter_mut()
            .rev()
            .take(COLOURS.len())
            .find(|(other, last)| *other == job && time.start <= last.end + gap)
        {
            Some((_, last)) => last.end = time.end,
            None => bars.push((job, time)),
        }
    }

    pub fn arrive(&mut self, provider: usize, time: f64) {
        self.rows[provider].absences.last_mut().into_iter().for_each(|absence| absence.end = time);
    }

    pub fn depart(&mut self, provider: usize, time: f64) {
        self.rows[provider].absences.push(time..f64::INFINITY);
    }

    /// A row for each provider, with a lane for each of its cores.
    pub fn draw(&self, scenario: &Scenario, end: f64) -> String {
        let pitch = (HEIGHT / self.rows.len() as f64).clamp(0.25, 24.0);
        let (height, thickness) =
            (TOP + pitch * self.rows.len() as f64, if pitch >= 4.0 { pitch - 1.5 } else { pitch });
        let x = |time: f64| LEFT + WIDTH * time.min(end) / end;
        let mut svg = String::new();
        let mut text = |x: f64, y: f64, style: &str, text: &str| {
            _ = writeln!(svg, r#"<text x="{x:.1}" y="{y:.1}" {style}>{}</text>"#, escaped(text))
        };
        let names = scenario.jobs.iter().map(|job| job.name.as_str()).zip(COLOURS).chain([("away", "#777777")]);
        names.enumerate().for_each(|(place, (name, colour))| {
            text(LEFT + 140.0 * place as f64, 20.0, &format!(r#"fill="{colour}""#), &format!("■ {name:.18}"))
        });
        let step = [1.0, 2.0, 5.0, 10.0]
            .map(|step| step * 10_f64.powf((end / 10.0).log10().floor()))
            .into_iter()
            .find(|step| end / step <= 10.0);
        for time in (0..=10).map(|tick| f64::from(tick) * step.unwrap_or(end)).filter(|&time| time <= end) {
            text(x(time), height + 18.0, r#"text-anchor="middle""#, &format!("{} s", time as f32));
        }
        let mut first = 0;
        for group in &scenario.groups {
            text(LEFT - 8.0, TOP + pitch * first as f64 + 12.0, r#"text-anchor="end""#, &format!("{:.18}", group.name));
            first += group.count;
        }
        let members = scenario.groups.iter().flat_map(|group| (0..group.count).map(move |number| (group, number)));
        for (index, (Row { cores, absences }, (group, number))) in self.rows.iter().zip(members).enumerate() {
            let (top, lane) = (TOP + pitch * index as f64, thickness / group.cores as f64);
            _ = write!(svg, "<g><title>{} {number}</title>", escaped(&group.name));
            let away =
                absences.iter().filter(|time| time.start < end.min(time.end)).map(|time| (time, top, thickness, AWAY));
            let bars = cores.iter().enumerate().flat_map(|(core, bars)| {
                bars.iter().map(move |(job, time)| (time, top + lane * core as f64, lane, COLOURS[job % COLOURS.len()]))
            });
            // Jobs that share a core show through each other.
            let opacity = if scenario.jobs.len() > 1 { r#" opacity="0.6""# } else { "" };
            for (time, y, height, colour) in bars.chain(away) {
                let (x, width) = (x(time.start), (x(time.end) - x(time.start)).max(0.3));
                _ = write!(
                    svg,
                    r#"<rect x="{x:.1}" y="{y:.3}" width="{width:.1}" height="{height:.3}" fill="{colour}"{opacity}/>"#
                );
            }
            svg.push_str("</g>\n");
        }
        let (width, height) = (LEFT + WIDTH + 30.0, (height + 28.0).ceil());
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
             font-family=\"sans-serif\" font-size=\"12\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{svg}</svg>\n"
        )
    }
}

/// XML has no place for control codes, even as references.
fn escaped(text: &str) -> String {
    let text =
        text.replace(|character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}'), " ");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
