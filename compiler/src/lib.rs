//! The compiler of C--: typed tree to optimised bytecode.
