//! Networks as spans of addresses.

use arrow_array::{Array, ArrayRef};
use fileset_values::{BadValue, Cells, Misread, Network, Scalar, parse_plain_ipv4};

use crate::point::read_texts;
use crate::{Point, Span, Value};

/// Replaces `spans` with the addresses that each network covers; `None` for null or blank.
/// A bare address is a network of one.
pub fn network_spans(column: &ArrayRef, spans: &mut Vec<Option<Span>>) -> Result<(), BadValue> {
    let span = |value| {
        let network = Network::read(value)?;
        Ok::<_, Misread>(Span { first: network.address, last: network.last_address()? })
    };
    let cells = Cells::new(column);
    spans.clear();
    for row in 0..column.len() {
        let value = cells.get(row);
        spans.push(value.present().map(span).transpose().map_err(|it| it.at(row, value))?);
    }
    Ok(())
}

/// Replaces `points` with each address, and `faults` with the values that are networks instead.
/// A null or unreadable value has no point; its key tells why.
pub fn address_points(
    column: &ArrayRef,
    points: &mut Vec<Option<Point>>,
    faults: &mut Vec<BadValue>,
) {
    let cells = Cells::new(column);
    points.clear();
    faults.clear();
    read_texts(column, points, |text| parse_plain_ipv4(text).map(Point::from), &mut |row| {
        let value = cells.get(row);
        address(value).map_err(|misread| faults.push(misread.at(row, value))).ok()?
    });
}

/// One address; `None` if it is null or unreadable.
pub fn address_point(value: Value<'_>) -> Result<Option<Point>, BadValue> {
    if let Value::Text(text) = value
        && let Some(plain) = parse_plain_ipv4(text.as_bytes())
    {
        return Ok(Some(plain.into()));
    }
    let value = value.into();
    address(value).map_err(|misread| misread.at(0, value))
}

/// An address may carry its network's prefix length, as an interface's does.
fn address(value: Scalar<'_>) -> Result<Option<Point>, Misread> {
    let Some(Ok(network)) = value.present().map(Network::read) else { return Ok(None) };
    match network.last_address() {
        Ok(last) if last > network.address => {
            Err(Misread::unfit("is a network, and a lookup takes one address"))
        }
        _ => Ok(Some(network.address)),
    }
}
