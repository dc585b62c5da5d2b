//! Addresses as points, and networks as spans of them.

use arrow_array::{Array, ArrayRef};
use fileset_values::{BadValue, Cells, Misread, Network, Scalar, parse_plain_ipv4};

use crate::point::read_texts;
use crate::{Keys, Point, Span, Value};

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
/// A null or unreadable value has no point; its key tells why. Returns whether all were plain IPv4.
pub fn address_points(
    column: &ArrayRef,
    points: &mut Vec<Option<Point>>,
    faults: &mut Vec<BadValue>,
) -> bool {
    let (cells, mut are_plain) = (Cells::new(column), column.null_count() == 0);
    points.clear();
    faults.clear();
    read_texts(column, points, |text| parse_plain_ipv4(text).map(Point::from), &mut |row| {
        let value = cells.get(row);
        are_plain = false;
        address(value).map_err(|misread| faults.push(misread.at(row, value))).ok()?
    });
    are_plain
}

impl Keys {
    /// Becomes the keys of so many IPv4 addresses, where the network is the key's only part.
    pub fn fill_with_ipv4(&mut self, rows: usize) {
        self.clear();
        self.bytes.resize(rows, 4);
        self.set_fixed(1, rows);
    }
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

/// `None` for a value that is null or unreadable.
fn address(value: Scalar<'_>) -> Result<Option<Point>, Misread> {
    match value.present().map(Network::read_address) {
        Some(Err(network @ Misread::Unfit(_))) => Err(network),
        read => Ok(read.and_then(Result::ok).map(|it| it.address)),
    }
}

/// An address's point among `ip` bounds. IPv4 comes first, so that no range of IPv6 holds any of it.
/// The IPv6 addresses below the mapped ones move up, into the room that those leave.
pub(crate) fn ip_point(value: Scalar<'_>) -> Result<Point, Misread> {
    const FIRST_MAPPED: Point = 0xffff << 32;
    let Network { family, address, .. } = Network::read_address(value)?;
    Ok(if family == 6 && address < FIRST_MAPPED { address + (1 << 32) } else { address })
}
