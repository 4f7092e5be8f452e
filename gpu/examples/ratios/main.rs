//! Times both kernels against hand-written ones on the same device, and prints the ratios.
//!
//! `cargo run --release -p cmm-gpu --example ratios -- FOLDER [DEVICE] [SCALE]`, where the folder holds `primes.cmm`,
//! `mandelbrot.cmm` and `options.cmm`, and the scale multiplies the work, which a GPU needs to fill its lanes.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cmm_gpu::{Device, DeviceKind, Executor, KernelKind, Options};
use cmm_lang::{NoImports, Source};
use cmm_vm::bytecode::Bound;
use cmm_vm::ir::Parameter;
use cmm_vm::output::{Record, Records};
use cmm_vm::{Instance, Limits, Value, VerifiedModule};
use cpu_time::ProcessTime;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_WRITE_ONLY};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each time is the least of so many runs.
const RUNS: usize = 4;

struct Workload {
    name: &'static str,
    microtasks: u64,
    /// The runs in each microtask, if it is not one item of a range.
    runs: Option<u64>,
    /// The relative difference that the checksums may have.
    tolerance: f64,
}

impl Workload {
    fn parameter(&self, parameter: Parameter, microtask: u64) -> u64 {
        match parameter {
            Parameter::Seed => microtask,
            Parameter::Range(keyword) if keyword.bound == Bound::Lower => self.runs.map_or(microtask, |_| 0),
            Parameter::Range(_) => self.runs.unwrap_or(microtask + 1),
            // The only input is the side of the picture.
            Parameter::Input(_) => self.microtasks.isqrt(),
            Parameter::Given(_) => 1,
        }
    }
}

/// The checksum and the best time of `run`, the host's share included. On a CPU that is the time of all threads.
fn measure(device: &Device, mut run: impl FnMut() -> Result<f64>) -> Result<(f64, Duration)> {
    let (mut checksum, mut best) = (0.0, Duration::MAX);
    for _ in 0..RUNS {
        let (wall, cpu) = (Instant::now(), ProcessTime::now());
        checksum = run()?;
        best = best.min(if device.kind() == DeviceKind::Cpu { cpu.elapsed() } else { wall.elapsed() });
    }
    Ok((checksum, best))
}

#[allow(unsafe_code)]
fn handwritten(device: &Device, workload: &Workload) -> Result<(f64, Duration)> {
    let context = Context::from_device(device.opencl())?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let options = "-cl-fp32-correctly-rounded-divide-sqrt";
    let program = Program::create_and_build_from_source(&context, include_str!("handwritten.cl"), options)?;
    let kernel = Kernel::create(&program, workload.name)?;
    let mut results = vec![0f32; workload.microtasks as usize];
    // SAFETY: no host memory is lent.
    let buffer = unsafe { Buffer::<f32>::create(&context, CL_MEM_WRITE_ONLY, results.len(), std::ptr::null_mut()) }?;
    measure(device, || {
        // SAFETY: the kernel writes one result for each of `count` items, and the read blocks.
        unsafe {
            ExecuteKernel::new(&kernel)
                .set_arg(&buffer)
                .set_arg(&(results.len() as i32))
                .set_global_work_size(results.len().next_multiple_of(64))
                .set_local_work_size(64)
                .enqueue_nd_range(&queue)?;
            queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut results, &[])?;
        }
        Ok(results.iter().map(|result| f64::from(*result)).sum())
    })
}

fn ours(device: &Device, workload: &Workload, instance: &Arc<Instance>, kernel: KernelKind) -> Result<(f64, Duration)> {
    let mut executor = Executor::new(device, Arc::clone(instance), [0; 32], &Options::new(kernel))?;
    if let Some(fallback) = executor.fallback() {
        return Err(fallback.clone().into());
    }
    let mut bits = Vec::new();
    measure(device, || {
        let (mut next, mut sum) = (0, 0.0);
        while next < workload.microtasks || executor.pending() > 0 {
            let end = workload.microtasks.min(next + executor.wanted() as u64);
            bits.clear();
            for microtask in next..end {
                bits.extend(instance.module().parameters().iter().map(|it| workload.parameter(*it, microtask)));
            }
            executor.submit(next, (end - next) as usize, &bits);
            next = end;
            for record in executor.run_slice()?.reports().flat_map(|report| Records::new(report.output)) {
                sum += match record {
                    Record::Value(Value::Int(value)) => f64::from(value),
                    Record::Value(Value::Float(value)) => f64::from(value),
                    _ => return Err(format!("{} outputs {record:?}", workload.name).into()),
                };
            }
        }
        Ok(sum)
    })
}

fn instance(path: &Path) -> Result<Arc<Instance>> {
    let bytes = std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let compiled =
        cmm_compiler::compile(Source::new(path.to_string_lossy(), bytes), &mut NoImports, Default::default())?;
    Ok(Arc::new(Instance::new(Arc::new(VerifiedModule::new(compiled.module)?), |_| None, Limits::default(), false)?))
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let folder = arguments.next().ok_or("usage: ratios FOLDER [DEVICE] [SCALE]")?;
    let number: usize = arguments.next().map_or(Ok(0), |text| text.parse())?;
    let scale: f64 = arguments.next().map_or(Ok(1.0), |text| text.parse())?;
    let device = cmm_gpu::devices()?.into_iter().nth(number).ok_or("there is no such device")?;
    let side = |at_scale_one: f64| (at_scale_one * scale.sqrt()) as u64;
    let workloads = [
        Workload { name: "primes", microtasks: side(12_500.0), runs: None, tolerance: 0.0 },
        Workload { name: "mandelbrot", microtasks: side(224.0).pow(2), runs: None, tolerance: 0.0 },
        Workload { name: "options", microtasks: (600.0 * scale) as u64, runs: Some(1000), tolerance: 1e-5 },
    ];

    println!(
        "{} ({})\n\n| workload | hand-written | `gpu` over that | `gpu-interp` over that |",
        device.name(),
        device.platform()
    );
    println!("| --- | --- | --- | --- |");
    for workload in workloads {
        let instance = instance(&Path::new(&folder).join(workload.name).with_extension("cmm"))?;
        let (expected, base) = handwritten(&device, &workload)?;
        let ratio = |kernel| -> Result<f64> {
            let (checksum, time) = ours(&device, &workload, &instance, kernel)?;
            if (checksum - expected).abs() > workload.tolerance * expected {
                return Err(format!("{}: {kernel:?} gives {checksum} instead of {expected}", workload.name).into());
            }
            Ok(time.div_duration_f64(base))
        };
        let (compiled, interpreted) = (ratio(KernelKind::Compiled)?, ratio(KernelKind::Interpreter)?);
        println!("| {} | {base:.1?} | {compiled:.2} | {interpreted:.1} |", workload.name);
    }
    Ok(())
}
