//! Where output goes, and what is left when a run fails.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use crate::support::Folder;

const QUOTIENTS: &str = "<<rangeLowerBound, 6 / rangeLowerBound;\n";
const FLOOD: &str = "while (true) { <<1; }\n";

#[test]
fn the_extension_picks_the_format_unless_one_is_named() {
    let folder = Folder::with_program(QUOTIENTS);
    for (options, name, expected) in [
        ("", "out.txt", "n q\n2 3\n3 2\n"),
        ("", "out.CSV", "n,q\n2,3\n3,2\n"),
        ("", "out.tsv", "n\tq\n2\t3\n3\t2\n"),
        ("", "out.json", "[\n{\"n\": 2, \"q\": 3},\n{\"n\": 3, \"q\": 2}\n]\n"),
        ("--format csv --reduce sum", "out.json", "n,q\n5,5\n"),
    ] {
        assert_eq!(folder.cmmc(&format!("run p.cmm --range 2..4 --columns n,q -o {name} {options}")).ok(), "");
        assert_eq!(folder.text(name), expected);
    }
}

#[test]
fn output_that_cannot_take_its_format_is_refused() {
    let folder = Folder::with_program(">>int n := 0;\nfor (int i; i < n; i++) { <<i; }\n");
    folder.write("endless.cmm", FLOOD);
    folder.write("text.cmm", "<<1, \"one\";");
    insta::assert_snapshot!(folder.transcript(&[
        "run endless.cmm -o out.png",
        "run endless.cmm -o out.JPG",
        "run endless.cmm -o out.csv --colormap viridis",
        "run text.cmm -o out.npy",
        "run p.cmm -o out.png --columns 2",
        "run p.cmm n=5 -o out.png --columns 2 --channels 3",
    ]));
    assert_eq!(folder.names(), ["endless.cmm", "p.cmm", "text.cmm"]);
}

#[test]
fn a_resumed_job_makes_the_same_picture_by_the_advised_command() {
    let folder = Folder::with_program("for (int i; i < 4096; i++) { <<i * i; }\n");
    folder.cmmc("run p.cmm --columns 64 --colormap magma -o whole.png").ok();
    let paused = folder.cmmc("run p.cmm --columns 64 --colormap magma -o parts.png --checkpoint c --pause-after 1000");
    assert_eq!(paused.status, 75, "{}", paused.err);
    folder.cmmc(paused.err.split_once("cmmc ").unwrap().1.trim()).ok();
    assert_eq!(folder.bytes("parts.png"), folder.bytes("whole.png"));
}

#[test]
fn after_a_trap_the_earlier_file_stays_and_the_output_so_far_is_beside_it() {
    let folder = Folder::with_program(QUOTIENTS);
    folder.write("out.json", "earlier");
    folder.cmmc("run p.cmm --range -2..2 -o out.json --reduce sum").fails(3, "p.cmm:1");
    assert_eq!(folder.names(), ["out.json", "p.cmm"]);
    folder.cmmc("run p.cmm --range -2..2 -o out.json --columns 2").fails(3, "out.json.partial");
    assert_eq!(folder.text("out.json"), "earlier");
    assert_eq!(folder.text("out.json.partial"), "[\n[-2, -3],\n[-1, -6],\n[0]\n]\n");
}

#[test]
fn a_replaced_file_keeps_its_links_and_permissions() {
    let folder = Folder::with_program("<<1;");
    folder.write("real", "earlier");
    fs::set_permissions(folder.path("real"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real", folder.path("link")).unwrap();
    folder.shell("umask 022; cmmc run p.cmm -o link && cmmc run p.cmm -o new").ok();
    assert!(folder.path("link").is_symlink());
    assert_eq!(folder.text("real"), "1\n");
    assert_eq!(
        ["real", "new"].map(|name| folder.path(name).metadata().unwrap().permissions().mode() & 0o777),
        [0o640, 0o644]
    );
}

#[test]
fn a_replaced_file_keeps_its_owner_and_group() {
    let folder = Folder::with_program("<<1;");
    folder.write("out", "earlier");
    // Only root can give a file away. For anyone else it stays their own.
    let _ = chown(folder.path("out"), Some(12345), Some(23456));
    let owners = || folder.path("out").metadata().map(|metadata| (metadata.uid(), metadata.gid())).unwrap();
    let before = owners();
    folder.cmmc("run p.cmm -o out").ok();
    assert_eq!((folder.text("out"), owners()), ("1\n".into(), before));
}

#[test]
fn devices_and_pipes_are_written_in_place() {
    let folder = Folder::with_program("<<1;");
    assert_eq!(folder.cmmc("run p.cmm -o /dev/null").ok(), "");
    assert_eq!(folder.shell("mkfifo pipe; cat pipe & cmmc run p.cmm -o pipe; wait").ok(), "1\n");
    assert_eq!(folder.shell("echo 0 > log; cmmc run p.cmm -o /dev/stdout >> log; cat log").ok(), "0\n1\n");
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folder = Folder::with_program(FLOOD);
    let mut running = folder.start("run p.cmm");
    assert_eq!(BufReader::new(running.0.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "1");
    let ended = running.finish();
    assert_eq!((ended.status, ended.err.as_str()), (0, ""));
}

#[test]
fn a_full_disk_is_an_error_that_leaves_the_earlier_file() {
    let folder = Folder::with_program(FLOOD);
    folder.write("out", "earlier");
    folder.shell("ulimit -f 8; cmmc run p.cmm -o out").fails(2, "cannot write out");
    assert_eq!(folder.text("out"), "earlier");
    assert_eq!(folder.names(), ["out", "p.cmm"]);
}

#[test]
#[cfg(target_os = "linux")]
fn full_or_closed_standard_streams_leave_the_status_meaningful() {
    let folder = Folder::with_program(QUOTIENTS);
    for words in ["run p.cmm --range 1..2", "disasm p.cmm", "--help", "--version"] {
        folder.shell(&format!("cmmc {words} > /dev/full")).fails(2, "cannot write standard output");
    }
    for redirection in ["2> /dev/full", "2>&-", ">&- 2>&-"] {
        assert_eq!(folder.shell(&format!("cmmc run p.cmm --range 0..1 --stats {redirection}")).status, 3);
        assert_eq!(folder.shell(&format!("cmmc run --wrong {redirection}")).status, 2);
    }
}
