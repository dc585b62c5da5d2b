//! The native half of the jar.
