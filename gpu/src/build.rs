//! Chooses the kernel for a module, and gets it built: from the cache, or by the device's compiler within a time.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use cmm_vm::Instance;
use opencl3::kernel::Kernel;
use opencl3::program::Program;

use crate::kernel::probe::Probe;
use crate::kernel::protocol::ORDER_PARAMETERS;
use crate::kernel::{self, Dialect};
use crate::layout::Layout;
use crate::opencl::{Argument, BUILD_OPTIONS, Connection};
use crate::signals::keeping_handlers;
use crate::{Device, Error, Fallback, KernelKind, Options, Unusable, cache, interpreter, translate, words};

/// A device's compiler runs on the thread that calls it, and recurses as deep as the code nests.
const COMPILER_STACK: usize = 256 << 20;

/// The work items in a group on a GPU: a whole number of warps or wavefronts.
const GPU_GROUP: usize = 64;

/// The parameters of the kernel `run_slice`, which are all buffers.
pub(crate) const SLICE_BUFFERS: usize = 7;

/// The kernels of a built program.
pub(crate) struct BuiltKernels {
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
) -> Result<(BuiltKernels, Option<Fallback>), Error> {
    let build = |kind, body: &str, timeout| {
        let order = BuildRequest {
            device: device.clone(),
            source: kernel::source(dialect, body),
            kind,
            dialect,
            cache: options.cache.clone(),
        };
        if device.is_simulator() { Some(order.fill()) } else { order.fill_within(timeout) }
    };
    let mut fallback = None;
    if options.kernel == KernelKind::Compiled {
        let body = translate::body(instance, layout);
        fallback = Some(match body.map(|body| build(KernelKind::Compiled, &body, options.build_timeout)) {
            Ok(Some(Ok(built))) => return Ok((built, None)),
            Ok(Some(Err(error))) => Fallback::BuildFailed(error.to_string()),
            Ok(None) => Fallback::BuildTimeout(options.build_timeout),
            Err(fallback) => fallback,
        });
    }
    let built = build(KernelKind::Interpreter, &interpreter::body(dialect.double), Duration::MAX);
    Ok((built.expect("there is no time limit")?, fallback))
}

struct BuildRequest {
    device: Device,
    source: String,
    kind: KernelKind,
    dialect: Dialect,
    cache: Option<PathBuf>,
}

impl BuildRequest {
    /// Gives nothing if the time runs out. A build cannot be stopped, so it then goes on, and still fills the cache.
    /// It has a context of its own, as a driver may lock that while it compiles.
    fn fill_within(self, timeout: Duration) -> Option<Result<BuiltKernels, Error>> {
        let (sender, receiver) = mpsc::channel();
        let started = Instant::now();
        let builder = thread::Builder::new().name("kernel build".to_owned()).stack_size(COMPILER_STACK);
        if let Err(error) = builder.spawn(move || drop(sender.send(self.fill()))) {
            return Some(Err(Error::Build(error.to_string())));
        }
        match receiver.recv_timeout(timeout) {
            Ok(result) => (started.elapsed() <= timeout).then_some(result),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Err(Error::Build("the build ended early".to_owned()))),
        }
    }

    fn fill(self) -> Result<BuiltKernels, Error> {
        let (device, version) = (&self.device, self.device.opencl().version()?);
        let key = [&self.source, BUILD_OPTIONS, device.platform(), device.name(), &version, device.driver()];
        let entry = self.cache.as_ref().map(|folder| cache::Entry::new(folder, &key));
        // A driver may change without its version, and then fail on its old binaries at any stage.
        if let Some(binary) = entry.as_ref().and_then(cache::Entry::load)
            && let Ok((built, _)) = self.make(|connection| connection.load(&binary))
        {
            return Ok(built);
        }
        let (built, program) = self.make(|connection| connection.compile(&self.source))?;
        if let Some(entry) = entry
            && let Some(binary) = program.get_binaries().ok().and_then(|mut binaries| binaries.pop())
        {
            let _ = entry.store(&binary);
        }
        Ok(built)
    }

    /// Takes the kernels from a program, and tries them.
    fn make(
        &self,
        program: impl FnOnce(&Connection) -> Result<Program, Error>,
    ) -> Result<(BuiltKernels, Program), Error> {
        let connection = keeping_handlers(|| Connection::open(&self.device))?;
        let program = keeping_handlers(|| program(&connection))?;
        let run_slice = Kernel::create(&program, "run_slice")?;
        let built = BuiltKernels {
            // A CPU runs the items of a group one after the other.
            group: if self.dialect.on_cpu { 1 } else { connection.largest_group(&run_slice)?.min(GPU_GROUP) },
            run_slice,
            transfer: self.dialect.interleaved.then(|| Kernel::create(&program, "transfer")).transpose()?,
            connection,
        };
        match keeping_handlers(|| built.probe(self.dialect.double))? {
            None => Ok((built, program)),
            // The interpreter stores each result before it fetches the next instruction, so it has nothing to fuse.
            Some(Unusable::Fuses) if self.kind == KernelKind::Interpreter => Ok((built, program)),
            Some(reason) => Err(Error::Unusable { device: self.device.name().to_owned(), reason }),
        }
    }
}

impl BuiltKernels {
    /// Tells what is wrong with the kernel's arithmetic, if anything. Some drivers generate machine code only at the
    /// first launch, so this also keeps that from delaying a slice.
    fn probe(&self, double: bool) -> Result<Option<Unusable>, Error> {
        let (connection, probe) = (&self.connection, Probe::new(double));
        let mut results = vec![0; probe.expected.len()];
        let orders = connection.buffer_with(&[0; words::size(ORDER_PARAMETERS)])?;
        let (code, log) = (connection.buffer_with(&probe.operands)?, connection.buffer_with(&results)?);
        let buffers: [_; SLICE_BUFFERS] = [&orders, &orders, &code, &orders, &orders, &orders, &log];
        connection.launch(&self.run_slice, &buffers.map(Argument::Buffer), 1, self.group)?;
        connection.read(&log, 0, &mut results)?;
        Ok(probe.fault(&results))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Why a kernel is refused that is built with one piece of its source replaced.
    fn refusal(kind: KernelKind, right: &str, wrong: &str) -> Option<Unusable> {
        let device = crate::devices().unwrap().into_iter().find(|device| device.unusable().is_none()).unwrap();
        let dialect = Dialect { double: false, interleaved: false, on_cpu: true };
        let source = kernel::source(dialect, "#define execute(lane, code, fuel, resume) halt(lane, FINISHED, 0, 0)\n");
        assert!(source.contains(right));
        match (BuildRequest { device, source: source.replace(right, wrong), kind, dialect, cache: None }).fill() {
            Ok(_) => None,
            Err(Error::Unusable { reason, .. }) => Some(reason),
            Err(error) => panic!("{error}"),
        }
    }

    #[test]
    fn a_compiler_that_fuses_may_build_only_the_interpreter() {
        let fusing = |kind| refusal(kind, "add_##T(mul_##T(a, b), c)", "fma(a, b, c)");
        assert_eq!(fusing(KernelKind::Compiled), Some(Unusable::Fuses));
        assert_eq!(fusing(KernelKind::Interpreter), None);
    }

    #[test]
    fn a_kernel_that_divides_inexactly_or_drops_subnormals_is_refused() {
        for (right, wrong) in
            [("return a / b;", "return a * (1 / b);"), ("return a + b;", "return a + b < FLT_MIN ? 0 : a + b;")]
        {
            assert_eq!(refusal(KernelKind::Interpreter, right, wrong), Some(Unusable::WrongBits));
        }
    }
}
