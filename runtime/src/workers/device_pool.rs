//! Finds a run's devices, gives each a thread, and keeps them ready from one round to the next.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use cmm_job::Engine;
use cmm_scheduler::{SizeFilter, WorkerProfile};
use cmm_vm::device::{Device, DeviceChoice, DeviceError, DeviceExecutor, KernelChoice};

use super::context::WorkerContext;
use super::device::DeviceWorker;
use super::device_feed::summary_plan;
use super::handle::WorkerHandle;
use super::thread;
use crate::error::RunError;
use crate::warning::Warning;

/// A device that takes part in a run.
struct PooledDevice {
    device: Box<dyn Device>,
    pool: u64,
    /// From an earlier round, with its kernel built.
    executor: Option<Box<dyn DeviceExecutor>>,
}

/// The devices that are not at work. Clones share them.
#[derive(Clone, Default)]
pub(super) struct DevicePool(Arc<Mutex<Vec<PooledDevice>>>);

impl DevicePool {
    fn idle(&self) -> MutexGuard<'_, Vec<PooledDevice>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_empty(&self) -> bool {
        self.idle().is_empty()
    }

    /// Looks for the devices that the run calls for on a thread of its own, which then works with the first.
    pub fn find(&self, context: &Arc<WorkerContext>) -> Result<(), RunError> {
        let pool = self.clone();
        context.spawn("cmm devices", move |context| match choose(context) {
            Err(error) if context.config.names_a_device() => context.monitor.fail(RunError::Device(error)),
            Err(error) => {
                context.monitor.warn(Warning::DeviceFailed { device: "a GPU".into(), cause: error.to_string() })
            }
            Ok(devices) => {
                let numbered = devices.into_iter().zip(thread::POOL + 1..);
                let mut devices = numbered.map(|(device, pool)| PooledDevice { device, pool, executor: None });
                let first = devices.next();
                pool.idle().extend(devices);
                if let Some(device) = first {
                    pool.work(context, device);
                }
            }
        })
    }

    /// Has each idle device work until the round is over.
    pub fn start_idle(&self, context: &Arc<WorkerContext>) -> Result<(), RunError> {
        let idle = std::mem::take(&mut *self.idle());
        for device in idle {
            let pool = self.clone();
            context.spawn("cmm device", move |context| pool.work(context, device))?;
        }
        Ok(())
    }

    fn work(&self, context: &Arc<WorkerContext>, PooledDevice { device, pool, executor }: PooledDevice) {
        // It is dropped last, so that the round cannot end before a failure is known, or with the device still in use.
        let mut handle = None;
        let served = load(context, &*device, pool, executor).and_then(|mut executor| {
            let profile = WorkerProfile {
                pool,
                wide: true,
                size_filter: SizeFilter::Small,
                speed: 0,
                span_time: Duration::ZERO,
                delay: Duration::ZERO,
            };
            handle = WorkerHandle::join(context, profile);
            if let Some(handle) = &mut handle {
                // Only a worker that has joined may read the inputs, since the run waits for no other thread.
                executor.rebind(Arc::clone(context.job.instance()), context.job.round_hash())?;
                DeviceWorker::new(context, device.name(), &mut *executor, handle).serve()?;
            }
            Ok(executor)
        });
        match served {
            Ok(executor) if executor.pending() == 0 && !context.job.is_last_stage() => {
                return self.idle().push(PooledDevice { device, pool, executor: Some(executor) });
            }
            Ok(executor) => context.code.devices().keep(context, pool, executor),
            Err(cause) if context.config.engine == Engine::Auto => {
                context
                    .monitor
                    .warn(Warning::DeviceFailed { device: device.name().to_owned(), cause: cause.to_string() });
            }
            Err(cause) => context.monitor.fail(RunError::Device(cause)),
        }
        drop(device);
        context.monitor.update(|status| status.is_device_settled = true);
    }
}

fn choose(WorkerContext { config, job, .. }: &WorkerContext) -> Result<Vec<Box<dyn Device>>, DeviceError> {
    let choice = match config.device {
        Some(number) => DeviceChoice::Numbered(number),
        None if config.engine == Engine::Auto => DeviceChoice::AllFast,
        None => DeviceChoice::Best,
    };
    config.devices.as_ref().ok_or("this run has no devices")?.find(choice, job.module())
}

/// Gives a device's executor for this round, which is one of an earlier round or run if that will do. It is not bound to
/// the job's arrays yet.
fn load(
    context: &WorkerContext,
    device: &dyn Device,
    pool: u64,
    earlier: Option<Box<dyn DeviceExecutor>>,
) -> Result<Box<dyn DeviceExecutor>, DeviceError> {
    let WorkerContext { job, config, monitor, code, .. } = context;
    // A microtask that runs alone is the first to be debugged, for which it needs another kernel.
    let starts_debugging = job.only().is_some() && job.debugs();
    let has_warned = earlier.as_ref().is_some_and(|earlier| earlier.warning().is_some());
    if let Some(executor) = earlier.filter(|_| !starts_debugging) {
        return Ok(executor);
    }
    let choice =
        KernelChoice { interprets: config.engine == Engine::GpuInterp, summarises: summary_plan(context).is_some() };
    let build = || device.load(Arc::new(job.instance().without_arrays()), [0; 32], choice);
    let executor = code.devices().take(context, pool).map_or_else(build, Ok)?;
    if let Some(warning) = executor.warning().filter(|_| !has_warned) {
        monitor.warn(Warning::Other(warning));
    }
    Ok(executor)
}
