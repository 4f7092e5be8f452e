//! The standard library of C--, written in C--.
