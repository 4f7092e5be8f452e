//! Follows docs/tutorial.md: saves each program, runs each command, and compares what it prints.

use std::fs;
use std::path::Path;

use crate::support::{Folder, ROOT};

#[test]
fn every_command_prints_what_the_page_shows() {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/tutorial.md")).unwrap();
    let folder = Folder::with_program("");
    std::os::unix::fs::symlink(Path::new(ROOT).join("samples"), folder.path("samples")).unwrap();
    let mut prose = "";
    for (index, part) in page.split("```").enumerate() {
        match part.split_once('\n') {
            _ if index % 2 == 0 => prose = part,
            // A program's name is the last thing in backticks above it.
            Some(("cmm", source)) => folder.write(prose.rsplit('`').nth(1).unwrap(), source),
            Some(("console", session)) => {
                for entry in session.split("$ cmmc ").skip(1) {
                    let (words, shown) = entry.split_once('\n').unwrap();
                    let ended = folder.cmmc(words);
                    assert_eq!(ended.err + &ended.out, shown, "{words}");
                    assert_eq!(ended.status == 0, !shown.contains("error") && !shown.contains("paused"), "{words}");
                }
            }
            _ => panic!("this block is neither a program nor a session: {part}"),
        }
    }
    for name in ["ripples.png", "blurred.png", "heat.png"] {
        assert!(folder.bytes(name).starts_with(b"\x89PNG"), "{name}");
    }
}
