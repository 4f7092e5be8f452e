//! The readers of users' files: tables, their columns, JSON, `.npy` and pictures.
//!
//! They are part of the program `cmmc`, so their source is compiled in here.

#![no_main]

#[allow(dead_code, reason = "the readers use only a part")]
#[path = "../../cli/failure.rs"]
mod failure;
#[allow(dead_code, reason = "the commands use the rest")]
#[path = "../../cli/input/mod.rs"]
mod input;

/// Keeps the readers' warnings out of the fuzzer's log.
mod console {
    pub fn tell(_: impl AsRef<[u8]>) {}
}

use std::sync::{Arc, LazyLock};

use cmm_lang::{NoImports, Source};
use cmm_runtime::{Job, spelling as number};
use cmm_vm::VerifiedModule;

const PROGRAM: &str = "
>>bool[] b := {true}; >>int[] i := {0}; >>long[] l := {0}; >>float[] f := {0}; >>double[] d := {0};
>>int n := 0; >>char[] text := \"\"; >>int f_width := 0;
";

/// What a file is read as: into which input, and which column of it. Without an input it is the object of `--inputs`.
const READINGS: [(&str, &str); 10] =
    [("d", ""), ("f", ""), ("i", ""), ("l", ""), ("b", ""), ("n", ""), ("d", ":x"), ("i", ":x"), ("d", ":2"), ("", "")];

static MODULE: LazyLock<Arc<VerifiedModule>> = LazyLock::new(|| {
    let compiled = cmm_compiler::compile(Source::new("inputs.cmm", PROGRAM), &mut NoImports, Default::default());
    Arc::new(VerifiedModule::new(compiled.unwrap().module).unwrap())
});

/// The hash of the job that the file makes, if it is accepted.
fn read(contents: &[u8], (name, column): (&str, &str)) -> Option<[u8; 32]> {
    let file = tempfile::NamedTempFile::new().unwrap();
    // Opening it again would truncate it, and ext4 then waits for the disk when it is closed.
    std::io::Write::write_all(&mut file.as_file(), contents).unwrap();
    let mut job = Job::builder(MODULE.clone());
    let bound = match name {
        "" => input::bind(&mut job, &[], &[], Some(file.path())),
        _ => input::bind(&mut job, &[format!("{name}=@{}{column}", file.path().display()).into()], &[], None),
    };
    if let Err(failure) = bound {
        assert!(failure.message.starts_with("error: "), "{failure:?}");
        assert!(!failure.message.contains(['\x1B', '\0']), "a file's control codes reach the terminal: {failure:?}");
        return None;
    }
    Some(job.build().unwrap().hash())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The last byte chooses, so that a file of the corpus starts as it would on disk.
    let Some((&choice, contents)) = bytes.split_last() else { return };
    let reading = READINGS[usize::from(choice) % READINGS.len()];
    let job = read(contents, reading);
    let is_plain = |text: &&str| text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t'));
    if let Some(text) = std::str::from_utf8(contents).ok().filter(is_plain).filter(|_| job.is_some()) {
        let from_windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
        assert_eq!(read(from_windows.as_bytes(), reading), job, "a byte-order mark and CRLF change the values");
    }
});
