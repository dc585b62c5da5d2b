//! Values as byte strings that sort as the values do, for `min:`, `max:` and `--since`.

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use fileset_values::{
    BadValue, Cells, Kind, Misread, Moment, Network, Number, Scalar, SpecError, Spelling,
    parse_time_of_day, printable, read_uuid,
};

use crate::text::write_clean;
use crate::{KeyState, KeyType, Keys};

/// The first byte of a rank. Ranks of two classes have no order between them.
#[derive(Clone, Copy)]
enum Class {
    Number = 1,
    NaiveTime,
    ZonedTime,
    TimeOfDay,
    Text,
    Bytes,
}

/// The ranks of the words `-infinity` and `infinity`, which may stand beside values of any class.
const LOWEST: u8 = 0;
const HIGHEST: u8 = u8::MAX;

/// Two ranks have an order unless both have a code, and the codes differ.
#[inline]
pub fn rank_class_code(rank: &[u8]) -> Option<u8> {
    rank.first().copied().filter(|&class| class != LOWEST && class != HIGHEST)
}

/// What a rank is the rank of, such as "a number", for messages.
pub fn rank_class(rank: &[u8]) -> &'static str {
    const NAMES: [&str; 6] = [
        "a number",
        "a date or time with no offset",
        "a time with an offset",
        "a time of day",
        "text",
        "bytes",
    ];
    let name = rank_class_code(rank).and_then(|class| NAMES.get(usize::from(class) - 1));
    name.unwrap_or(if rank.is_empty() { &"null" } else { &"infinity" })
}

/// Turns a column into ranks. A null or blank value has the empty rank.
#[derive(Debug, Clone)]
pub struct RankEncoder {
    key_type: Option<KeyType>,
    spelling: Spelling,
}

impl RankEncoder {
    /// With no `key_type`, text that reads as a number, a date or a time ranks as that.
    pub fn new(
        key_type: Option<KeyType>,
        data_type: &DataType,
        spelling: &Spelling,
    ) -> Result<Self, SpecError> {
        if key_type.map_or(Kind::of(data_type) == Kind::Other, |it| !it.reads(data_type)) {
            return Err(SpecError(format!(
                "a column of type {} cannot be put in order{}",
                printable(&data_type.to_string()),
                key_type.map(|key_type| format!(" as {key_type}")).unwrap_or_default()
            )));
        }
        Ok(Self { key_type, spelling: spelling.clone() })
    }

    /// Replaces the contents of `ranks`.
    pub fn encode(&self, column: &ArrayRef, ranks: &mut Keys) -> Result<(), BadValue> {
        let cells = Cells::new(column);
        ranks.clear();
        for row in 0..column.len() {
            let (value, start) = (cells.get(row), ranks.bytes.len());
            self.write(value, &mut ranks.bytes).map_err(|misread| misread.at(row, value))?;
            ranks.end_row(if ranks.bytes.len() == start { KeyState::Null } else { KeyState::Key });
        }
        Ok(())
    }

