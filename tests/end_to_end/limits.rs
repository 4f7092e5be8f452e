//! The limits of a microtask, and the memory of the process.

use crate::support::{ENDLESS, Folder, on_every_engine};

/// One program for all limits, so that the GPU engine builds one kernel. Recursion has its own, as it gets no kernel.
const GREEDY: &str = "\
>>int way;
long n;
while (way = 0) { n++; }
while (way = 1) { <<n; }
int[] a;
while (way = 2) { resize(a, length(a) + 1000); }
double[2147483647] huge;
<<huge[way];
";

const RECURSIVE: &str = "procedure int down(int n) {\n    return down(n + 1) + 1;\n}\n<<down(0);\n";

fn a_program_without_end_traps_at_its_limit(engine: &str) {
    for (source, words, cause, place) in [
        (GREEDY, "way=0 --max-steps 1e5", "step limit", "p.cmm:3"),
        (GREEDY, "way=1 --max-output 1K", "output limit", "p.cmm:4"),
        (GREEDY, "way=2 --max-memory 1M", "memory limit", "p.cmm:6"),
        (GREEDY, "way=3", "memory limit", "p.cmm:7"),
        (RECURSIVE, "", "nested too deeply", "p.cmm:2"),
    ] {
        let folder = Folder::with_program(source);
        let run = |engine| folder.cmmc(&format!("run p.cmm {words} --stats --engine {engine}"));
        let ended = run(engine);
        ended.fails(3, cause);
        ended.fails(3, place);
        assert_eq!(ended.essence(), run("interp --threads 1").essence());
    }
}
on_every_engine!(a_program_without_end_traps_at_its_limit);

fn a_timeout_stops_a_loop_without_calls(engine: &str) {
    let folder = Folder::with_program(ENDLESS);
    folder.cmmc(&format!("run p.cmm --timeout 700ms --engine {engine} -o out")).fails(4, "timeout");
    assert_eq!(folder.names(), ["p.cmm"]);
}
on_every_engine!(a_timeout_stops_a_loop_without_calls);

#[cfg(target_os = "linux")]
mod memory {
    use crate::support::{Folder, wait_for};

    #[test]
    fn a_host_without_the_memory_ends_with_status_4_and_invents_no_trap() {
        let folder = Folder::with_program("long[400000000] a;\na[rangeLowerBound] := 1;\n<<a[1];\n");
        for engine in ["interp", "jit"] {
            let ended =
                folder.shell(&format!("ulimit -v 2000000; cmmc run p.cmm --range 0..4 --threads 2 --engine {engine}"));
            ended.fails(4, "out of memory");
        }
    }

    /// With one arena, the C library puts the code that is compiled after the array is made on its other side.
    #[test]
    fn compiled_code_calls_code_that_lies_gigabytes_away() {
        let calls: String = (0..40).map(|call| format!("<<depth(90000 + {call} + length(wide) % 2);\n")).collect();
        let depth = "procedure int depth(int n) { if (n = 0) { return 0; } return depth(n - 1) % 1000000 + 1; }";
        let folder = Folder::with_program(&format!(">>int size;\n{depth}\ndouble[size] wide;\n{calls}"));
        let ended = folder.shell("MALLOC_ARENA_MAX=1 cmmc run p.cmm size=300000000 --runs 1 --reduce sum");
        assert_eq!(ended.ok(), "3600780\n");
    }

    /// Standard output, and the most memory that the process held, in MB.
    fn measure(folder: &Folder, words: &str) -> (String, u64) {
        let mut running = folder.start(words);
        let mut peak = 0;
        wait_for("the process to end", || {
            let status = std::fs::read_to_string(format!("/proc/{}/status", running.0.id())).unwrap();
            let kilobytes =
                status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse().ok());
            peak = kilobytes.unwrap_or(peak);
            running.0.try_wait().unwrap()
        });
        assert!(peak > 0);
        (running.finish().ok(), peak * 1024 / 1_000_000)
    }

    const WIDE: &str =
        "double[1000000] a;\nfor (int i; i < length(a); i++) { a[i] := 0.1 * i + rangeLowerBound; }\n<<a;\n";
    const WIDE_RUN: &str = "run p.cmm --range 0..4 --reduce sum --columns 1000000 --threads 2 --engine jit -o out.npy";

    #[test]
    fn a_row_of_a_million_sums_is_reduced_in_200_mb() {
        let folder = Folder::with_program(WIDE);
        let (_, peak) = measure(&folder, WIDE_RUN);
        let out = std::fs::read(folder.path("out.npy")).unwrap();
        assert_eq!(out[out.len() - 8_000_000..][5 * 8..][..8], 8.0_f64.to_le_bytes());
        assert!(peak < 200, "{peak} MB");
    }

    #[test]
    fn a_host_without_the_memory_for_a_wide_row_ends_with_status_4() {
        let folder = Folder::with_program(WIDE);
        folder
            .shell(&format!("ulimit -d 60000; cmmc {WIDE_RUN}"))
            .fails(4, "out of memory for reducing 1000000 columns");
        // These sums have too many digits for the room that is tried beforehand.
        folder.write("p.cmm", WIDE.replace("0.1 * i + rangeLowerBound", "rangeLowerBound % 2 = 0 ? 0.1 : 1e200"));
        folder.shell(&format!("ulimit -d 250000; cmmc {WIDE_RUN}")).fails(4, "memory");
        assert!(!folder.path("out.npy").exists());
    }

    #[test]
    #[ignore = "slow"]
    fn a_billion_microtasks_are_reduced_in_200_mb() {
        let (out, peak) = measure(&Folder::with_program("<<rangeLowerBound;"), "run p.cmm --range 0..1e9 --reduce sum");
        assert_eq!(out, "499999999500000000\n");
        assert!(peak < 200, "{peak} MB");
    }

    #[test]
    #[ignore = "slow"]
    fn a_hundred_million_values_are_written_in_200_mb() {
        let folder = Folder::with_program("for (int i := rangeLowerBound; i < rangeUpperBound; i++) { <<i % 10; }");
        for options in ["", "--grain 1e8", "--grain 5e7 --checkpoint c"] {
            let (_, peak) = measure(&folder, &format!("run p.cmm --range 0..1e8 -o out {options}"));
            assert_eq!(folder.path("out").metadata().unwrap().len(), 200_000_000);
            assert!(peak < 200, "{peak} MB with {options}");
        }
    }

    #[test]
    #[ignore = "slow"]
    fn ten_million_numbers_are_read_in_twice_their_memory() {
        let folder = Folder::with_program(">>float[] xs;\n<<length(xs);");
        folder.write("table.csv", "1234.5678,-0.001234\n".repeat(5_000_000));
        let (out, peak) = measure(&folder, "run p.cmm xs=@table.csv");
        assert_eq!(out, "10000000\n");
        assert!(peak < 80, "{peak} MB");
    }
}
