//! What the comments at the top of a case say must happen.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use cmm_lang::MAX_SOURCE_BYTES;

use cmm_job::quoted;

const KEYS: [&str; 4] = ["args", "out", "exit", "line"];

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

    /// The value that the case's own words give an option.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.args.iter().enumerate().rev().find_map(|(index, word)| match word.strip_prefix(name)? {
            "" => self.args.get(index + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        })
    }

    fn parse(source: &str) -> Result<Expectation, String> {
        let mut expected = Expectation::default();
        let mut expects_something = false;
        let mut is_at_top = true;
        let is_above_code = |line: &&str| line.trim().is_empty() || line.trim_start().starts_with("//");
        for (number, line) in (1..).zip(source.trim_start_matches('\u{feff}').lines().take_while(is_above_code)) {
            is_at_top &= line.starts_with("//");
            let Some((start, value)) = line.split_once(':') else { continue };
            let word = start.trim_start().trim_start_matches('/').trim();
            let Some(key) = KEYS.into_iter().find(|key| word.eq_ignore_ascii_case(key)) else { continue };
            // Passed over as prose, a key that is slightly off would leave its check undone.
            if !is_at_top || !matches!(start.strip_suffix(key), Some("//" | "// ")) {
                return Err(format!(
                    "line {number}: {} has no effect; write `// {key}:` at the very top, above any blank line, \
                     or reword the comment",
                    quoted(format!("{start}:"))
                ));
            }
            let is_not = |what: &str| format!("line {number}: {} is not {what}", quoted(value.trim()));
            match key {
                "args" => expected.args.extend(shlex::split(value).ok_or_else(|| is_not("quoted as in a shell"))?),
                "out" => expected.out.extend(value.strip_prefix(' ').unwrap_or(value).bytes().chain(*b"\n")),
                "exit" => expected.exit = value.trim().parse().map_err(|_| is_not("an exit status"))?,
                _ => expected.line = Some(value.trim().parse().map_err(|_| is_not("a line number"))?),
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
                      // line: 9\n\n// More: prose.\n<<1;\n// out: 2\n";
        let expected =
            Expectation { args: vec!["a=1 2".into(), "-x".into()], out: b" 1\n\n".into(), exit: 3, line: Some(9) };
        assert_eq!(Expectation::parse(source), Ok(expected));
    }

    #[test]
    fn a_key_that_is_slightly_off_is_not_taken_for_prose() {
        for comment in ["//  exit: 3", "// Args: n=1", "/// out: 1", "// line : 2", " // exit: 3", "\n// exit: 3"] {
            let fault = Expectation::parse(&format!("// out: 1\n{comment}\n<<1;")).unwrap_err();
            assert!(fault.contains("has no effect"), "{comment:?} gives {fault}");
        }
    }
}