    fn write(&self, raw: Scalar<'_>, rank: &mut Vec<u8>) -> Result<(), Misread> {
        let spelling = &self.spelling;
        match (self.key_type, raw, raw.present()) {
            (None | Some(KeyType::Bytes), Scalar::Bytes(bytes), _) => {
                write(Class::Bytes, bytes, rank)
            }
            (Some(KeyType::Uuid), ..) => {
                read_uuid(raw)?.iter().for_each(|uuid| write(Class::Bytes, uuid, rank));
            }
            (.., None) => {}
            (Some(KeyType::Bytes), ..) => write(Class::Bytes, raw.to_string().as_bytes(), rank),
            (Some(KeyType::Text | KeyType::Prefix), _, Some(value)) => {
                write_text(&value.to_string(), rank)
            }
            (Some(KeyType::Cidr | KeyType::Ip), _, Some(value)) => {
                let network = Network::read(value)?;
                write(Class::Bytes, &[network.family], rank);
                rank.extend(network.address.to_be_bytes());
            }
            (Some(KeyType::Bool), _, Some(value)) => {
                write_number(&spelling.number(Scalar::Bool(spelling.boolean(value)?))?, rank);
            }
            (None | Some(KeyType::Timestamp), _, Some(value @ Scalar::Text(text)))
                if text.ends_with(['y', 'Y'])
                    && spelling.moment(value).is_ok_and(|it| it.is_infinite()) =>
            {
                rank.push(if text.starts_with('-') { LOWEST } else { HIGHEST });
            }
            (None, _, Some(Scalar::Text(text))) => self.write_untyped(text, rank)?,
            (None, Scalar::Time(nanos), _) => write(Class::TimeOfDay, &ordered(nanos), rank),
            (Some(KeyType::Time), _, Some(value)) => {
                write(Class::TimeOfDay, &ordered(spelling.time(value)?), rank);
            }
            (Some(KeyType::Date | KeyType::Timestamp), _, Some(value))
            | (None, Scalar::Date(_) | Scalar::Timestamp(_), Some(value)) => {
                self.write_moment(spelling.moment(value)?, rank)?;
            }
            (_, _, Some(value)) => write_number(&spelling.number(value)?, rank),
        }
        Ok(())
    }

    fn write_untyped(&self, text: &str, rank: &mut Vec<u8>) -> Result<(), Misread> {
        let value = Scalar::Text(text);
        let moment = self.spelling.moment(value);
        match (self.spelling.number(value), moment) {
            (_, Ok(moment)) if self.spelling.has_date_format() => {
                self.write_moment(moment, rank)?
            }
            (Ok(number), _) => write_number(&number, rank),
            (_, Ok(moment)) => self.write_moment(moment, rank)?,
            (Err(Misread::Unfit(reason)), _) | (_, Err(Misread::Unfit(reason))) => {
                return Err(Misread::Unfit(match Network::read(value) {
                    Ok(_) => "is an address; order the column as COLUMN:ip".into(),
                    Err(_) => format!("{reason}, or order the column as COLUMN:text"),
                }));
            }
            // Without a colon, `9am` may as well be a word among words.
            _ => match parse_time_of_day(text).filter(|_| text.contains(':')) {
                Some(nanos) => write(Class::TimeOfDay, &ordered(nanos), rank),
                None => write_text(text, rank),
            },
        }
        Ok(())
    }

    fn write_moment(&self, moment: Moment, rank: &mut Vec<u8>) -> Result<(), Misread> {
        let zoned = moment.is_zoned() || self.spelling.timezone().is_some();
        let moment = self.spelling.timestamp(Scalar::Timestamp(moment), zoned)?;
        write(
            if zoned { Class::ZonedTime } else { Class::NaiveTime },
            &ordered(moment.seconds),
            rank,
        );
        rank.extend(moment.nanos.to_be_bytes());
        Ok(())
    }
}

fn write(class: Class, bytes: &[u8], rank: &mut Vec<u8>) {
    rank.push(class as u8);
    rank.extend_from_slice(bytes);
}

fn ordered(value: i64) -> [u8; 8] {
    (value ^ i64::MIN).to_be_bytes()
}

fn write_text(text: &str, rank: &mut Vec<u8>) {
    rank.push(Class::Text as u8);
    write_clean(text, false, false, rank);
}

/// The signed, biased magnitude, then the digits. A negative number's digits are inverted, and end
/// in a high byte so that -1 follows -1.5.
fn write_number(number: &Number, rank: &mut Vec<u8>) {
    let size = if number.digits().is_empty() { 0 } else { number.magnitude() + 0x4000 };
    let head = 0x8000 + if number.is_negative() { -size } else { size };
    write(Class::Number, &(head as u16).to_be_bytes(), rank);
    if number.is_negative() {
        rank.extend(number.digits().iter().map(|digit| !digit).chain([u8::MAX]));
    } else {
        rank.extend_from_slice(number.digits());
    }
}
