//! Checkpoints: one file that holds a job, its output so far and the state to go on from.
//!
//! A [`Sink`](crate::Sink) hands its output to [`Checkpoint::append`] and its states to [`Checkpoint::save`]. When the
//! job has ended, [`Checkpoint::replay`] gives the whole output back. A kill at any moment leaves the last save.

mod error;
mod format;
mod lock;
mod memory;
mod replay;
mod space;
mod staged;
mod store;

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use same_file::Handle;

pub use self::error::Error;
pub use self::format::{FORMAT_VERSION, MAGIC};
pub use self::lock::Unlocked;
use self::lock::lock;
pub use self::memory::{from_bytes, to_bytes};
pub use self::replay::Replay;
#[doc(hidden)]
pub use self::staged::StagedFile;
use self::store::Store;
use crate::private;
use cmm_job::{Extension, Job, JobState, Output, Placement, Version};

/// How often a reader starts again because a running job has saved under it.
const READ_ATTEMPTS: usize = 5;

/// What a checkpoint holds.
#[non_exhaustive]
pub struct Contents {
    /// The job, with its module.
    pub job: Job,
    /// Where it stands.
    pub state: JobState,
    /// The file's format version.
    pub version: u32,
    /// The size of the output so far, as it is stored.
    pub output_bytes: u64,
}

/// Reads a checkpoint without taking it, also while a job runs in it.
pub fn read(path: &Path) -> Result<Contents, Error> {
    let file = open_regular(path, false)?;
    let mut attempts = 1..READ_ATTEMPTS;
    loop {
        let header = store::read_header(&file)?;
        match load(file.try_clone().map_err(Error::Read)?) {
            Err(_) if store::read_header(&file)? != header && attempts.next().is_some() => {}
            loaded => return loaded.map(|(_, contents)| contents),
        }
    }
}

/// A checkpoint that this run holds. No other can until it is dropped or the process ends, unless it is
/// [unlocked](Checkpoint::unlocked).
#[derive(Debug)]
pub struct Checkpoint {
    store: Store,
    path: PathBuf,
    /// A new file, until its first save gives it its name.
    unnamed: Option<StagedFile>,
    saved: Option<SavedProgress>,
    /// The process that has taken it.
    holder: u32,
    unlocked: Option<Unlocked>,
}

/// A child that was forked meanwhile shares the lock, and would keep it past the closing of this file.
impl Drop for Checkpoint {
    fn drop(&mut self) {
        if self.holder == std::process::id() {
            _ = self.store.file.unlock();
        }
    }
}

/// How far a state has come. Between equal ones with no output in between, there is nothing to save.
#[derive(Debug, PartialEq, Eq)]
struct SavedProgress {
    stage: u64,
    steps: u64,
    finished: u64,
    snapshots: usize,
    is_final: bool,
    placement: Option<Placement>,
}

impl SavedProgress {
    fn of(state: &JobState) -> Option<SavedProgress> {
        let (steps, finished, is_final) = (state.steps(), state.finished(), state.is_final());
        let (snapshots, placement) = (state.snapshots().count(), state.placement().cloned());
        Some(SavedProgress { stage: state.job().stage(), steps, finished, snapshots, is_final, placement })
    }
}

impl Checkpoint {
    /// Starts a checkpoint for `job`. It appears at `path`, which must be free, with its first save.
    pub fn create(path: &Path, job: &Job) -> Result<Checkpoint, Error> {
        let staged = StagedFile::beside(path).map_err(Error::Write)?.private();
        let unlocked = lock(staged.file())?;
        let version = job.version() as u32;
        let store =
            staged.file().try_clone().and_then(|file| Store::create(file, version, |writer| job.write_to(writer)));
        Ok(Checkpoint {
            store: store.map_err(Error::Write)?,
            path: path.into(),
            unnamed: Some(staged),
            saved: None,
            holder: std::process::id(),
            unlocked,
        })
    }

    /// Takes an existing checkpoint, and checks all of it.
    pub fn open(path: &Path) -> Result<(Checkpoint, Contents), Error> {
        let file = open_regular(path, true)?;
        let unlocked = lock(&file)?;
        let (store, contents) = load(file)?;
        Ok((
            Checkpoint {
                store,
                path: path.into(),
                unnamed: None,
                saved: SavedProgress::of(&contents.state),
                holder: std::process::id(),
                unlocked,
            },
            contents,
        ))
    }

