//! Runs the commands of the tutorial.
