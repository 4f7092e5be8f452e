//! The subjects on the server.

use std::fmt::Write;

use cmm_job::Name;
use cmm_protocol::discovery::Id;

/// Every provider and consumer answers a request here.
pub(crate) const STATUS: &str = "cmm.status";

/// One provider of this queue group answers a request here.
pub(crate) const INVOKE: &str = "cmm.invoke";
pub(crate) const INVOKE_GROUP: &str = "providers";

/// All subjects of jobs start with this.
pub(crate) const ZONES: &str = "cmm.zone.";

/// A name as one token of a subject, which no other name has.
fn token(name: &Name) -> String {
    name.as_str().bytes().fold(String::new(), |mut token, byte| {
        match byte {
            b'-' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => token.push(byte.into()),
            _ => _ = write!(token, "_{byte:02X}"),
        }
        token
    })
}

/// The subjects of the jobs that are kept to one zone, or of those that are kept to none.
#[derive(Clone)]
pub(crate) struct ZoneSubjects(String);

impl ZoneSubjects {
    pub fn new(name: Option<&Name>) -> ZoneSubjects {
        ZoneSubjects(name.map_or("_".into(), token))
    }

    /// Whether these are a zone's, and not those of jobs without one.
    pub fn is_named(&self) -> bool {
        self.0 != "_"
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
        format!("{ZONES}{}.offer.{job}.{}", self.0, provider.map_or("*".into(), token))
    }

    pub fn to_provider(&self, provider: &Name, session: &Id) -> String {
        format!("{ZONES}{}.provider.{}.{session}", self.0, token(provider))
    }

    /// With no session, it is that of all.
    pub fn to_consumer(&self, job: &Id, session: Option<(&Name, &Id)>) -> String {
        let session = session.map_or("*.*".into(), |(provider, session)| format!("{}.{session}", token(provider)));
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
        let token = |name: &str| token(&name.parse().unwrap());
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
