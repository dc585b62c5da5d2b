//! The JVM as the host of JDBC drivers. `Jdbc.java` is the other end.

use arrow_array::{ArrayRef, make_array};
use fileset_fallback::jdbc::{
    Bound, Connection, Connector, Described, Getter, Host, Refusal, Result,
};

use crate::bridge::call_java;
use crate::columns::take_column;
use crate::parcel::{Item, Parcel};
use crate::types::take_schema;

pub(crate) struct Jvm;

/// An object that Java keeps for us, until this is dropped.
struct Held(i64);

fn fault(cause: impl ToString) -> Refusal {
    Refusal { state: String::new(), code: 0, message: cause.to_string() }
}

fn call(name: &str, handle: i64, arguments: impl FnOnce(&mut Parcel)) -> Result<Parcel> {
    let mut request = Parcel::default();
    request.put_text(name);
    request.put_number(handle);
    arguments(&mut request);
    let mut reply = call_java(request).map_err(fault)?;
    if reply.number() == 0 {
        return Ok(reply);
    }
    Err(Refusal { state: reply.text(), code: reply.number() as i32, message: reply.text() })
}

impl Host for Jvm {
    fn find(&self, url: &str, defaults: &[(&str, &str)]) -> Result<Option<Box<dyn Connector>>> {
        let mut reply = call("find", 0, |out| {
            out.put_text(url);
            out.put_list(defaults, |out, (name, value)| {
                out.put_text(name);
                out.put_text(value);
            });
        })?;
        Ok(Some(reply.number()).filter(|&handle| handle != 0).map(|it| Box::new(Held(it)) as _))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        drop(call("close", self.0, |_| {}));
    }
}

impl Connector for Held {
    fn connect(&self) -> Result<(Box<dyn Connection>, String, String)> {
        let mut reply = call("connect", self.0, |_| {})?;
        Ok((Box::new(Self(reply.number())), reply.text(), reply.text()))
    }
}

/// A parameter crosses as a tag, and then a number or an array.
fn put_bound(out: &mut Parcel, bound: &Bound<'_>) {
    let mut number = |tag: u8, number: i64| out.numbers.extend([tag.into(), number]);
    let (tag, bytes) = match bound {
        Bound::Boolean(truth) => return number(b'Z', i64::from(*truth)),
        Bound::Long(whole) => return number(b'J', *whole),
        Bound::Date(days) => return number(b'd', *days),
        Bound::Timestamp(micros) => return number(b't', *micros),
        Bound::Instant(micros) => return number(b'i', *micros),
        Bound::Double(float) => return number(b'D', float.to_bits() as i64),
        Bound::Decimal(digits) => (b'N', digits.as_bytes()),
        Bound::Text(text) => (b'T', text.as_bytes()),
        Bound::WideText(text) => (b'W', text.as_bytes()),
        Bound::Untyped(text) => (b'U', text.as_bytes()),
        Bound::Bytes(bytes) => (b'B', *bytes),
    };
    out.put_number(tag.into());
    out.put(Item::Bytes(bytes.into()));
}

impl Connection for Held {
    fn set_up(&mut self, statements: &[&str], undo: &str) -> Result<()> {
        let arguments = |out: &mut Parcel| {
            out.put_list(statements, |out, sql| out.put_text(sql));
            out.put_text(undo);
        };
        call("set up", self.0, arguments).map(drop)
    }

    fn set_time_limit(&mut self, seconds: usize) -> Result<()> {
        call("limit", self.0, |out| out.put_count(seconds)).map(drop)
    }

    fn describe(&mut self, sql: &str, runs: bool) -> Result<Vec<Described>> {
        let mut reply = call("describe", self.0, |out| {
            out.put_text(sql);
            out.put_number(runs.into());
        })?;
        Ok(reply.list(|it| Described {
            name: it.text(),
            code: it.number(),
            type_name: it.optional_text().unwrap_or_default(),
            precision: it.number(),
            scale: it.number(),
            is_signed: it.number() != 0,
        }))
    }

    fn start(
        &mut self,
        sql: &str,
        values: &[Bound<'_>],
        reads: &[(usize, Getter)],
        is_scan: bool,
    ) -> Result<()> {
        let arguments = |out: &mut Parcel| {
            out.put_text(sql);
            out.put_number(is_scan.into());
            out.put_list(values, put_bound);
            out.put_list(reads, |out, &(position, getter)| {
                out.numbers.extend([position as i64, getter as i64]);
            });
        };
        call("start", self.0, arguments).map(drop)
    }

    fn read(&mut self) -> Result<(Vec<ArrayRef>, bool)> {
        let mut reply = call("read", self.0, |_| {})?;
        let (is_last, schema) = (reply.number() != 0, take_schema(&mut reply));
        let columns = schema.fields().iter().map(|field| take_column(&mut reply, field));
        let arrays = columns.map(|column| column.map(make_array).map_err(fault));
        Ok((arrays.collect::<Result<_>>()?, is_last))
    }

    fn stop(&mut self) -> Result<()> {
        call("stop", self.0, |_| {}).map(drop)
    }
}
