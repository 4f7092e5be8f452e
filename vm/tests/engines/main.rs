//! Tests of the verifier and the CPU engines on bytecode that no compiler has touched.

mod agreement;
mod batches;
mod generate;
mod harness;
mod hostile;
mod manual;
mod rules;
mod setup;
mod verifier;
