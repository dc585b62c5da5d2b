//! The values that a column may hold a key as. A key that it cannot hold has none.

use arrow_schema::TimeUnit;
use fileset_keys::{Cleaned, KeyPart};
use fileset_values::{Moment, Scalar, Spelling, display_uuid, parse_plain_integer, read_uuid};

use super::candidates::{MAX_TURKISH_LETTERS, Param};
use super::column::Kind;
use super::driver::{Folding, Part};
use super::padding::Paddings;
use super::rows::zone;

/// Bounds the spellings of one caseless key, for each letter that folds to others.
const MAX_FOLDED_LETTERS: usize = 3;

/// One column of the key, as the fileset and the table have it.
pub(super) struct StoredForms {
    /// Its place in the key.
    pub(super) position: usize,
    pub(super) rules: KeyPart,
    pub(super) paddings: Paddings,
    pub(super) spelling: Spelling,
}

impl StoredForms {
    /// Appends the values for a key, which the input may have spelled as `given`.
    pub(super) fn add(
        &self,
        part: &Part,
        cleaned: &Cleaned,
        given: Option<&str>,
        values: &mut Vec<Param>,
    ) {
        let (value, spelling) = (scalar(cleaned, self.rules.zoned), &self.spelling);
        let (kind, loose) = (part.column.kind, part.column.loose);
        if !kind.is_text() {
            values.extend(convert(value, kind, spelling));
        }
        if let Cleaned::Date(_) | Cleaned::Timestamp { .. } = cleaned
            && kind.is_integer()
            && let Ok((days, false)) = spelling.date(value)
        {
            let digits = Scalar::Date(days).to_string().replace('-', "");
            values.extend(convert(Scalar::Text(&digits), kind, spelling));
        }
        if loose {
            add_other_types(cleaned, value, spelling, values);
        }
        if !(kind.is_text() || kind == Kind::Bytes || loose) {
            return;
        }
        let mut texts = texts(cleaned, value, spelling);
        if part.nocase {
            texts = texts.into_iter().flat_map(|text| unfolded(text, part.folding)).collect();
        }
        self.paddings.add_forms(&mut texts);
        texts.extend(given.map(str::to_owned));
        if kind == Kind::Bytes {
            values.extend(texts.iter().map(|text| Param::Bytes(text.clone().into_bytes())));
        }
        if kind != Kind::Bytes || loose {
            values.extend(texts.into_iter().map(Param::Text));
        }
    }
}

/// Where each row has its own type, the values of any type that read as this key.
fn add_other_types(
    cleaned: &Cleaned,
    value: Scalar<'_>,
    spelling: &Spelling,
    values: &mut Vec<Param>,
) {
    let kinds: &[Kind] = match cleaned {
        Cleaned::Text(text) => return values.extend(written_as(text)),
        Cleaned::Bytes(bytes) => {
            values.extend(str::from_utf8(bytes).into_iter().flat_map(written_as));
            &[Kind::Bytes]
        }
        Cleaned::Int(whole) if i64::try_from(*whole).is_ok() => &[Kind::Int64],
        Cleaned::Int(_) | Cleaned::Decimal(_) => &[Kind::Int64, Kind::Float64, Kind::Numeric],
        Cleaned::Date(_) | Cleaned::Timestamp { .. } => &[Kind::Timestamp { zoned: true }],
        Cleaned::Bool(_) => &[Kind::Bool, Kind::Int64],
        Cleaned::Uuid(_) => &[Kind::Uuid],
    };
    values.extend(kinds.iter().filter_map(|&kind| convert(value, kind, spelling)));
}

