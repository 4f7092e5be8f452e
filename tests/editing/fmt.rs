//! `cmmc fmt`.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

const UNTIDY: &str = "int a:=1 ;<< a;";
const TIDY: &str = "int a := 1;\n<<a;\n";

/// The exit status, standard output and standard error.
fn run(folder: &Path, program: &str, arguments: &[&str], input: &str) -> (i32, String, String) {
    let mut command = Command::new(program);
    command.current_dir(folder).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn fmt(folder: &TempDir, arguments: &[&str], input: &str) -> (i32, String, String) {
    run(folder.path(), crate::CMMC, &[&["fmt"], arguments].concat(), input)
}

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

#[test]
fn folders_are_searched_and_check_lists_what_would_change() {
    let folder =
        folder_with(&[("a.cmm", TIDY), ("é b/c.cmm", UNTIDY), ("notes.txt", UNTIDY), (".hidden/d.cmm", UNTIDY)]);
    assert_eq!(fmt(&folder, &["--check", "."], ""), (1, "./é b/c.cmm\n".into(), String::new()));
    assert_eq!(read(&folder, "é b/c.cmm"), UNTIDY);

    let tidy_file = || fs::metadata(folder.path().join("a.cmm")).unwrap().ino();
    let before = tidy_file();
    assert_eq!(fmt(&folder, &["."], ""), (0, String::new(), String::new()));
    assert_eq!(["é b/c.cmm", "notes.txt", ".hidden/d.cmm"].map(|name| read(&folder, name)), [TIDY, UNTIDY, UNTIDY]);
    assert_eq!(tidy_file(), before);
    assert_eq!(fmt(&folder, &["--check", "."], ""), (0, String::new(), String::new()));
}

#[test]
fn caches_packages_and_links_are_not_searched() {
    let folder = folder_with(&[("node_modules/a.cmm", UNTIDY), ("target/CACHEDIR.TAG", ""), ("target/b.cmm", UNTIDY)]);
    symlink("target/b.cmm", folder.path().join("link.cmm")).unwrap();
    assert_eq!(fmt(&folder, &["--check", "."], ""), (0, String::new(), String::new()));
    assert_eq!(fmt(&folder, &["--check", "target"], "").1, "target/b.cmm\n");
}

#[test]
fn what_is_not_a_plain_named_file_is_refused() {
    let folder = folder_with(&[("a.cmm", UNTIDY), ("b.cmm", TIDY)]);
    for script in [
        "\"$0\" fmt /dev/stdin < a.cmm",
        "\"$0\" fmt /dev/fd/0 < b.cmm",
        "cat a.cmm | \"$0\" fmt /dev/stdin",
        "mkfifo pipe.cmm && \"$0\" fmt pipe.cmm",
    ] {
        let (status, _, errors) = run(folder.path(), "sh", &["-c", script, crate::CMMC], "");
        assert!(status == 2 && errors.contains("`cmmc fmt -`"), "{script}: {errors}");
    }
    assert_eq!(read(&folder, "a.cmm"), UNTIDY);
}

#[test]
fn standard_input_goes_to_standard_output() {
    let folder = folder_with(&[]);
    assert_eq!(fmt(&folder, &["-"], UNTIDY), (0, TIDY.into(), String::new()));
    assert_eq!(fmt(&folder, &["-"], TIDY).1, TIDY);
    assert_eq!(fmt(&folder, &["--check", "-"], UNTIDY).0, 1);
    assert_eq!(fmt(&folder, &["--check", "-"], TIDY), (0, String::new(), String::new()));
    let (status, output, _) = fmt(&folder, &["-"], "int a = 1;");
    assert_eq!((status, output.as_str()), (1, ""));
}

#[test]
fn a_file_that_does_not_parse_is_left_and_the_others_are_formatted() {
    let folder = folder_with(&[("a.cmm", "int  a = 1;"), ("b.cmm", UNTIDY)]);
    let (status, _, errors) = fmt(&folder, &["a.cmm", "b.cmm"], "");
    assert!(status == 1 && errors.contains("a.cmm:1:8"), "{errors}");
    assert_eq!([read(&folder, "a.cmm"), read(&folder, "b.cmm")], ["int  a = 1;", TIDY]);
    let (status, _, errors) = fmt(&folder, &["missing.cmm", "a.cmm"], "");
    assert!(status == 2 && errors.contains("cannot read missing.cmm"), "{errors}");
}

#[test]
fn a_link_stays_a_link_and_permissions_are_kept() {
    let folder = folder_with(&[("real.cmm", UNTIDY)]);
    fs::set_permissions(folder.path().join("real.cmm"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.cmm", folder.path().join("link.cmm")).unwrap();
    assert_eq!(fmt(&folder, &["link.cmm"], "").0, 0);
    assert!(folder.path().join("link.cmm").is_symlink());
    assert_eq!(
        (read(&folder, "real.cmm").as_str(), fs::metadata(folder.path().join("real.cmm")).unwrap().mode() & 0o777),
        (TIDY, 0o640)
    );
}

#[test]
fn a_write_that_fails_half_way_leaves_the_file_as_it_was() {
    let text = UNTIDY.repeat(1000);
    let folder = folder_with(&[("a.cmm", &text)]);
    let (status, _, errors) =
        run(folder.path(), "sh", &["-c", "ulimit -f 4 && exec \"$0\" fmt a.cmm", crate::CMMC], "");
    assert!(status == 2 && errors.contains("cannot write a.cmm"), "{errors}");
    assert_eq!((read(&folder, "a.cmm"), fs::read_dir(folder.path()).unwrap().count()), (text, 1));
}
