//! Finds the word that was meant by a misspelt one.

/// Longer names are not compared, which takes time by the product of their lengths.
const LONGEST_COMPARED: usize = 64;

/// The candidate that `name` is most likely a slip for.
pub(crate) fn nearest<'n>(name: &str, candidates: impl Iterator<Item = &'n str>) -> Option<&'n str> {
    nearest_by(name, candidates, |_| false)
}

/// The same. Letter case counts only between equals, and then those that are `less_likely` go last.
pub(crate) fn nearest_by<'n>(
    name: &str,
    candidates: impl Iterator<Item = &'n str>,
    less_likely: fn(&str) -> bool,
) -> Option<&'n str> {
    let tolerance = match name.len() {
        0..2 => 0,
        2..6 => 1,
        6..12 => 2,
        _ => 3,
    };
    let lower = name.to_lowercase();
    candidates
        .filter(|candidate| name.len() <= LONGEST_COMPARED && candidate.len().abs_diff(name.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&lower, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= tolerance)
        .min_by_key(|&(distance, candidate)| {
            (distance, strsim::osa_distance(name, candidate), less_likely(candidate), candidate)
        })
        .map(|(_, candidate)| candidate)
}
