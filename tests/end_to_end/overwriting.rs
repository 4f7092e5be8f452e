//! No command writes over a file that it reads, or under a name that promises another format.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use crate::support::Folder;

const ECHO: &str = ">>int[] xs := {1};\n>>int k := 1;\n<<xs[0] / k;\n";
const TABLE: &str = "x\n4\n";

#[test]
fn an_input_is_spared_however_it_is_named() {
    let folder = Folder::with_program(ECHO);
    folder.write("data.csv", TABLE);
    folder.write("in.json", "{}");
    fs::create_dir(folder.path("sub")).unwrap();
    symlink("data.csv", folder.path("soft")).unwrap();
    symlink(".", folder.path("here")).unwrap();
    fs::hard_link(folder.path("data.csv"), folder.path("hard")).unwrap();
    let refused = |words: &str, what: &str| {
        folder.shell(&format!("cmmc run p.cmm {words}")).fails(2, &format!("would overwrite the file of {what}"));
    };
    for name in ["data.csv", "./sub/../data.csv", "\"$PWD/data.csv\"", "here/data.csv", "soft", "hard"] {
        refused(&format!("xs=@data.csv -o {name}"), "the input `xs`");
        refused(&format!("xs=@{name}:x --trace data.csv"), "the input `xs`");
    }
    refused("--each k=@data.csv -o data.csv", "the input `k`");
    refused("xs=@- -o data.csv < data.csv", "the input `xs`");
    refused("xs=@/dev/stdin -o data.csv < data.csv", "the input `xs`");
    refused("--inputs in.json -o in.json", "--inputs");
    refused("--inputs - -o in.json < in.json", "--inputs");
    assert_eq!([folder.text("data.csv"), folder.text("in.json")], [TABLE, "{}"]);

    folder.shell("cmmc run p.cmm xs=@- -o in.json < data.csv").ok();
    assert_eq!(folder.text("in.json"), "[\n4\n]\n");
}

#[test]
fn a_module_an_import_and_a_checkpoint_are_spared_through_links() {
    let folder = Folder::with_program("import \"lib.cmm\";\n<<K;\n");
    folder.write("lib.cmm", "const int K := 4;\n");
    folder.cmmc("build p.cmm -o p.cmb").ok();
    for (target, link) in [("lib.cmm", "import"), ("p.cmb", "module"), ("c", "saved")] {
        symlink(target, folder.path(link)).unwrap();
    }
    for (words, what) in [
        ("run p.cmm -o import", "a source"),
        ("run p.cmm --trace import", "a source"),
        ("build p.cmm -o import", "a source"),
        ("run p.cmb -o module", "the program"),
        ("build p.cmb -o module", "the program"),
        ("run p.cmm --checkpoint c -o saved", "the checkpoint"),
        ("run p.cmm --checkpoint c --trace saved", "the checkpoint"),
        ("run p.cmm -o c --trace saved", "the output"),
    ] {
        folder.cmmc(words).fails(2, &format!("would overwrite {what}"));
    }
    assert_eq!(folder.cmmc("run p.cmm --checkpoint c").ok(), "4\n");
    folder.cmmc("resume c -o saved").fails(2, "would overwrite the checkpoint");
    assert_eq!(folder.cmmc("resume c").ok(), folder.cmmc("run p.cmb").ok());
}

#[test]
fn a_timeline_spares_the_files_of_its_scenario() {
    let folder = Folder::with_program(ECHO);
    folder.cmmc("run p.cmm --runs 9 --trace t.json").ok();
    folder.write("s.toml", "[[providers]]\ncount = 1\ncores = 1\nspeed = 1e9\n[[jobs]]\ntrace = \"t.json\"\n");
    symlink("t.json", folder.path("t.svg")).unwrap();
    folder.cmmc("sim s.toml -o t.svg").fails(2, "would overwrite a file that the scenario reads");
}

#[test]
fn an_old_partial_file_goes_once_the_job_succeeds_unless_the_job_needs_it() {
    let folder = Folder::with_program(ECHO);
    folder.write("out.partial", TABLE);
    for words in ["xs=@out.partial", "--checkpoint out.partial"] {
        folder.cmmc(&format!("run p.cmm {words} -o out")).fails(2, "would overwrite or remove out.partial");
    }
    folder.cmmc("run p.cmm k=0 --reduce sum -o out").fails(3, "division by zero");
    folder.cmmc("build p.cmm -o out").ok();
    assert_eq!(folder.text("out.partial"), TABLE);
    folder.cmmc("run p.cmm -o out").ok();
    assert_eq!(folder.names(), ["out", "p.cmm"]);
}

#[test]
fn only_its_owner_can_read_a_partial_file() {
    let folder = Folder::with_program(ECHO);
    folder.shell("umask 022; cmmc run p.cmm k=0 -o out").fails(3, "out.partial");
    assert_eq!(folder.path("out.partial").metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn an_extension_that_promises_another_format_is_refused() {
    let folder = Folder::with_program(ECHO);
    for name in ["x.svgz", "x.PDF", "x.csv.gz", "x.mat", "x.bin", "x.html", "x.cmb", "x.cmm"] {
        folder.cmmc(&format!("run p.cmm -o {name}")).fails(2, "cmmc does not write");
    }
    folder.cmmc("build p.cmm -o x.wasm").fails(2, "a module is no .wasm file");
    folder.cmmc("run p.cmm --trace x.csv").fails(2, "a trace is no .csv file");
    assert_eq!(folder.names(), ["p.cmm"]);
    for (name, format) in [("x.dat", ""), ("x.0.5", ""), ("x.svg", "--format text")] {
        folder.cmmc(&format!("run p.cmm -o {name} {format}")).ok();
        assert_eq!(folder.text(name), "1\n");
    }
}
