//! The manifest's bytes: an rkyv archive of plain integers and lists, behind a fixed header.

use std::sync::Arc;

use arrow_ipc::convert::{IpcSchemaEncoder, try_fb_to_schema};
use arrow_ipc::writer::DictionaryTracker;
use arrow_schema::Schema;
use fileset_keys::{KeyPart, KeyType};
use rkyv::rancor::{self, ResultExt};
use rkyv::{Archive, Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::checksum::{Damage, bytes_at};
use crate::codec::Coding;
use crate::format1;
use crate::manifest::{
    Column, Definition, FORMAT_VERSION, Layer, Manifest, Matching, OnDuplicate, OpenError,
};

const MAGIC: &[u8; 8] = b"FILESET\0";
const HEADER_BYTES: usize = 20;

#[derive(Archive, Serialize, Deserialize)]
struct Root<Coding, Layer> {
    generation: u64,
    loaded_unix_millis: u64,
    keys: u64,
    rows: u64,
    schema: Vec<u8>,
    codings: Vec<Coding>,
    key: Vec<Reference>,
    matching: u8,
    bounds: Vec<Reference>,
    on_duplicate: u8,
    rank: Vec<Reference>,
    layers: Vec<Layer>,
    properties: Vec<Property>,
}

#[derive(Archive, Serialize, Deserialize)]
struct Reference {
    column: u32,
    key_type: u8,
    rules: u8,
}

#[derive(Archive, Serialize, Deserialize)]
struct Property {
    name: Vec<u8>,
    value: Vec<u8>,
}

impl Reference {
    fn new(column: usize, key_type: Option<KeyType>) -> Self {
        Self { column: column as u32, key_type: key_type.map_or(0, KeyType::code), rules: 0 }
    }

    fn of(Column { index, part }: &Column) -> Self {
        let rules = u8::from(part.exact) | u8::from(part.nocase) << 1 | u8::from(part.zoned) << 2;
        Self { rules, ..Self::new(*index, Some(part.key_type)) }
    }

    fn key_type(&self) -> Option<KeyType> {
        KeyType::from_code(self.key_type)
    }

    fn column(&self, schema: &Schema) -> Option<Column> {
        let index = self.column as usize;
        let rule = |bit: u8| self.rules >> bit & 1 == 1;
        let part = KeyPart {
            name: schema.fields().get(index)?.name().clone(),
            key_type: self.key_type()?,
            exact: rule(0),
            nocase: rule(1),
            zoned: rule(2),
        };
        Some(Column { index, part })
    }
}

impl Root<Coding, Layer> {
    fn of(manifest: &Manifest) -> Self {
        let definition = &manifest.definition;
        let (matching, bounds) = match &definition.matching {
            Matching::Key => (0, vec![]),
            Matching::Range { from, to, inclusive } => {
                (1 + u8::from(*inclusive), vec![Reference::of(from), Reference::new(*to, None)])
            }
            Matching::AsOf(column) => (3, vec![Reference::of(column)]),
        };
        let (on_duplicate, rank) = match definition.on_duplicate {
            OnDuplicate::Error => (0, vec![]),
            OnDuplicate::First => (1, vec![]),
            OnDuplicate::Last => (2, vec![]),
            OnDuplicate::All => (3, vec![]),
            OnDuplicate::Best { greatest, column, key_type } => {
                (4 + u8::from(greatest), vec![Reference::new(column, key_type)])
            }
        };
        let schema = IpcSchemaEncoder::new()
            .with_dictionary_tracker(&mut DictionaryTracker::new(false))
            .schema_to_fb(&definition.schema)
            .finished_data()
            .to_vec();
        let property = |(name, value): (&String, &String)| Property {
            name: name.clone().into_bytes(),
            value: value.clone().into_bytes(),
        };
        Self {
            generation: manifest.generation,
            loaded_unix_millis: manifest.loaded_unix_millis,
            keys: manifest.keys,
            rows: manifest.rows,
            schema,
            codings: definition.codings.clone(),
            key: definition.key.iter().map(Reference::of).collect(),
            matching,
            bounds,
            on_duplicate,
            rank,
            layers: manifest.layers.clone(),
            properties: manifest.properties.iter().map(property).collect(),
        }
    }
}

impl<OwnCoding, OwnLayer> Root<OwnCoding, OwnLayer> {
    /// All but where the rows are, in which the formats differ.
    fn to_manifest(&self, codings: Vec<Coding>) -> Option<Manifest> {
        let schema =
            Arc::new(try_fb_to_schema(arrow_ipc::root_as_schema(&self.schema).ok()?).ok()?);
        let matching = match (self.matching, &self.bounds[..]) {
            (0, []) => Matching::Key,
            (code @ (1 | 2), [from, to]) => Matching::Range {
                from: from.column(&schema)?,
                to: to.column as usize,
                inclusive: code == 2,
            },
            (3, [column]) => Matching::AsOf(column.column(&schema)?),
            _ => return None,
        };
        let on_duplicate = match (self.on_duplicate, &self.rank[..]) {
            (0, []) => OnDuplicate::Error,
            (1, []) => OnDuplicate::First,
            (2, []) => OnDuplicate::Last,
            (3, []) => OnDuplicate::All,
            (code @ (4 | 5), [rank]) => OnDuplicate::Best {
                greatest: code == 5,
                column: rank.column as usize,
                key_type: rank.key_type(),
            },
            _ => return None,
        };
        let key = self.key.iter().map(|part| part.column(&schema)).collect::<Option<_>>()?;
        let definition = Definition { schema, codings, key, matching, on_duplicate };
        let columns = definition.schema.fields().len();
        let sound = definition.codings.len() == columns
            && definition.codings.iter().all(Coding::is_sound)
            && definition.matching_columns().iter().all(|&column| column < columns);
        let text = |bytes: &[u8]| Some(str::from_utf8(bytes).ok()?.to_owned());
        let property = |Property { name, value }: &Property| Some((text(name)?, text(value)?));
        sound.then_some(Manifest {
            generation: self.generation,
            loaded_unix_millis: self.loaded_unix_millis,
            keys: self.keys,
            rows: self.rows,
            definition,
            layers: Vec::new(),
            format1: None,
            properties: self.properties.iter().map(property).collect::<Option<_>>()?,
        })
    }
}

impl Manifest {
    /// The manifest as a file's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        // Only an archive past 2 GiB could fail, and the limits on columns keep it far smaller.
        let archive = rkyv::to_bytes::<rancor::Panic>(&Root::of(self)).always_ok();
        let checksum = xxh3_64_with_seed(&archive, FORMAT_VERSION.into());
        [MAGIC, &FORMAT_VERSION.to_le_bytes()[..], &checksum.to_le_bytes(), &archive].concat()
    }

    /// Checks and reads a manifest.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, OpenError> {
        let damage = Damage::of("the manifest");
        let (header, archive) = bytes.split_first_chunk::<HEADER_BYTES>().ok_or(damage)?;
        let version = u64::from(u32::from_le_bytes(bytes_at(header, 8)));
        let checksum = u64::from_le_bytes(bytes_at(header, 12));
        if !header.starts_with(MAGIC) || checksum != xxh3_64_with_seed(archive, version) {
            return Err(damage.into());
        }
        let manifest = match version {
            1 => read_format1(archive),
            2 => read(archive),
            _ => return Err(OpenError::Version(version)),
        };
        Ok(manifest.ok_or(damage)?)
    }
}

fn read(archive: &[u8]) -> Option<Manifest> {
    let mut root = rkyv::from_bytes::<Root<Coding, Layer>, rancor::Failure>(archive).ok()?;
    let codings = std::mem::take(&mut root.codings);
    let manifest = root.to_manifest(codings)?;
    let is_sound = |layer: &Layer| {
        let (partitions, fences) = (&layer.partitions, &layer.fences);
        partitions.len().is_power_of_two()
            && partitions.len() <= 1 << Layer::MAX_PARTITION_BITS
            && partitions.iter().all(|info| info.is_plausible())
            && (fences.is_empty() || fences.len() + 1 == partitions.len() && fences.is_sorted())
            && layer.profile.is_sound(manifest.definition.codings.len())
    };
    root.layers.iter().all(is_sound).then_some(Manifest { layers: root.layers, ..manifest })
}

fn read_format1(archive: &[u8]) -> Option<Manifest> {
    let root = rkyv::from_bytes::<Root<_, _>, rancor::Failure>(archive).ok()?;
    let manifest = root.to_manifest(root.codings.iter().map(format1::Coding::kept).collect())?;
    Some(Manifest { format1: Some(format1::Contents::new(root.codings, root.layers)?), ..manifest })
}
