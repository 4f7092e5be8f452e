//! Chooses the kernel for a module, and gets it built: from the cache, or by the device's compiler within a time.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use cmm_vm::Instance;
use opencl3::kernel::Kernel;
use opencl3::program::Program;

use crate::kernel::{self, Dialect};
use crate::layout::Layout;
use crate::opencl::{BUILD_OPTIONS, Connection};
use crate::{Device, Error, Fallback, KernelKind, Options, cache, interpreter, translate};

/// A device's compiler runs on the thread that calls it, and recurses as deep as the code nests.
const COMPILER_STACK: usize = 256 << 20;

/// The kernels of a built program.
pub(crate) struct Built {
    pub run_slice: Kernel,
    /// Only interleaved lanes need it.
    pub transfer: Option<Kernel>,
    pub connection: Connection,
}

/// Builds the kernel that the options ask for, or the interpreter and why.
pub(crate) fn kernel_for(
    device: &Device,
    instance: &Instance,
    layout: &Layout,
    dialect: Dialect,
    options: &Options,
) -> Result<(Built, Option<Fallback>), Error> {
    let build = |body: &str, timeout| {
        let order = Order {
            device: device.clone(),
            source: kernel::source(dialect, body),
            interleaved: dialect.interleaved,
            cache: options.cache.clone(),
        };
        order.fill_within(timeout)
    };
    let mut fallback = None;
    if options.kernel == KernelKind::Compiled {
        fallback = Some(match translate::body(instance, layout).map(|body| build(&body, options.build_timeout)) {
            Ok(Some(Ok(built))) => return Ok((built, None)),
            Ok(Some(Err(error))) => Fallback::BuildFailed(error.to_string()),
            Ok(None) => Fallback::BuildTimeout(options.build_timeout),
            Err(fallback) => fallback,
        });
    }
    let built = build(&interpreter::body(dialect.double), Duration::MAX).expect("there is no time limit");
    Ok((built?, fallback))
}

struct Order {
    device: Device,
    source: String,
    interleaved: bool,
    cache: Option<PathBuf>,
}

impl Order {
    /// Gives nothing if the time runs out. A build cannot be stopped, so it then goes on, and still fills the cache.
    /// It has a context of its own, as a driver may lock that while it compiles.
    fn fill_within(self, timeout: Duration) -> Option<Result<Built, Error>> {
        let (sender, receiver) = mpsc::channel();
        let builder = thread::Builder::new().name("kernel build".to_owned()).stack_size(COMPILER_STACK);
        if let Err(error) = builder.spawn(move || drop(sender.send(self.fill()))) {
            return Some(Err(Error::Build(error.to_string())));
        }
        match receiver.recv_timeout(timeout) {
            Ok(result) => Some(result),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Err(Error::Build("the build ended early".to_owned()))),
        }
    }

    fn fill(self) -> Result<Built, Error> {
        let connection = Connection::open(&self.device)?;
        let program = match &self.cache {
            Some(folder) => self.through_cache(&connection, folder)?,
            None => connection.compile(&self.source)?,
        };
        Ok(Built {
            run_slice: Kernel::create(&program, "run_slice")?,
            transfer: self.interleaved.then(|| Kernel::create(&program, "transfer")).transpose()?,
            connection,
        })
    }

    fn through_cache(&self, connection: &Connection, folder: &Path) -> Result<Program, Error> {
        let device = &self.device;
        let (platform, version) = (device.platform(), device.opencl().version()?);
        let entry = cache::Entry::new(
            folder,
            &[&self.source, BUILD_OPTIONS, platform, device.name(), &version, device.driver()],
        );
        if let Some(program) = entry.load().and_then(|binary| connection.load(&binary).ok()) {
            return Ok(program);
        }
        let program = connection.compile(&self.source)?;
        let Some(binary) = program.get_binaries().ok().and_then(|mut binaries| binaries.pop()) else {
            return Ok(program);
        };
        let _ = entry.store(&binary);
        // A driver that generates machine code late has just done so for the binary, and would again for the source.
        Ok(connection.load(&binary).unwrap_or(program))
    }
}
