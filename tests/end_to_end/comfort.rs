//! Help, completions, and what only a terminal gets: the progress bar and colour.

use crate::support::{Folder, finish};

#[test]
fn a_programs_help_lists_its_inputs_and_defaults() {
    let folder = Folder::with_program(
        "\
// Scales a series.
//
//   cmmc run p.cmm xs=@prices.csv --runs 10
>>float[] xs;
>>double factor := 0.5, offset;
>>int[] weights := {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
>>char[] title := \"no\\ttitle\";
>>bool loud := false;
<<xs, factor, offset, weights, title, loud, rangeUpperBound;
",
    );
    folder.write("plain.cmm", "<<1;");
    folder.cmmc("build p.cmm -o p.cmb").ok();
    assert_eq!(folder.cmmc("run -h offset=1 p.cmm --runs 3").ok(), folder.cmmc("run p.cmm --help").ok());
    insta::assert_snapshot!(folder.transcript(&[
        "run p.cmm --help",
        "run p.cmb --help",
        "run plain.cmm --help",
        "run absent.cmm --help"
    ]));
}

#[test]
fn help_has_examples() {
    for command in ["", "run", "resume", "check", "build", "disasm", "inspect", "completions"] {
        let help = Folder::with_program("").cmmc(&format!("{command} --help")).ok();
        assert!(
            help.split_once("\nExample").is_some_and(|(_, rest)| rest.contains(&format!("cmmc {command}"))),
            "{help}"
        );
    }
}

#[test]
fn bash_completes_commands_and_options() {
    let folder = Folder::with_program("");
    folder.write("completions", folder.cmmc("completions bash").ok());
    let complete = |before: &str, word: &str| {
        let previous = before.rsplit(' ').next().unwrap();
        let script = format!(
            ". ./completions; COMP_WORDS=({before} {word}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _cmmc cmmc {word} {previous}; echo ${{COMPREPLY[@]}}"
        );
        folder.write("script", script);
        folder.shell("bash script").ok()
    };
    assert_eq!(complete("cmmc", "res"), "resume\n");
    assert_eq!(complete("cmmc run", "--rou"), "--rounds\n");
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        assert!(folder.cmmc(&format!("completions {shell}")).ok().contains("pause-after"));
    }
}

#[test]
fn messages_in_a_pipe_have_no_colour() {
    let folder = Folder::with_program("int a = 1;");
    let ended = finish(folder.command("check p.cmm").env("TERM", "xterm").env_remove("NO_COLOR"));
    assert!(ended.status == 1 && !ended.err.contains('\x1b'));
}

/// These use util-linux's `script` for a terminal.
#[cfg(target_os = "linux")]
mod terminal {
    use std::io::Read;

    use crate::support::{CMMC, Folder, Running, finish};

    const SLOW: &str = "long x;\nfor (int i; i < 100000; i++) { x := x * x + i; }\n<<x;\n";

    fn on_terminal(folder: &Folder, words: &str) -> std::process::Command {
        let mut command = folder.other("script");
        command.args(["-qefc", &format!("stty cols 100; exec \"$CMMC\" {words}"), "/dev/null"]);
        command.env("CMMC", CMMC).env("SHELL", "/bin/sh").env("TERM", "xterm").env_remove("NO_COLOR");
        command
    }

    #[test]
    fn colour_follows_no_color() {
        let folder = Folder::with_program("int a = 1;");
        for words in ["check p.cmm", "--help", "run --nonsense"] {
            assert!(finish(&mut on_terminal(&folder, words)).out.contains("\x1b["), "{words}");
            assert!(!finish(on_terminal(&folder, words).env("NO_COLOR", "1")).out.contains('\x1b'), "{words}");
        }
    }

    #[test]
    fn a_job_that_lasts_shows_a_bar_with_its_rate_and_time_left() {
        let folder = Folder::with_program(SLOW);
        // The timeout only ends the job if the bar never comes.
        let mut command = on_terminal(&folder, "run p.cmm --runs 1e9 --reduce sum --threads 1 --timeout 20m");
        let mut running = Running::start(&mut command);
        let (mut shown, mut piece) = (String::new(), [0; 256]);
        while !shown.contains(" left") {
            let length = running.0.stdout.as_mut().unwrap().read(&mut piece).unwrap();
            assert!(length > 0, "{shown}");
            shown += &String::from_utf8_lossy(&piece[..length]);
        }
        assert!(shown.contains("] 0%, ") && shown.contains(" microtasks/s, "), "{shown}");
    }

    #[test]
    fn in_a_pipe_there_is_no_bar() {
        let ended = Folder::with_program(SLOW).cmmc("run p.cmm --runs 1e9 --reduce sum --threads 1 --timeout 1.4s");
        assert_eq!(ended.err, "error: the timeout of 1.4s ran out\n");
    }
}
