//! OpenCL behind the [interface](cmm_vm::device) that the runtime knows devices by.

use std::sync::Arc;

use cmm_vm::device::{self, DeviceChoice, DeviceError, DeviceExecutor, DeviceFinder, Slice};
use cmm_vm::snapshot::Snapshot;
use cmm_vm::{Instance, VerifiedModule};

use crate::device::{Device, DeviceKind, devices};
use crate::error::Error;
use crate::executor::Executor;
use crate::options::{KernelKind, Options};

/// Finds OpenCL devices. The driver is loaded only when it is first asked.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenCl {
    /// The most memory to use on a device, if it is to be less than the device allows.
    pub memory: Option<u64>,
}

impl DeviceFinder for OpenCl {
    fn find(&self, choice: DeviceChoice, module: &VerifiedModule) -> Result<Vec<Box<dyn device::Device>>, DeviceError> {
        let found = match choice {
            DeviceChoice::Numbered(number) => {
                let devices = devices()?;
                vec![devices.get(number).ok_or(Error::NoSuchDevice { number, count: devices.len() })?.clone()]
            }
            DeviceChoice::Best => {
                // If none is usable, the attempt to use the first gives the reason.
                let rank = |device: &Device| (device.unusable_for(module).is_some(), device.kind() != DeviceKind::Gpu);
                vec![devices()?.into_iter().min_by_key(rank).ok_or(Error::NoDevice)?]
            }
            DeviceChoice::AllFast => {
                // A GPU that only lacks `double` is tried, so that a warning names the line that needs it.
                let devices = devices().unwrap_or_default().into_iter();
                devices.filter(|device| device.kind() == DeviceKind::Gpu && device.unusable().is_none()).collect()
            }
        };
        Ok(found.into_iter().map(|device| Box::new(FoundDevice { device, memory: self.memory }) as _).collect())
    }
}

struct FoundDevice {
    device: Device,
    memory: Option<u64>,
}

impl device::Device for FoundDevice {
    fn name(&self) -> &str {
        self.device.name()
    }

    fn load(
        &self,
        instance: Arc<Instance>,
        job: [u8; 32],
        interprets: bool,
    ) -> Result<Box<dyn DeviceExecutor>, DeviceError> {
        let kernel = if interprets { KernelKind::Interpreter } else { KernelKind::Compiled };
        let options = Options { memory: self.memory, ..Options::new(kernel) };
        Ok(Box::new(Executor::new(&self.device, instance, job, &options)?))
    }
}

impl DeviceExecutor for Executor {
    fn rebind(&mut self, instance: Arc<Instance>, job: [u8; 32]) -> Result<(), DeviceError> {
        Ok(Executor::rebind(self, instance, job)?)
    }

    fn interprets(&self) -> bool {
        self.kernel() == KernelKind::Interpreter
    }

    fn warning(&self) -> Option<String> {
        self.fallback().map(ToString::to_string)
    }

    fn lanes(&self) -> usize {
        Executor::lanes(self)
    }

    fn wanted(&self) -> usize {
        Executor::wanted(self)
    }

    fn pending(&self) -> usize {
        Executor::pending(self)
    }

    fn submit(&mut self, first: u64, count: usize, parameters: &[u64]) {
        Executor::submit(self, first, count, parameters);
    }

    fn resume(&mut self, snapshot: Snapshot, parameters: &[u64]) -> Result<(), DeviceError> {
        Ok(Executor::resume(self, snapshot, parameters)?)
    }

    fn set_target(&mut self, steps: Option<u64>) {
        Executor::set_target(self, steps);
    }

    fn hold_above(&mut self, microtask: Option<u64>) {
        Executor::hold_above(self, microtask);
    }

    fn cancel_above(&mut self, microtask: u64) {
        Executor::cancel_above(self, microtask);
    }

    fn run_slice(&mut self) -> Result<&Slice, DeviceError> {
        Ok(Executor::run_slice(self)?)
    }

    fn snapshots(&mut self) -> Result<Vec<Snapshot>, DeviceError> {
        Ok(Executor::snapshots(self)?)
    }

    fn suspend(&mut self) -> Result<Vec<Snapshot>, DeviceError> {
        Ok(Executor::suspend(self)?)
    }
}
