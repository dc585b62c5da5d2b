//! The readers and writers, through the public interface and against independent libraries.

mod archives;
mod avro;
mod bounded;
mod changing;
mod delimited;
mod fixed;
mod json;
mod output;
mod patterns;
mod pipes;
mod several;
mod support;
mod text_values;
mod typed;
mod unread;
mod xlsx;
