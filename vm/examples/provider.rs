//! The least that a provider needs: it runs one microtask of a module for a while, and saves it for another to go on.
//!
//!     cargo run -p cmm-vm --no-default-features --example provider -- MODULE FROM TO SNAPSHOT SLICES [NAME=INT]...
//!
//! It goes on from the file SNAPSHOT if there is one. After so many slices it writes that file, and ends with status 75.

use std::error::Error;
use std::process::ExitCode;
use std::{fs, io};

use cmm_vm::{Item, Program, Value};

const SLICE_STEPS: u64 = 100_000;

fn serve(words: &[String]) -> Result<ExitCode, Box<dyn Error>> {
    let [module, from, to, snapshot, slices, inputs @ ..] = words else {
        return Err("usage: provider MODULE FROM TO SNAPSHOT SLICES [NAME=INT]...".into());
    };
    let mut task = Program::from_bytes(&fs::read(module)?)?.task().range(from.parse()?..to.parse()?);
    for input in inputs {
        let (name, value) = input.split_once('=').ok_or("an input is NAME=INT")?;
        task = task.input(name, Value::Int(value.parse()?))?;
    }
    let mut task = match fs::read(snapshot) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => task.start()?,
        saved => task.resume(&saved?)?,
    };
    for _ in 0..slices.parse::<u64>()? {
        if task.run(SLICE_STEPS, print)? {
            return Ok(ExitCode::SUCCESS);
        }
    }
    fs::write(snapshot, task.snapshot()?)?;
    Ok(ExitCode::from(75))
}

fn print(item: Item<'_>) {
    match item {
        Item::Value(value) => println!("{value}"),
        Item::Text(text) => println!("{}", String::from_utf8_lossy(text)),
        _ => {}
    }
}

fn main() -> ExitCode {
    serve(&std::env::args().skip(1).collect::<Vec<_>>()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}
