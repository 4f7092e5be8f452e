//! Putting a job together, and running it.

use std::ffi::{c_char, c_int, c_void};

use host::internal::JobSpec;
use host::{Control, Program, Shaped};

use crate::arguments::{Out, present, start_of, text, with_type};
use crate::error::{Error, Outcome, guarded};
use crate::output::Output;

/// The most axes in a shape, as in NumPy. It catches a number of elements that is passed for the rank.
const MAX_RANK: usize = 64;

type Watcher = unsafe extern "C" fn(context: *mut c_void, finished: u64, microtasks: u64) -> c_int;

#[unsafe(no_mangle)]
pub extern "C" fn cmm_job_new(program: Option<&Program>, job: Out<'_, JobSpec>) -> Outcome {
    guarded(|| job.fill("job", || Ok(JobSpec::new(present(program, "program")?))))
}

enum Role<'a> {
    Scalar,
    Array,
    Shaped(&'a [usize]),
    Each,
}

unsafe fn give(
    job: Option<&mut JobSpec>,
    role: Role<'_>,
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
                Role::Shaped(axes) => job.input(name, &Shaped::new(values, axes)),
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
pub unsafe extern "C" fn cmm_job_shaped_array(
    job: Option<&mut JobSpec>,
    name: *const c_char,
    ty: c_int,
    values: *const c_void,
    shape: *const usize,
    rank: usize,
) -> Outcome {
    let checked = guarded(|| match present((!shape.is_null()).then_some(()), "shape")? {
        () if !shape.is_aligned() => Err(Error::refused("the shape is not aligned for size_t")),
        () if rank > MAX_RANK => Err(Error::refused(format_args!("a shape cannot have {rank} axes"))),
        () => Ok(()),
    });
    checked.or_else(|| {
        // SAFETY: the header asks for so many lengths.
        let axes = unsafe { std::slice::from_raw_parts(shape, rank) };
        // SAFETY: the caller's promise. A product that has saturated is refused before any value is read.
        unsafe { give(job, Role::Shaped(axes), name, ty, values, axes.iter().copied().fold(1, usize::saturating_mul)) }
    })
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
