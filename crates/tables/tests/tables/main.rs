//! The readers and writers, through the public interface and against independent libraries.

mod bounded;
mod changing;
mod delimited;
mod json;
mod output;
mod pipes;
mod several;
mod support;
mod text_values;
mod typed;
mod xlsx;