/// The values of other types that a column of mixed types writes as `text`.
fn written_as(text: &str) -> Vec<Param> {
    let is_written = |value: &dyn ToString| value.to_string().eq_ignore_ascii_case(text);
    if let Some(whole) = parse_plain_integer(text.as_bytes()) {
        return Vec::from_iter(is_written(&whole).then_some(Param::Int(whole.into())));
    }
    let (spelling, spelled) = (Spelling::default(), Scalar::Text(text));
    let mut values = Vec::from_iter(text.parse().ok().map(Param::Bool));
    if let Ok(float) = text.parse::<f64>() {
        values.extend(is_written(&Scalar::Float64(float)).then_some(Param::Float(float)));
        values.extend(text.parse().ok().filter(|whole| is_written(whole)).map(Param::Int));
        values.push(Param::Decimal(text.to_owned()));
    } else if text.ends_with(['Z', 'z'])
        && let Ok(moment) = spelling.moment(Scalar::Text(&text.to_uppercase()))
        && is_written(&moment)
    {
        values.extend(moment.to_ticks(TimeUnit::Microsecond).map(Param::Timestamp));
    } else if let Ok(Some(uuid)) = read_uuid(spelled)
        && is_written(&display_uuid(uuid))
    {
        values.push(Param::Uuid(uuid));
    }
    values
}

fn scalar(cleaned: &Cleaned, zoned: bool) -> Scalar<'_> {
    match cleaned {
        Cleaned::Text(text) | Cleaned::Decimal(text) => Scalar::Text(text),
        Cleaned::Int(value) => Scalar::Int(*value),
        Cleaned::Date(days) => Scalar::Date(*days),
        &Cleaned::Timestamp { seconds, nanos } => {
            Scalar::Timestamp(Moment { seconds, nanos, zone: zone(zoned) })
        }
        Cleaned::Bool(value) => Scalar::Bool(*value),
        Cleaned::Uuid(bytes) => Scalar::Bytes(bytes),
        Cleaned::Bytes(bytes) => Scalar::Bytes(bytes),
    }
}

/// `value` as exactly that value of `kind`, never rounded to a length or scale.
pub(super) fn convert(value: Scalar<'_>, kind: Kind, spelling: &Spelling) -> Option<Param> {
    let integer = |low: i128, high: i128| {
        let whole = spelling.integer(value.present()?).ok()??;
        (low..=high).contains(&whole).then_some(Param::Int(whole))
    };
    let number = || spelling.number(value.present()?).ok().filter(|number| number.is_finite());
    match kind {
        Kind::Bool => spelling.boolean(value).ok().map(Param::Bool),
        Kind::Int16 => integer(i16::MIN.into(), i16::MAX.into()),
        Kind::Int32 => integer(i32::MIN.into(), i32::MAX.into()),
        Kind::Int64 => integer(i64::MIN.into(), i64::MAX.into()),
        Kind::UInt64 => integer(0, u64::MAX.into()),
        Kind::Float32 | Kind::Float64 => {
            let digits = number()?.to_string();
            let float: f64 = match kind {
                Kind::Float32 => digits.parse::<f32>().ok()?.into(),
                _ => digits.parse().ok()?,
            };
            float.is_finite().then_some(Param::Float(float))
        }
        Kind::Decimal { precision, scale } => {
            let number = number().filter(|number| number.places() <= scale.into())?;
            let unscaled = number.scaled(scale.into())?.to_i128()?.unsigned_abs();
            (unscaled < 10_u128.pow(precision.into())).then(|| Param::Decimal(number.to_string()))
        }
        Kind::Numeric => Some(Param::Decimal(number()?.to_string())),
        Kind::Date => match spelling.date(value).ok()? {
            (days, false) if i32::try_from(days).is_ok() => Some(Param::Date(days)),
            _ => None,
        },
        Kind::Timestamp { zoned } => {
            // With no --timezone, a date is matched with its midnight in UTC.
            let moment =
                spelling.timestamp(value, zoned).or_else(|_| spelling.moment(value)).ok()?;
            moment.to_ticks(TimeUnit::Microsecond).map(Param::Timestamp)
        }
        Kind::Uuid => read_uuid(value).ok()?.map(Param::Uuid),
        Kind::Text | Kind::PaddedText => Some(Param::Text(value.to_string())),
        Kind::Bytes => Some(Param::Bytes(match value {
            Scalar::Bytes(bytes) => bytes.to_vec(),
            other => other.to_string().into_bytes(),
        })),
    }
}

