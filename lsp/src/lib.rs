//! The language server of C--.
