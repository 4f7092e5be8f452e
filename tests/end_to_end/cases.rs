//! Runs the programs under `tests/cases` against their comments, and compares the engines on them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use crate::support::{Ended, ROOT, command_in, finish};

/// Building a kernel takes seconds, so all other cases run on the compiled kernel only among the slow tests.
const QUICK_KERNEL_CASES: [&str; 8] = [
    "arithmetic/multiply_add_is_not_fused.cmm",
    "arithmetic/transcendentals_are_near.cmm",
    "arrays/global_resized_under_a_parameter.cmm",
    "io/text_is_one_value.cmm",
    "random/seeded_by_each_values_in_order_of_name.cmm",
    "structs/in_arrays.cmm",
    "traps/assert_inside_a_procedure.cmm",
    "traps/lowest_numbered_microtask.cmm",
];

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let mut paths = Vec::new();
    collect(&Path::new(ROOT).join("tests/cases"), &mut paths);
    paths.sort();
    paths.into_iter().map(Case::read).collect()
});

#[derive(Default)]
struct Case {
    path: PathBuf,
    args: String,
    out: String,
    exit: i32,
    line: Option<u32>,
    /// The interpreter's result on one thread, with the optimiser and without.
    references: [OnceLock<Ended>; 2],
}

fn collect(folder: &Path, paths: &mut Vec<PathBuf>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() && !path.ends_with("parts") {
            collect(&path, paths);
        } else if path.extension().is_some_and(|extension| extension == "cmm") {
            paths.push(path);
        }
    }
}

impl Case {
    fn read(path: PathBuf) -> Case {
        let source = fs::read(&path).unwrap();
        let source = String::from_utf8_lossy(&source);
        let mut case = Case { path, ..Case::default() };
        for comment in source.trim_start_matches('\u{feff}').lines().map_while(|line| line.strip_prefix("//")) {
            match comment.split_once(':') {
                Some((" args", words)) => case.args += words,
                Some((" out", line)) => case.out += &format!("{}\n", line.strip_prefix(' ').unwrap_or(line)),
                Some((" exit", status)) => case.exit = status.trim().parse().unwrap(),
                Some((" line", line)) => case.line = Some(line.trim().parse().unwrap()),
                _ => {}
            }
        }
        assert!(!case.out.is_empty() || case.exit != 0, "{} expects nothing", case.path.display());
        assert_eq!(
            case.line.is_some(),
            matches!(case.exit, 1 | 3),
            "{}: `line` goes with exit 1 and 3",
            case.path.display()
        );
        case
    }

    fn reaches_an_engine(&self) -> bool {
        matches!(self.exit, 0 | 3)
    }

    fn run(&self, options: &str) -> Ended {
        let name = self.path.file_name().unwrap().display();
        finish(&mut command_in(self.path.parent().unwrap(), &format!("run {name} {} --stats {options}", self.args)))
    }

    fn check(&self, options: &str) -> Result<(), String> {
        let ended = self.run(options);
        let names_line = |line| {
            let place = format!("{}:{line}", self.path.file_name().unwrap().display());
            ended.err.split(&place).skip(1).any(|after| !after.starts_with(|next: char| next.is_ascii_digit()))
        };
        if (ended.status, &ended.out) != (self.exit, &self.out) || !self.line.is_none_or(names_line) {
            return Err(format!(
                "expected status {}, line {:?} and {:?}, but got {ended:?}",
                self.exit, self.line, self.out
            ));
        }
        if !self.reaches_an_engine() {
            return Ok(());
        }
        ended.steps();
        let no_opt = options.contains("--no-opt");
        let reference = self.references[usize::from(no_opt)].get_or_init(|| {
            self.run(&format!("--engine interp --threads 1 {}", if no_opt { "--no-opt" } else { "" })).essence()
        });
        if ended.essence() != *reference {
            return Err(format!(
                "the interpreter ends with {:?}, but this with {:?}",
                reference.err,
                ended.essence().err
            ));
        }
        Ok(())
    }
}

/// Checks the chosen cases, and returns how many they are.
fn check(options: &str, choose: impl Fn(&Case) -> bool) -> usize {
    let chosen: Vec<_> = CASES.iter().filter(|case| choose(case)).collect();
    let failure = |case: &&Case| case.check(options).err().map(|why| format!("{}: {why}", case.path.display()));
    let failures: Vec<_> = chosen.iter().filter_map(failure).collect();
    assert!(!chosen.is_empty());
    assert!(
        failures.is_empty(),
        "{} of {} cases fail with {options}:\n{}",
        failures.len(),
        chosen.len(),
        failures.join("\n")
    );
    chosen.len()
}

#[test]
fn bad_programs_and_arguments_are_refused() {
    check("", |case| !case.reaches_an_engine());
}

#[test]
fn the_interpreter_passes_on_2_and_7_threads() {
    check("--engine interp --threads 2", Case::reaches_an_engine);
    check("--engine interp --threads 7", Case::reaches_an_engine);
}

#[test]
fn the_jit_passes_on_1_2_and_7_threads() {
    for threads in [1, 2, 7] {
        check(&format!("--engine jit --threads {threads}"), Case::reaches_an_engine);
    }
}

#[test]
fn the_cpu_engines_pass_without_the_optimiser() {
    check("--engine interp --no-opt", Case::reaches_an_engine);
    check("--engine jit --no-opt", Case::reaches_an_engine);
}

#[test]
fn auto_passes() {
    check("--engine auto", Case::reaches_an_engine);
}

#[test]
fn the_kernel_interpreter_passes() {
    check("--engine gpu-interp", Case::reaches_an_engine);
}

#[test]
fn the_compiled_kernel_passes_a_case_of_each_kind() {
    let checked = check("--engine gpu", |case| QUICK_KERNEL_CASES.iter().any(|name| case.path.ends_with(name)));
    assert_eq!(checked, QUICK_KERNEL_CASES.len());
}

#[test]
#[ignore = "slow"]
fn the_compiled_kernel_passes() {
    check("--engine gpu", Case::reaches_an_engine);
}
