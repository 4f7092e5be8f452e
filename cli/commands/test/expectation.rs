//! What the comments at the top of a case say must happen.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use cmm_lang::MAX_SOURCE_BYTES;

use crate::failure::quoted;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Expectation {
    pub args: Vec<String>,
    pub out: Vec<u8>,
    pub exit: u8,
    pub line: Option<u32>,
}

impl Expectation {
    pub fn of_file(path: &Path) -> Result<Expectation, String> {
        let mut source = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_SOURCE_BYTES as u64).read_to_end(&mut source))
            .map_err(|error| format!("cannot read it: {error}"))?;
        Expectation::parse(&String::from_utf8_lossy(&source))
    }

    fn parse(source: &str) -> Result<Expectation, String> {
        let mut expected = Expectation::default();
        let mut expects_something = false;
        let comments = source.trim_start_matches('\u{feff}').lines().map_while(|line| line.strip_prefix("//"));
        for (number, comment) in (1..).zip(comments) {
            let Some((key, value)) = comment.strip_prefix(' ').unwrap_or(comment).split_once(':') else { continue };
            let is_not = |what: &str| format!("line {number}: {} is not {what}", quoted(value.trim()));
            match key {
                "args" => expected.args.extend(shlex::split(value).ok_or_else(|| is_not("quoted as in a shell"))?),
                "out" => expected.out.extend(value.strip_prefix(' ').unwrap_or(value).bytes().chain(*b"\n")),
                "exit" => expected.exit = value.trim().parse().map_err(|_| is_not("an exit status"))?,
                "line" => expected.line = Some(value.trim().parse().map_err(|_| is_not("a line number"))?),
                _ => {}
            }
            expects_something |= matches!(key, "out" | "exit");
        }
        if !expects_something {
            return Err("its first comments have neither `// out:` nor `// exit:`; \
                        a file that is only imported belongs under a folder named `parts`"
                .into());
        }
        Ok(expected)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_comments_at_the_very_top_count() {
        let source = "\u{feff}// Prose: yes.\r\n// args: a='1 2'\r\n// args: -x\n// out:  1\n// out:\n// exit: 3\n\
                      // line: 9\n\n// out: 2\n";
        let expected =
            Expectation { args: vec!["a=1 2".into(), "-x".into()], out: b" 1\n\n".into(), exit: 3, line: Some(9) };
        assert_eq!(Expectation::parse(source), Ok(expected));
    }
}
