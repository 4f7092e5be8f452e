//! The command line of C--.

fn main() {}
