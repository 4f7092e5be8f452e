//! What interfaces need to know of an option, beside its name and how to read its value.

/// The heading under which help lists an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`heading` does")]
pub enum Group {
    Split,
    Iteration,
    Output,
    Limits,
    Debugging,
    Execution,
    Providers,
}

/// What an option's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The option is set or not, and the command line gives it no value.
    Flag,
    /// A number, or a short text with a syntax of its own.
    Value,
    /// Words between commas. On the command line, the option may be repeated to add more.
    List,
    /// Any text.
    Text,
    /// A file's path.
    Path,
}

/// Whether a caller of `cmm.invoke` may give an option. The provider's owner has not met that caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemoteAccess {
    /// It may.
    Allowed,
    /// It may, but gets no more than the provider allows. Until `cmm_data::read::Request` has such a cap, it may not.
    Capped,
    /// It may not, as the option names a file, a server or a device, or needs one that does.
    Denied,
}

/// What interfaces need to know of an option.
#[derive(Clone, Copy, Debug)]
pub struct OptionInfo {
    /// Its heading.
    pub group: Group,
    /// What its value is.
    pub kind: Kind,
    /// What help calls its value.
    pub value_name: &'static str,
    /// The words that its value is made of, if they are few.
    pub choices: &'static [&'static str],
    /// Whether a value may start with `-` though it is no plain number. No flag must pass for such a value.
    pub takes_hyphens: bool,
    /// It means nothing without one of these options, if there are any.
    pub needs: &'static [&'static str],
    /// Each row of the table has its own, or else that of its section.
    remote: Option<RemoteAccess>,
}

impl Group {
    /// As help shows it.
    pub fn heading(self) -> &'static str {
        match self {
            Group::Split => "Split",
            Group::Iteration => "Iteration",
            Group::Output => "Output",
            Group::Limits => "Limits for each microtask",
            Group::Debugging => "Finding mistakes",
            Group::Execution => "Execution",
            Group::Providers => "Many machines",
        }
    }

    const fn option(self, kind: Kind, value_name: &'static str) -> OptionInfo {
        OptionInfo { group: self, kind, value_name, choices: &[], takes_hyphens: false, needs: &[], remote: None }
    }

    pub(super) const fn flag(self) -> OptionInfo {
        self.option(Kind::Flag, "")
    }

    pub(super) const fn value(self, value_name: &'static str) -> OptionInfo {
        self.option(Kind::Value, value_name)
    }

    pub(super) const fn list(self, value_name: &'static str) -> OptionInfo {
        self.option(Kind::List, value_name)
    }

    pub(super) const fn text(self, value_name: &'static str) -> OptionInfo {
        self.option(Kind::Text, value_name)
    }

    /// A remote caller never names a file, whichever section the option is in.
    pub(super) const fn path(self) -> OptionInfo {
        self.option(Kind::Path, "FILE").remote(RemoteAccess::Denied)
    }
}

impl OptionInfo {
    /// Whether a caller of `cmm.invoke` may give the option.
    pub fn remote_access(&self) -> RemoteAccess {
        self.remote.unwrap_or(RemoteAccess::Denied)
    }

    pub(super) const fn needs(self, one_of: &'static [&'static str]) -> OptionInfo {
        OptionInfo { needs: one_of, ..self }
    }

    pub(super) const fn hyphens(self) -> OptionInfo {
        OptionInfo { takes_hyphens: true, ..self }
    }

    pub(super) const fn choices(self, choices: &'static [&'static str]) -> OptionInfo {
        OptionInfo { choices, ..self }
    }

    pub(super) const fn remote(self, access: RemoteAccess) -> OptionInfo {
        OptionInfo { remote: Some(access), ..self }
    }

    pub(super) const fn or_remote(self, default: RemoteAccess) -> OptionInfo {
        if self.remote.is_some() { self } else { self.remote(default) }
    }
}
