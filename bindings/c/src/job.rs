//! Putting a job together, and running it.

use std::ffi::{c_char, c_int, c_void};

use host::internal::JobSpec;
use host::{Control, Program};

use crate::arguments::{Out, present, start_of, text, with_type};
use crate::error::{Error, Outcome, guarded};
use crate::output::Output;

type Watcher = unsafe extern "C" fn(context: *mut c_void, finished: u64, microtasks: u64) -> c_int;

#[unsafe(no_mangle)]
pub extern "C" fn cmm_job_new(program: Option<&Program>, job: Out<'_, JobSpec>) -> Outcome {
    guarded(|| job.fill("job", || Ok(JobSpec::new(present(program, "program")?))))
}

enum Role {
    Scalar,
    Array,
    Each,
}

unsafe fn give(
    job: Option<&mut JobSpec>,
    role: Role,
    name: *const c_char,
    ty: c_int,
    values: *const c_void,
    count: usize,
) -> Outcome {
    guarded(|| {
        // SAFETY: the header asks for a text.
        let (job, name) = (present(job, "job")?, unsafe { text(name, "name") }?);
        with_type!(ty, T => {
            // SAFETY: the header asks for so many values, and any bits are a `T`.
            let values = unsafe { std::slice::from_raw_parts(start_of::<T>(values, count)?, count) };
            Ok(match role {
                Role::Scalar => job.input(name, &values[0]),
                Role::Array => job.input(name, values),
                Role::Each => job.each(name, values),
            }?)
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cmm_job_input(
    job: Option<&mut JobSpec>,
    name: *const c_char,
    ty: c_int,
    value: *const c_void,
) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { give(job, Role::Scalar, name, ty, value, 1) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cmm_job_array(
    job: Option<&mut JobSpec>,
    name: *const c_char,
    ty: c_int,
    values: *const c_void,
    count: usize,
) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { give(job, Role::Array, name, ty, values, count) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cmm_job_each(
    job: Option<&mut JobSpec>,
    name: *const c_char,
    ty: c_int,
    values: *const c_void,
    count: usize,
) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { give(job, Role::Each, name, ty, values, count) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cmm_job_option(
    job: Option<&mut JobSpec>,
    name: *const c_char,
    value: *const c_char,
) -> Outcome {
    guarded(|| {
        // SAFETY: the header asks for texts.
        let (name, value) = unsafe { (text(name, "name")?, text(value, "value")?) };
        let is_known = present(job, "job")?.set(&name.replace('-', "_"), value)?;
        is_known.then_some(()).ok_or_else(|| Error::refused(format_args!("there is no option `{name}`")))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cmm_job_run(
    job: Option<&JobSpec>,
    watcher: Option<Watcher>,
    context: *mut c_void,
    output: Out<'_, Output>,
) -> Outcome {
    let run = || {
        let spec = present(job, "job")?.clone();
        let stop = if spec.is_saved() { Control::pause } else { Control::cancel };
        let program = spec.program().clone();
        let (job, mut options) = spec.finish()?;
        if let Some(watcher) = watcher {
            let (control, context) = (Control::new(), context.expose_provenance());
            options = options.control(&control).on_progress(move |progress| {
                let context = std::ptr::with_exposed_provenance_mut(context);
                // SAFETY: it is called on the caller's thread, during this call, with the caller's own context.
                if unsafe { watcher(context, progress.finished, progress.microtasks) } != 0 {
                    stop(&control);
                }
            });
        }
        Ok(Output::new(job.run(&options)?, &program))
    };
    guarded(|| output.fill("output", run))
}

#[unsafe(no_mangle)]
pub extern "C" fn cmm_job_free(_: Option<Box<JobSpec>>) {}
