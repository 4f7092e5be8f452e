//! Says why a job in a zone has had no offer: the zone's name may be misspelt.

use cmm_job::Name;

/// The warning for a zone that no provider in this place serves, where they serve these others.
pub(crate) fn unserved(zone: &Name, place: &str, mut others: Vec<Name>) -> String {
    let distance =
        |other: &Name| strsim::damerau_levenshtein(&zone.as_str().to_lowercase(), &other.as_str().to_lowercase());
    others.sort();
    let hint = match others.into_iter().min_by_key(distance) {
        Some(nearest) => format!("the nearest that one serves is `{nearest}`"),
        None => "none of them is in any zone".to_owned(),
    };
    format!("no provider {place} serves the zone `{zone}`; {hint}")
}
