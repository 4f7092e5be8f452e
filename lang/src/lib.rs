//! The front end of C--: source text to typed tree and diagnostics.
