//! What the user is told about providers while a run goes on.

use cmm_job::{Explain, Spelling};

/// The most characters that are shown of a provider's text.
const MAX_CHARACTERS: usize = 400;

/// Something about providers that changes a run's speed, but not its results.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
pub enum RemoteWarning {
    Provider { name: String, cause: String },
    TooFewProviders { wanted: u32, present: usize },
    Deadlock { providers: String, microtask: u64 },
}

impl Explain for RemoteWarning {
    fn explain(&self, spelling: Spelling) -> String {
        match self {
            RemoteWarning::Provider { name, cause } => format!("provider {name} {cause}"),
            RemoteWarning::TooFewProviders { wanted: 1, .. } => {
                "there is no provider that fits the job; waiting for one".to_owned()
            }
            RemoteWarning::TooFewProviders { wanted, present } => format!(
                "{} {wanted} needs that many providers, but {present} fit the job; waiting for more",
                spelling.option("replicas")
            ),
            RemoteWarning::Deadlock { providers, microtask } => format!(
                "the providers {providers} differ on microtask {microtask}; waiting for another provider to settle it"
            ),
        }
    }
}

/// A provider's text, short and without control codes.
pub(super) fn sanitise(text: &str) -> String {
    text.chars().take(MAX_CHARACTERS).map(|character| if character.is_control() { ' ' } else { character }).collect()
}
