//! Key specifications, matching rules and the bytes that keys compare by.
//!
//! [`KeyEncoder`] gives the bytes for equality, [`PointEncoder`] the points for ranges and as-of
//! lookups, and [`RankEncoder`] the order that chooses among duplicates.

mod cleaned;
mod composite;
mod direction;
mod encoder;
mod keys;
mod network;
mod part;
mod part_encoder;
mod point;
mod rank;
mod spec;
mod text;
mod value;

pub use cleaned::{Cleaned, decode_key};
pub use composite::key_part;
pub use direction::Direction;
pub use encoder::KeyEncoder;
pub use keys::{KeyFault, KeyState, Keys, same_key};
pub use network::{address_point, address_points, network_spans};
pub use point::{Point, PointEncoder, Span, Tolerance, bound_types};
pub use rank::{RankEncoder, rank_class, rank_class_code};
pub use spec::{KEY_TYPE_METADATA, KeyPart, KeySpec, KeyType};
pub use value::Value;
