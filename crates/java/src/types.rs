//! The types of `Type.java`, and the Arrow types that they stand for.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};
use fileset_values::is_uuid;

use crate::parcel::Parcel;

/// The most digits that Spark's and Flink's decimals have.
const MOST_DIGITS: u8 = 38;
/// A decimal of more digits takes two longs.
pub(crate) const LONG_DIGITS: u8 = 18;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Type {
    /// Any of those that [`Type::take`] lists.
    Plain(DataType),
    /// No engine has it, so it arrives as text.
    Other,
    List(Box<Self>),
    Map(Box<[Self; 2]>),
    Struct(Vec<(String, Self)>),
}

const UNITS: [TimeUnit; 4] =
    [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];

fn time(unit: TimeUnit) -> DataType {
    if unit < TimeUnit::Microsecond { DataType::Time32(unit) } else { DataType::Time64(unit) }
}

fn instant(unit: TimeUnit) -> DataType {
    DataType::Timestamp(unit, Some("UTC".into()))
}

/// The kinds of `Type.Kind` that have no children, in its order.
fn plain_types(precision: u8, scale: i8) -> [DataType; 16] {
    use DataType::*;
    let unit = UNITS[(scale.unsigned_abs() as usize / 3).min(3)];
    [
        Null,
        Boolean,
        Int8,
        Int16,
        Int32,
        Int64,
        Float32,
        Float64,
        Decimal128(precision, scale),
        Utf8,
        Binary,
        Date32,
        time(unit),
        Timestamp(unit, None),
        instant(unit),
        Duration(unit),
    ]
}

/// The other kinds.
const LIST: i64 = 16;
const MAP: i64 = 17;
const STRUCT: i64 = 18;
const OTHER: i64 = 19;

impl Type {
    pub(crate) const TEXT: Self = Self::Plain(DataType::Utf8);

    /// The nearest type that holds every value of the field.
    pub(crate) fn of(field: &Field) -> Self {
        if is_uuid(field) { Self::TEXT } else { Self::nearest(field.data_type()) }
    }

    fn nearest(stored: &DataType) -> Self {
        use DataType::*;
        Self::Plain(match *stored {
            Null | Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Date32 => {
                stored.clone()
            }
            Time32(_) | Time64(_) | Timestamp(_, None) | Duration(_) => stored.clone(),
            Timestamp(unit, Some(_)) => instant(unit),
            UInt8 => Int16,
            UInt16 => Int32,
            UInt32 => Int64,
            UInt64 => Decimal128(20, 0),
            Float16 => Float32,
            Date64 => Date32,
            Decimal32(precision, scale)
            | Decimal64(precision, scale)
            | Decimal128(precision, scale)
            | Decimal256(precision, scale) => {
                let fits = precision <= MOST_DIGITS && (0..=precision as i8).contains(&scale);
                if fits { Decimal128(precision, scale) } else { Utf8 }
            }
            Utf8 | LargeUtf8 | Utf8View => Utf8,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
            Dictionary(_, ref values) => return Self::nearest(values),
            RunEndEncoded(_, ref values) => return Self::of(values),
            List(ref item)
            | LargeList(ref item)
            | FixedSizeList(ref item, _)
            | ListView(ref item)
            | LargeListView(ref item) => return Self::List(Self::of(item).into()),
            Map(ref entry, _) if let Struct(pair) = entry.data_type() => {
                return Self::Map([Self::of(&pair[0]), Self::of(&pair[1])].into());
            }
            Struct(ref fields) => {
                let named = fields.iter().map(|field| (field.name().clone(), Self::of(field)));
                return Self::Struct(named.collect());
            }
            _ => return Self::Other,
        })
    }

    pub(crate) fn to_arrow(&self) -> DataType {
        let field = |name: &str, of: &Self| Field::new(name, of.to_arrow(), true);
        match self {
            Self::Plain(data_type) => data_type.clone(),
            Self::Other => DataType::Utf8,
            Self::List(item) => DataType::List(field("item", item).into()),
            Self::Map(pair) => {
                let pair =
                    vec![field("key", &pair[0]).with_nullable(false), field("value", &pair[1])];
                DataType::Map(Field::new_struct("entries", pair, false).into(), false)
            }
            Self::Struct(fields) => {
                DataType::Struct(fields.iter().map(|(name, of)| field(name, of)).collect())
            }
        }
    }

    /// A type crosses as its kind, its precision, its scale and its named children.
    pub(crate) fn take(parcel: &mut Parcel) -> Self {
        let [kind, precision, scale] = [(); 3].map(|()| parcel.number());
        let mut children = parcel.list(|parcel| (parcel.text(), Self::take(parcel))).into_iter();
        let mut child = || children.next().expect("a child").1;
        match kind {
            LIST => Self::List(child().into()),
            MAP => Self::Map([child(), child()].into()),
            STRUCT => Self::Struct(children.collect()),
            OTHER => Self::Other,
            _ => Self::Plain(plain_types(precision as u8, scale as i8)[kind as usize].clone()),
        }
    }

    fn put(&self, parcel: &mut Parcel) {
        use DataType::*;
        let (precision, scale) = match self {
            Self::Plain(Decimal128(precision, scale)) => (*precision, *scale),
            Self::Plain(Time32(unit) | Time64(unit) | Timestamp(unit, _) | Duration(unit)) => {
                (0, 3 * *unit as i8)
            }
            _ => (0, 0),
        };
        let (kind, children) = match self {
            Self::Plain(own) => {
                let kind = plain_types(precision, scale).iter().position(|it| it == own);
                (kind.expect("a plain type") as i64, vec![])
            }
            Self::List(item) => (LIST, vec![("element", &**item)]),
            Self::Map(pair) => (MAP, vec![("key", &pair[0]), ("value", &pair[1])]),
            Self::Struct(fields) => (STRUCT, fields.iter().map(|it| (&*it.0, &it.1)).collect()),
            Self::Other => (OTHER, vec![]),
        };
        parcel.numbers.extend([kind, precision.into(), scale.into()]);
        parcel.put_list(&children, |parcel, (name, child)| {
            parcel.put_text(name);
            child.put(parcel);
        });
    }
}

/// Columns cross as the type of a struct.
pub(crate) fn put_fields(parcel: &mut Parcel, fields: &Fields) {
    Type::nearest(&DataType::Struct(fields.clone())).put(parcel);
}

pub(crate) fn take_schema(parcel: &mut Parcel) -> SchemaRef {
    let DataType::Struct(fields) = Type::take(parcel).to_arrow() else { panic!("expected fields") };
    Arc::new(Schema::new(fields))
}