/// The usual ways of storing a value as text.
fn texts(cleaned: &Cleaned, value: Scalar<'_>, spelling: &Spelling) -> Vec<String> {
    let plain = cleaned.to_string();
    match cleaned {
        Cleaned::Text(_) | Cleaned::Int(_) | Cleaned::Decimal(_) => vec![plain],
        Cleaned::Bytes(bytes) => String::from_utf8(bytes.clone()).into_iter().collect(),
        Cleaned::Date(_) => {
            let others = [format!("{plain} 00:00:00"), format!("{plain}T00:00:00")];
            [plain.replace('-', ""), plain].into_iter().chain(others).collect()
        }
        Cleaned::Uuid(_) => [plain.replace('-', ""), plain]
            .into_iter()
            .flat_map(|form| [form.to_uppercase(), form])
            .collect(),
        Cleaned::Bool(true) => ["true", "TRUE", "True", "t", "Y", "1"].map(String::from).into(),
        Cleaned::Bool(false) => ["false", "FALSE", "False", "f", "N", "0"].map(String::from).into(),
        Cleaned::Timestamp { .. } => {
            let mut forms = Vec::new();
            if let Ok(naive) = spelling.timestamp(value, false) {
                forms.push(naive.to_string());
            }
            if let Ok(zoned) = spelling.timestamp(value, true) {
                let utc = Moment { zone: zone(false), ..zoned };
                forms.extend([format!("{utc}Z"), format!("{utc}+00:00")]);
            }
            forms.into_iter().flat_map(|form| [form.replace('T', " "), form]).collect()
        }
    }
}

/// Case folding merges letters that a server's lower case leaves apart, such as ß and ss.
fn unfolded(folded: String, folding: Folding) -> Vec<String> {
    let mut forms = vec![folded];
    let mut vary = |from: &str, to: &str, most: usize| {
        for form in forms.clone() {
            let mut varied = vec![form.clone()];
            // From the right, so that the earlier positions hold.
            for (at, _) in form.rmatch_indices(from).take(most) {
                let other = |it: &String| format!("{}{to}{}", &it[..at], &it[at + from.len()..]);
                varied.extend(varied.iter().map(other).collect::<Vec<_>>());
            }
            forms.extend(varied.into_iter().skip(1));
        }
    };
    for (from, to) in [("ss", "ß"), ("i\u{307}", "İ"), ("μ", "µ")] {
        vary(from, to, MAX_FOLDED_LETTERS);
    }
    if folding == Folding::Turkish {
        vary("i", "ı", MAX_TURKISH_LETTERS);
    }
    if forms[0].contains('σ') {
        forms.push(forms[0].to_uppercase().to_lowercase());
    }
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(text: &str, kind: Kind) -> Option<Param> {
        convert(Scalar::Text(text), kind, &Spelling::default())
    }

    #[test]
    fn a_key_that_a_column_cannot_hold_is_not_rounded_into_one() {
        let price = Kind::Decimal { precision: 5, scale: 2 };
        assert_eq!(converted("9.50", price), Some(Param::Decimal("9.5".into())));
        assert_eq!(converted("-32768", Kind::Int16), Some(Param::Int(-32768)));
        for (text, kind) in [
            ("9.505", price),
            ("1000", price),
            ("32768", Kind::Int16),
            ("9.5", Kind::Int64),
            ("-1", Kind::UInt64),
            ("abc", Kind::Uuid),
            ("1e300", Kind::Float32),
            ("2024-01-01 10:00", Kind::Date),
            ("2024-01-01 10:00:00.000000001", Kind::Timestamp { zoned: false }),
        ] {
            assert_eq!(converted(text, kind), None, "{text}");
        }
    }

    #[test]
    fn folded_keys_are_also_asked_for_as_lower_leaves_them() {
        assert_eq!(unfolded("ssass".into(), Folding::Full), ["ssass", "ssaß", "ßass", "ßaß"]);
        assert_eq!(unfolded("οδοσ".into(), Folding::Full), ["οδοσ", "οδος"]);
        assert_eq!(unfolded("iri".into(), Folding::Turkish), ["iri", "irı", "ıri", "ırı"]);
    }
}
