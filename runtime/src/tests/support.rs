//! What this crate's tests share: jobs made from source, and a sink that keeps all that it is given.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;

use cmm_lang::{NoImports, Source};
use cmm_vm::VerifiedModule;

use cmm_job::options::{self, AllOptions};
use cmm_job::{Each, Engine, Item, Job, JobBuilder, JobError, JobState, Output};

use crate::{RunConfig, Sink, Warning};

pub fn builder(source: &str) -> JobBuilder {
    let compiled = cmm_compiler::compile(Source::new("test.cmm", source), &mut NoImports, Default::default());
    let module = compiled.unwrap_or_else(|diagnostics| panic!("{diagnostics}")).module;
    Job::builder(Arc::new(VerifiedModule::new(module).unwrap()))
}

/// A job with settings such as `range=0..4 each=k=1..3 reduce=sum,max rounds=3:xs`.
pub fn try_job(source: &str, settings: &str) -> Result<Job, JobError> {
    let mut job = builder(source);
    let mut all = AllOptions::default();
    let mut set = |name: &str, value: &str| {
        (options::find(&name.replace('-', "_")).expect(name).set)(&mut all, value.as_ref()).unwrap();
    };
    for setting in settings.split_whitespace() {
        match setting.split_once('=').unwrap_or((setting, "true")) {
            ("debug", _) => job.debug = true,
            ("each", values) => {
                let (name, range) = values.split_once('=').unwrap();
                job.each(name, Each::parse_range(range).unwrap())?;
            }
            ("rounds", rounds) => {
                let (count, feed) = rounds.split_once(':').unwrap();
                set("rounds", count);
                set("feed", feed);
            }
            (name, value) => set(name, value),
        }
    }
    job.options = all.job;
    job.build()
}

pub fn job(source: &str, settings: &str) -> Job {
    try_job(source, settings).unwrap()
}

pub fn options(engine: Engine, threads: usize) -> RunConfig {
    RunConfig { engine, threads: NonZeroUsize::new(threads), ..RunConfig::default() }
}

#[derive(Default)]
pub struct Kept {
    pub bytes: Vec<u8>,
    pub warnings: Vec<Warning>,
    /// Each saved state, and the bytes of output before it.
    pub saves: Vec<(usize, JobState)>,
}

impl Kept {
    /// The items, with spaces between.
    pub fn text(&self) -> String {
        let show = |item| match item {
            Item::Value(value) => value.to_string(),
            Item::Wide(value) => value.to_string(),
            other => format!("{other:?}"),
        };
        Output::from_bytes(&self.bytes).unwrap().items().map(show).collect::<Vec<_>>().join(" ")
    }
}

impl Sink for Kept {
    fn output(&mut self, output: Output<'_>) -> io::Result<()> {
        assert!(Output::from_bytes(output.as_bytes()).is_some(), "a chunk ends inside an item");
        self.bytes.extend_from_slice(output.as_bytes());
        Ok(())
    }

    fn warning(&mut self, warning: &Warning) {
        self.warnings.push(warning.clone());
    }

    fn save(&mut self, state: &JobState) -> io::Result<()> {
        self.saves.push((self.bytes.len(), state.clone()));
        Ok(())
    }
}

/// The output of a job that has no error, as text.
pub fn output_of(source: &str, settings: &str) -> String {
    let mut kept = Kept::default();
    crate::run(&job(source, settings), &options(Engine::Interp, 2), &mut kept).unwrap();
    kept.text()
}
