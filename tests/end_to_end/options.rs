//! All interfaces offer the options of the one table. `many_machines/invoke.rs` tries them on `cmm.invoke`.

use std::fmt::Write;

use cmm::internal::JobSpec;
use cmm_job::options::{Kind, TABLE, TableRow};

use crate::support::Folder;

/// A value that the option cannot take, unless it takes any.
pub fn bad_value(row: &TableRow) -> Option<&'static str> {
    match row.info.kind {
        Kind::Flag | Kind::Value | Kind::List => Some(",,"),
        Kind::Path => Some(""),
        Kind::Text => None,
    }
}

#[test]
fn the_command_line_rust_and_the_hosts_in_other_languages_read_each_option_alike() {
    let (folder, program) = (Folder::with_program("<<1;"), cmm::compile("<<1;").unwrap());
    let help = folder.cmmc("run --help").ok();
    for row in TABLE {
        let (name, flag) = (row.name, format!("--{}", row.name.replace('_', "-")));
        assert!(help.split_whitespace().any(|word| word == flag), "{flag}");
        if row.info.kind != Kind::Flag {
            // An empty variable in a script must not turn the next flag into the value.
            folder.cmmc(&format!("run p.cmm {flag} --stats")).fails(2, &format!("for '{flag} <"));
        }
        // Python and C pass every keyword on to this.
        let set = JobSpec::new(&program).set(name, bad_value(row).unwrap_or("x"));
        let Some(value) = bad_value(row) else {
            assert!(set.unwrap(), "{name}");
            continue;
        };
        let message = set.unwrap_err().to_string();
        let cause = message.strip_prefix(&format!("`{name}` cannot be `{value}`: ")).unwrap();
        if row.info.kind != Kind::Flag {
            folder.cmmc(&format!("run p.cmm {flag}={value}")).fails(2, cause);
        }
        if row.is_of_job {
            assert_eq!(program.job().option(name, value).build().unwrap_err().to_string(), message);
        } else {
            assert_eq!(cmm::Options::new().option(name, value).unwrap_err().to_string(), message);
        }
    }
}

/// Type checkers need the keywords written out, so this test writes them. `INSTA_UPDATE=always` lets it do so.
#[test]
fn python_s_keywords_are_those_of_the_table() {
    let mut text = String::from(
        "\"\"\"The keywords of `Program.run`. `tests/end_to_end/options.rs` writes this file from the table of options.\"\"\"\n\n\
         import builtins\nimport os\nfrom collections.abc import Sequence\nfrom typing import SupportsFloat, TypedDict\n\n\
         Value = SupportsFloat | str | builtins.range | tuple[float, float] | Sequence[str]\n\n\n\
         class Options(TypedDict, total=False):\n",
    );
    for row in TABLE {
        let ty = match row.info.kind {
            Kind::Flag => "bool",
            Kind::Value => "Value",
            Kind::List => "str | Sequence[str]",
            Kind::Text => "str",
            Kind::Path => "str | os.PathLike[str]",
        };
        writeln!(text, "    {}: {ty} | None", row.name).unwrap();
    }
    text += "\n\n";
    for (constant, kinds) in [("LISTS", &[Kind::List][..]), ("TEXTS", &[Kind::Text, Kind::Path])] {
        let names = TABLE.iter().filter(|row| kinds.contains(&row.info.kind));
        let lines: String = names.map(|row| format!("    \"{}\",\n", row.name)).collect();
        writeln!(text, "{constant} = [\n{lines}]").unwrap();
    }
    text += "SUMMARY = \"\"\"\\\n";
    for rows in TABLE.chunk_by(|one, next| one.info.group == next.info.group) {
        let names: Vec<_> = rows.iter().map(|row| row.name).collect();
        let lines: Vec<_> = names.chunks(8).map(|names| names.join(", ")).collect();
        writeln!(text, "        - {}: {}", rows[0].info.group.heading(), lines.join(",\n          ")).unwrap();
    }
    text += "\"\"\"\n";

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/bindings/python/cmm/_keywords.py");
    if std::env::var("INSTA_UPDATE").is_ok_and(|update| update == "always") {
        std::fs::write(path, &text).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), text, "run this test with INSTA_UPDATE=always");
}
