//! `cmmc devices`.

use crate::console;
use crate::failure::Result;

/// Lists the OpenCL devices. That there are none is an answer too, not an error.
pub fn devices() -> Result<()> {
    let devices = match cmm_gpu::devices() {
        Ok(devices) if devices.is_empty() => return console::print("no OpenCL devices; programs run on the CPU\n"),
        Ok(devices) => devices,
        Err(error) => return console::print(format_args!("no OpenCL devices ({error}); programs run on the CPU\n")),
    };
    for (number, device) in devices.iter().enumerate() {
        let double = if device.has_double() { "with" } else { "without" };
        console::print(format_args!(
            "{number}: {}\n   {}, {} compute units, {} MiB, {double} double\n   {}, driver {}\n",
            device.name(),
            device.kind(),
            device.compute_units(),
            device.memory() >> 20,
            device.platform(),
            device.driver(),
        ))?;
        if let Some(reason) = device.unusable() {
            console::print(format_args!("   unusable: {reason}\n"))?;
        }
    }
    Ok(())
}