    /// Puts a longer job in the place of this one, all at once. The output so far is kept, but for its outdated end.
    pub fn extend(&mut self, Extension { state, outdated_bytes }: &Extension) -> Result<(), Error> {
        let mut longer = Checkpoint::create(&self.path, state.job())?;
        let (mut total, mut replay) = (0, self.replay());
        while let Some(piece) = replay.next_output()? {
            total += piece.as_bytes().len() as u64;
        }
        let (mut left, mut replay) = (total.checked_sub(*outdated_bytes).ok_or(Error::MalformedOutput)?, self.replay());
        while let Some(piece) = replay.next_output()?.filter(|_| left > 0) {
            let kept = &piece.as_bytes()[..left.min(piece.as_bytes().len() as u64) as usize];
            longer.append(Output::from_bytes(kept).ok_or(Error::MalformedOutput)?)?;
            left -= kept.len() as u64;
        }
        longer.store.commit(|writer| state.write_to(writer)).map_err(Error::Write)?;
        if let Some(staged) = longer.unnamed.take() {
            // A link to the checkpoint stays one.
            let real = self.path.canonicalize().map_err(Error::Read)?;
            longer.store.file = staged.replace_locked(&real)?;
        }
        longer.saved = SavedProgress::of(state);
        *self = longer;
        Ok(())
    }

    /// What to warn of, if the file system has no locks.
    pub fn unlocked(&self) -> Option<&Unlocked> {
        self.unlocked.as_ref()
    }

    /// Adds output. It counts from the next save on.
    pub fn append(&mut self, output: Output<'_>) -> Result<(), Error> {
        let bytes = output.as_bytes();
        let length = (bytes.len() as u64).to_le_bytes();
        self.store.append(&length).and_then(|()| self.store.append(bytes)).map_err(Error::Write)
    }

    /// Saves `state`, which must follow exactly the output that has been added. It is on the disk when this returns.
    pub fn save(&mut self, state: &JobState) -> Result<(), Error> {
        // Files of version 1 were made with the umask's mode. In a later one, a wider mode is its owner's choice.
        if state.job().version() == Version::V1 {
            private::restrict(&self.store.file);
        }
        if self.saved != SavedProgress::of(state) || self.store.has_new_output() {
            self.store.commit(|writer| state.write_to(writer)).map_err(Error::Write)?;
        }
        if let Some(staged) = &self.unnamed {
            self.store.file = staged.publish_locked(&self.path)?;
            self.unnamed = None;
        }
        self.saved = SavedProgress::of(state);
        self.keep_name()
    }

    /// A file that has been removed or replaced would vanish with this process, and all its saves with it.
    fn keep_name(&mut self) -> Result<(), Error> {
        if self.is_at(&self.path) {
            return Ok(());
        }
        let staged = StagedFile::beside(&self.path).map_err(Error::Write)?.private();
        let mut file = &self.store.file;
        let copied = file.rewind().and_then(|()| io::copy(&mut file, &mut staged.file()));
        copied.and_then(|_| staged.file().sync_data()).map_err(Error::Write)?;

        let is_taken = self.path.symlink_metadata().is_ok();
        if is_taken {
            self.path = self.path.with_added_extension(std::process::id().to_string());
        }
        self.store.file = staged.publish_locked(&self.path)?;
        if is_taken { Err(Error::Displaced(self.path.clone())) } else { Ok(()) }
    }

    /// Whether this is the file with that name.
    pub fn is_at(&self, path: &Path) -> bool {
        let own = self.store.file.try_clone().and_then(Handle::from_file);
        path.is_file() && own.and_then(|own| Ok(own == Handle::from_path(path)?)).unwrap_or(false)
    }

    /// Whether the file holds a save.
    pub fn is_saved(&self) -> bool {
        self.saved.is_some()
    }

    /// Ends a run: drops the output since the last save, and puts the file's unused bytes under a checksum too.
    pub fn close(&mut self) -> Result<(), Error> {
        if self.is_saved() { self.store.seal().map_err(Error::Write) } else { Ok(()) }
    }

    /// The output up to the last save.
    pub fn replay(&mut self) -> Replay<'_, &File> {
        Replay::new(self.store.committed_output(), &self.store.file)
    }
}

/// Opening a pipe could wait for ever, so the kind of file is looked at first.
fn open_regular(path: &Path, writable: bool) -> Result<File, Error> {
    if !path.metadata().map_err(Error::Read)?.is_file() {
        return Err(Error::NotACheckpoint);
    }
    File::options().read(true).write(writable).open(path).map_err(if writable { Error::Write } else { Error::Read })
}

fn load(file: File) -> Result<(Store, Contents), Error> {
    let (store, [job_bytes, state_bytes]) = Store::open(file)?;
    let job = Job::from_bytes(&job_bytes)?;
    drop(job_bytes);
    let state = JobState::from_bytes(&job, &state_bytes)?;
    let output_bytes = store.committed_output().len();
    let version = job.version() as u32;
    Ok((store, Contents { job, state, version, output_bytes }))
}
