//! The subjects on the server, and the names that stand in them.

use std::fmt::{self, Write};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Every provider and consumer answers a request here.
pub(crate) const STATUS: &str = "cmm.status";

/// One provider of this queue group answers a request here.
pub(crate) const INVOKE: &str = "cmm.invoke";
pub(crate) const INVOKE_GROUP: &str = "providers";

/// All subjects of jobs start with this.
pub(crate) const ZONES: &str = "cmm.zone.";

/// The most bytes in a name. Three times as many still fit the name of a stream.
const MOST_BYTES: usize = 64;

/// The name of a provider or a zone: any short text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    /// As it was given.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// One token of a subject, which no other name has.
    pub(crate) fn token(&self) -> String {
        self.0.bytes().fold(String::new(), |mut token, byte| {
            match byte {
                b'-' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => token.push(byte.into()),
                _ => _ = write!(token, "_{byte:02X}"),
            }
            token
        })
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Name, String> {
        match text.len() {
            1..=MOST_BYTES => Ok(Name(text)),
            _ => Err(format!("expected a name of 1 to {MOST_BYTES} bytes")),
        }
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Name, String> {
        Name::try_from(text.to_owned())
    }
}

/// With its control codes spelt out, so that it cannot steer a terminal or forge a line.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelt = |character: char| match character.is_control() {
            true => character.escape_debug().to_string(),
            false => character.to_string(),
        };
        f.pad(&self.0.chars().map(spelt).collect::<String>())
    }
}

/// The random name of a job or a session. It is one token of a subject.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Id(String);

impl Id {
    pub fn new(client: &async_nats::Client) -> Id {
        Id(client.new_inbox().rsplit('.').take(1).collect())
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Id, Self::Error> {
        let is_token = (1..=MOST_BYTES).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_token { Ok(Id(text)) } else { Err("expected letters and digits") }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The subjects of the jobs that are kept to one zone, or of those that are kept to none.
#[derive(Clone)]
pub(crate) struct Zone(String);

impl Zone {
    pub fn new(name: Option<&Name>) -> Zone {
        Zone(name.map_or("_".into(), Name::token))
    }

    /// Consumers announce their jobs here.
    pub fn jobs(&self) -> String {
        format!("{ZONES}{}.jobs", self.0)
    }

    /// A new provider asks for the announcements here.
    pub fn hello(&self) -> String {
        format!("{ZONES}{}.hello", self.0)
    }

    /// A provider offers itself for a job here. With none, it is that of all providers.
    pub fn offer(&self, job: &Id, provider: Option<&Name>) -> String {
        format!("{ZONES}{}.offer.{job}.{}", self.0, provider.map_or("*".into(), Name::token))
    }

    pub fn to_provider(&self, provider: &Name, session: &Id) -> String {
        format!("{ZONES}{}.provider.{}.{session}", self.0, provider.token())
    }

    /// With no session, it is that of all.
    pub fn to_consumer(&self, job: &Id, session: Option<(&Name, &Id)>) -> String {
        let session = session.map_or("*.*".into(), |(provider, session)| format!("{}.{session}", provider.token()));
        format!("{ZONES}{}.job.{job}.{session}", self.0)
    }

    /// The bucket for its jobs' large parts.
    pub fn bucket(&self) -> String {
        format!("cmm-data-{}", self.0)
    }
}

/// Where a client hears itself, which shows that the server has taken all that it sent before.
pub(crate) fn echo(id: &Id) -> String {
    format!("cmm.echo.{id}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_one_token_that_no_other_name_or_the_open_zone_has() {
        let token = |name: &str| name.parse::<Name>().unwrap().token();
        assert_eq!(token("lab-2"), "lab-2");
        assert_eq!(token("a.b *>\r\né"), "a_2Eb_20_2A_3E_0D_0A_C3_A9");
        assert_eq!([token("_"), token("_5F")], ["_5F", "_5F5F"]);
        assert!("".parse::<Name>().is_err() && "x".repeat(65).parse::<Name>().is_err());
    }

    #[test]
    fn an_id_from_the_network_cannot_add_to_a_subject() {
        assert!(serde_json::from_str::<Id>(r#""a.>""#).is_err());
    }
}
