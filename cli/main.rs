//! `cmmc`, the command line of C--.

fn main() {
    cmmc::main(cmmc::CommandLine::native())
}
