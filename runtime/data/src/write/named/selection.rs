//! Which of a job's results go into the file, and whether its format can hold those, as far as is known before the run.

use std::collections::HashSet;

use cmm_job::{Job, ResultInfo, Role, quoted};

use super::tables;
use crate::write::error::{WriteError, list};
use crate::write::plot;
use crate::write::settings::{Format, Settings};
use crate::write::shape::OutputLayout;

/// The results that are wanted.
pub struct Selection {
    /// Their names. There are none for a program without named outputs, all of whose columns are wanted.
    names: Option<HashSet<String>>,
    /// Whether the brief results are shown beside a file that cannot hold them.
    shows_rest: bool,
    /// The output that a plot may have along its horizontal axis.
    abscissa: Option<String>,
}

/// Whether it is one number for each combination.
pub fn is_brief(result: &ResultInfo) -> bool {
    result.rank == 0 && result.role != Role::Values && !result.is_outside_bins()
}

impl Selection {
    pub fn new(
        job: &Job,
        Settings { format, select, .. }: &Settings,
        layout: &OutputLayout,
    ) -> Result<Selection, WriteError> {
        let shows_rest = matches!(format, Format::Npy | Format::Png | Format::Svg);
        if !job.has_named_outputs() {
            if select.is_some() {
                return Err(WriteError::unfit("--select picks a named output, and the program has none"));
            }
            if *format == Format::Svg && job.is_reduced() {
                check_plot(job, &job.row_results().iter().collect::<Vec<_>>())?;
            }
            return Ok(Selection { names: None, shows_rest, abscissa: None });
        }
        let all: Vec<_> = job.results().into_iter().map(|(_, result)| result).collect();
        let mut chosen = select.as_deref().map_or(Ok(all.clone()), |name| named(&all, name))?;
        match format {
            Format::Text | Format::Json | Format::Npz => {}
            Format::Csv | Format::Tsv if tables::least_count(&chosen) > 1 => return Err(tables::several(&chosen)),
            Format::Csv | Format::Tsv => {}
            Format::Svg => check_plot(job, &chosen)?,
            Format::Npy | Format::Png => {
                chosen.retain(|result| !result.is_outside_bins());
                if chosen.iter().any(|result| !is_brief(result)) {
                    chosen.retain(|result| !is_brief(result));
                }
                if chosen.len() > 1 {
                    let cause = format_args!("this format holds one array, and the job gives {}", list(&chosen));
                    return Err(WriteError::advised(
                        cause,
                        "pick one with --select NAME, or write all to an .npz file",
                    ));
                }
                let axes = chosen[0].rank + usize::from(chosen[0].role == Role::Values || is_sweep(job));
                if *format == Format::Png && axes < 2 && layout.width.is_none() && layout.picture.is_none() {
                    return Err(WriteError::unfit(format_args!(
                        "a picture of `{}` needs its width in pixels: add --columns WIDTH",
                        chosen[0].name
                    )));
                }
                if chosen[0].is_text() && *format == Format::Png {
                    return Err(WriteError::unfit(format_args!(
                        "`{}` is text, which makes no picture",
                        chosen[0].name
                    )));
                }
            }
        }
        let abscissa =
            all.first().filter(|first| *format == Format::Svg && first.role == Role::Values && first.rank < 2);
        let names = chosen.iter().map(|result| result.name.clone()).collect();
        Ok(Selection { names: Some(names), shows_rest, abscissa: abscissa.map(|first| first.name.clone()) })
    }

    pub fn has(&self, result: &ResultInfo) -> bool {
        self.names.as_ref().is_none_or(|names| names.contains(&result.name))
    }

    /// Whether it must be gathered.
    pub fn needs(&self, result: &ResultInfo) -> bool {
        self.has(result) || (self.shows_rest && is_brief(result)) || self.abscissa.as_ref() == Some(&result.name)
    }
}

/// The result of this name, with what belongs to it, or else all results of the output of this name.
fn named<'a>(all: &[&'a ResultInfo], name: &str) -> Result<Vec<&'a ResultInfo>, WriteError> {
    let chosen: Vec<_> = match all.iter().position(|result| result.name == name) {
        Some(at) => {
            let is_histogram = all.get(at + 1).is_some_and(|next| next.role == Role::Below);
            all[at..at + if is_histogram { 3 } else { 1 }].to_vec()
        }
        None => all.iter().copied().filter(|result| result.source == name).collect(),
    };
    match chosen.iter().any(|result| !result.is_outside_bins()) {
        true => Ok(chosen),
        false => Err(WriteError::unfit(format_args!("--select: there is no {} among {}", quoted(name), list(all)))),
    }
}

fn is_sweep(job: &Job) -> bool {
    job.combinations() > 1 && !job.is_overall()
}

fn check_plot(job: &Job, chosen: &[&ResultInfo]) -> Result<(), WriteError> {
    if chosen.iter().all(|result| result.is_text() || result.rank > 2 || (is_brief(result) && !is_sweep(job))) {
        return Err(plot::nothing_to_draw());
    }
    let maps = chosen.iter().filter(|result| result.role == Role::Tally && result.rank == 2).count() as u64;
    plot::check_panels(maps.saturating_mul(if is_sweep(job) { job.combinations() } else { 1 }))
}
