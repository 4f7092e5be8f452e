//! Chooses the kernel for a module, and gets it built: from the cache, or by the device's compiler within a time.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use cmm_vm::Instance;
use opencl3::kernel::Kernel;
use opencl3::program::Program;

use crate::kernel::protocol::ORDER_PARAMETERS;
use crate::kernel::{self, Dialect};
use crate::layout::Layout;
use crate::opencl::{Argument, BUILD_OPTIONS, Connection};
use crate::{Device, DeviceKind, Error, Fallback, KernelKind, Options, cache, interpreter, translate, words};

/// A device's compiler runs on the thread that calls it, and recurses as deep as the code nests.
const COMPILER_STACK: usize = 256 << 20;

/// The work items in a group on a GPU: a whole number of warps or wavefronts.
const GPU_GROUP: usize = 64;

/// The parameters of the kernel `run_slice`, which are all buffers.
pub(crate) const SLICE_BUFFERS: usize = 7;

/// The kernels of a built program.
pub(crate) struct Built {
    pub run_slice: Kernel,
    /// The work items in each of its groups.
    pub group: usize,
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
        let run_slice = Kernel::create(&program, "run_slice")?;
        // A CPU runs the items of a group one after the other.
        let is_cpu = self.device.kind() == DeviceKind::Cpu;
        let built = Built {
            group: if is_cpu { 1 } else { connection.largest_group(&run_slice)?.min(GPU_GROUP) },
            run_slice,
            transfer: self.interleaved.then(|| Kernel::create(&program, "transfer")).transpose()?,
            connection,
        };
        built.warm_up()?;
        Ok(built)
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
        if let Some(binary) = program.get_binaries().ok().and_then(|mut binaries| binaries.pop()) {
            let _ = entry.store(&binary);
        }
        Ok(program)
    }
}

impl Built {
    /// Launches the kernel on no lanes. Some drivers generate machine code only then, which must not delay a slice.
    fn warm_up(&self) -> Result<(), Error> {
        let orders = self.connection.buffer_with(&[0; words::size(ORDER_PARAMETERS)])?;
        self.connection.launch(&self.run_slice, &[Argument::Buffer(&orders); SLICE_BUFFERS], 1, self.group)?;
        self.connection.read(&orders, 0, &mut [0; 4])
    }
}
