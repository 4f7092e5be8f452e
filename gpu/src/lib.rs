//! Runs C-- modules on OpenCL devices.
