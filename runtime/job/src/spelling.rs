//! How a message names an option, which depends on the interface that shows it.

/// The way in which an interface writes the names of options.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Spelling {
    /// As Rust, Python, C and `cmm.invoke` do: `inclusive_upper`, in backticks.
    #[default]
    Keywords,
    /// As the command line does: `--inclusive-upper`.
    Flags,
}

impl Spelling {
    /// An option's name, which is given as a keyword, as a message shows it.
    pub fn option(self, name: &str) -> String {
        match self {
            Spelling::Keywords => format!("`{name}`"),
            Spelling::Flags => format!("--{}", name.replace('_', "-")),
        }
    }
}

/// An error or a warning whose message may name options.
pub trait Explain {
    /// The message.
    fn explain(&self, spelling: Spelling) -> String;
}
