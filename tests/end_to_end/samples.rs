//! Runs each sample with the command in its first comment, and checks the result by other means. Those that need SciPy
//! for that are in `tests/library`.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use crate::support::{Folder, ROOT};

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// A scratch folder that looks like the root of the repository.
fn root() -> Folder {
    let folder = Folder::with_program("");
    for name in ["samples", "docs"] {
        std::os::unix::fs::symlink(Path::new(ROOT).join(name), folder.path(name)).unwrap();
    }
    folder
}

fn run_as_documented(name: &str) -> (Folder, String) {
    let source = read(&format!("samples/{name}")).replace("\\\n//", "");
    let mut comment = source.lines().map_while(|line| line.strip_prefix("//"));
    let folder = root();
    let ended = folder.cmmc(comment.find_map(|line| line.trim().strip_prefix("cmmc ")).unwrap());
    assert_eq!(ended.err, "");
    (folder, ended.ok())
}

/// The numbers in each row below the header.
fn rows(table: &str) -> Vec<Vec<f64>> {
    table.lines().skip(1).map(|row| row.split([' ', ',']).filter_map(|cell| cell.parse().ok()).collect()).collect()
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The rows of a picture in colour.
fn picture(bytes: Vec<u8>) -> Vec<Vec<[u8; 3]>> {
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().unwrap();
    let mut levels = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut levels).unwrap();
    assert_eq!(frame.color_type, png::ColorType::Rgb);
    levels.chunks(frame.line_size).map(|row| row.as_chunks().0.to_vec()).collect()
}

#[test]
fn every_sample_is_listed_and_run() {
    let tests = read("tests/end_to_end/samples.rs") + &read("tests/library/test_simulations.py");
    let names = fs::read_dir(Path::new(ROOT).join("samples")).unwrap().map(|entry| entry.unwrap().file_name());
    for name in names.map(|name| name.into_string().unwrap()).filter(|name| name.ends_with(".cmm")) {
        assert!(read("samples/README.md").contains(&name), "{name}");
        assert!(tests.contains(&format!("run_as_documented(\"{name}\"")), "{name}");
    }
}

#[test]
fn the_float_samples_run_on_a_device_without_double() {
    let uses_double = |name| root().cmmc(&format!("disasm samples/{name}.cmm")).ok().contains("double");
    assert_eq!(
        ["blur", "heat", "mandelbrot", "raytrace", "options"].map(uses_double),
        [false, false, false, false, true]
    );
}

#[test]
fn primes_counts_those_below_ten_million() {
    assert_eq!(run_as_documented("primes.cmm").1, "664579\n");
}

#[test]
fn options_comes_within_its_error_of_the_formula() {
    let rows = rows(&run_as_documented("options.cmm").1);
    // The strike, and the mean and the standard deviation of the discounted payoff in closed form.
    let exact = [[90.0, 16.6994, 17.389], [100.0, 10.4506, 14.719], [110.0, 6.0401, 11.635]];
    assert_eq!(rows.len(), exact.len());
    for (row, [strike, price, deviation]) in rows.iter().zip(exact) {
        assert!(row[0] == strike && (row[1] - price).abs() < 4.0 * row[2], "{row:?}");
        assert!((row[2] * 1000.0 / deviation - 1.0).abs() < 0.01, "{row:?}");
    }
}

#[test]
fn bootstrap_comes_near_the_normal_interval() {
    let volumes: Vec<f64> = rows(&read("samples/data/prices.csv")).iter().map(|row| row[row.len() - 1]).collect();
    let centre = mean(volumes.clone());
    let error = (mean(volumes.iter().map(|volume| (volume - centre).powi(2))) / volumes.len() as f64).sqrt();
    let row = &rows(&run_as_documented("bootstrap.cmm").1)[0];
    for (bound, errors) in row.iter().zip([0.0, -1.96, 1.96]) {
        assert!((bound - centre - errors * error).abs() < 0.15 * error, "{row:?}");
    }
}

#[test]
fn mandelbrot_is_symmetric_and_has_the_known_area() {
    let rows = picture(run_as_documented("mandelbrot.cmm").0.bytes("set.png"));
    assert_eq!((rows.len(), rows[0].len()), (800, 800));
    assert!(rows.iter().eq(rows.iter().rev()));
    // The set's area is 1.507, and a few points outside it take more than 500 steps to escape.
    let inside = rows[400][600];
    let area = rows.iter().flatten().filter(|pixel| **pixel == inside).count() as f64 * 9.0 / 640_000.0;
    assert!((1.5..1.54).contains(&area), "{area}");
}

fn shown_in_the_manual() -> Vec<Vec<[u8; 3]>> {
    picture(fs::read(Path::new(ROOT).join("docs/images/spheres.png")).unwrap())
}

#[test]
fn raytrace_makes_the_picture_that_the_manual_shows() {
    let (made, shown) = (picture(run_as_documented("raytrace.cmm").0.bytes("spheres.png")), shown_in_the_manual());
    assert_eq!((made.len(), made[0].len()), (shown.len(), shown[0].len()));
    // The manual's has more rays, so the two differ by noise.
    let levels = made.iter().flatten().flatten().zip(shown.iter().flatten().flatten());
    let difference = mean(levels.map(|(made, shown)| f64::from(made.abs_diff(*shown))));
    assert!(difference < 5.0, "{difference}");
}

#[test]
fn connect_four_sees_forced_wins_and_blocks_threats() {
    // Three in a row with both ends open win on the move after next.
    assert_eq!(run_as_documented("connect_four.cmm").1, "score column\n998 3\n");
    for (moves, column) in [("121212", "1"), ("12121", "1"), ("1223433454", "4"), ("7665455434", "4")] {
        let out = root()
            .cmmc(&format!(
                "run samples/connect_four.cmm moves={moves} depth=4 --range 1..=7 --reduce argmax --columns 2"
            ))
            .ok();
        assert_eq!(out.split_whitespace().nth(1), Some(column), "{moves}");
    }
}

#[test]
fn kmeans_finds_the_centres_that_the_points_were_drawn_around() {
    let rows = rows(&run_as_documented("kmeans.cmm").1);
    assert_eq!(rows.len(), 3);
    for (x, y) in [(-3.0, -1.0), (1.0, 5.0), (6.0, 1.0)] {
        assert!(rows.iter().any(|row| (row[0] - x).hypot(row[1] - y) < 0.25), "{rows:?}");
    }
}

#[test]
fn heat_falls_off_from_the_pipe_as_the_heat_equation_says() {
    let rows = picture(run_as_documented("heat.cmm").0.bytes("heat.png"));
    assert_eq!((rows.len(), rows[0].len()), (160, 160));
    // Beside a straight pipe the share of its warmth is erfc(distance / sqrt(4 * 0.24 * 200)).
    for (distance, share) in [(0, 1.0), (3, 0.7595), (7, 0.4750), (14, 0.1530), (28, 0.0043)] {
        let step =
            (0..256).position(|step| colorous::INFERNO.eval_rational(step, 256).as_array() == rows[32 - distance][80]);
        assert!((step.unwrap() as f64 / 255.0 - share).abs() < 0.01, "{step:?} at {distance}");
    }
}
