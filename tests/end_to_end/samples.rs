//! Runs each sample with the command in its first comment.

use std::fs;
use std::path::Path;

use crate::support::{Folder, ROOT};

fn run_as_documented(name: &str) -> (Folder, String) {
    let samples = Path::new(ROOT).join("samples");
    let source = fs::read_to_string(samples.join(name)).unwrap();
    let mut comment = source.lines().map_while(|line| line.strip_prefix("//"));
    let words = comment.find_map(|line| line.trim().strip_prefix("cmmc ")).unwrap();
    let folder = Folder::with_program("");
    std::os::unix::fs::symlink(samples, folder.path("samples")).unwrap();
    let ended = folder.cmmc(words);
    assert_eq!(ended.err, "");
    (folder, ended.ok())
}

#[test]
fn primes_counts_those_below_ten_million() {
    assert_eq!(run_as_documented("primes.cmm").1, "664579\n");
}

#[test]
fn mandelbrot_is_symmetric_and_has_the_known_area() {
    let table = run_as_documented("mandelbrot.cmm").0.text("set.csv");
    let rows: Vec<Vec<_>> = table.lines().map(|row| row.split(',').collect()).collect();
    assert!(rows.len() == 800 && rows.iter().all(|row| row.len() == 800));
    assert!(rows.iter().eq(rows.iter().rev()));
    // The set's area is 1.507, and a few points outside it take more than 256 steps to escape.
    let area = rows.iter().flatten().filter(|steps| **steps == "256").count() as f64 * 9.0 / 640_000.0;
    assert!((1.507..1.54).contains(&area), "{area}");
}

#[test]
fn options_comes_near_the_formula() {
    let out = run_as_documented("options.cmm").1;
    let rows: Vec<_> = out.lines().map(|row| row.split_once(' ').unwrap()).collect();
    assert_eq!(rows.iter().map(|(strike, _)| *strike).collect::<Vec<_>>(), ["90.0", "100.0", "110.0"]);
    for ((_, price), exact) in rows.iter().zip([16.699, 10.451, 6.040]) {
        // About four standard errors.
        assert!((price.parse::<f64>().unwrap() - exact).abs() < 0.07, "{out}");
    }
}
