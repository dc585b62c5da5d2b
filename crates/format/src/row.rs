//! A row, and the bytes that it lies among.

use std::sync::Arc;

use arrow_buffer::Buffer;
use fileset_keys::{Point, Span, same_key};

use crate::checksum::{CHECKSUM_BYTES, Damage, bytes_at, is_sealed, seal, u48_at};
use crate::layout::{COLUMNS, FIRST, KEY, LAST, Layout, RANK, Text, UNTIL};
use crate::supply::Supply;
use crate::vector::prefetch;

const LENGTH_BYTES: usize = 4;

/// What a slot is, beside being a row.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Marks(pub(crate) u8);

impl Marks {
    /// It has no values, and hides its key, or its interval, in older layers.
    pub const TOMBSTONE: Self = Self(1);
    /// Its row is stored elsewhere too, and counts there.
    pub const COPY: Self = Self(2);
    /// Its row answers for no point here.
    pub const IDLE: Self = Self(4);
    /// The next slot answers for the same interval.
    pub const FOLLOWED: Self = Self(8);
    pub(crate) const ALL: Self = Self(15);

    /// These, and `other` if it `applies`.
    #[inline]
    pub fn with(self, other: Self, applies: bool) -> Self {
        Self(self.0 | if applies { other.0 } else { 0 })
    }

    /// Whether the slot counts among a fileset's rows.
    #[inline]
    pub fn is_counted(self) -> bool {
        !self.has(Self::TOMBSTONE | Self::COPY)
    }

    /// Whether any of `others` is among these.
    #[inline]
    pub fn has(self, others: Self) -> bool {
        self.0 & others.0 != 0
    }
}

impl std::ops::BitOr for Marks {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Bytes that hold slots of one layout, and their heap.
#[derive(Debug, Clone)]
pub struct Storage {
    pub(crate) bytes: Buffer,
    pub(crate) layout: Arc<Layout>,
    pub(crate) salt: u64,
    supply: Option<Arc<dyn Supply>>,
}

impl Storage {
    /// Takes bytes that were sealed with this salt.
    pub fn new(bytes: Buffer, layout: Arc<Layout>, salt: u64) -> Self {
        Self { bytes, layout, salt, supply: None }
    }

    /// The same, with something to ask for the bytes that it lacks.
    pub fn supplied_by(self, supply: Option<Arc<dyn Supply>>) -> Self {
        Self { supply, ..self }
    }

    /// Whether all that has been read of it would read the same again.
    #[inline(always)]
    pub(crate) fn is_steady(&self) -> bool {
        self.supply.as_ref().is_none_or(|supply| !supply.has_changed())
    }

    /// All its bytes.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The layout of its slots.
    #[inline(always)]
    pub fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    /// The bytes from `at` to the end, if the first `len` of them are sealed.
    #[inline(always)]
    pub(crate) fn sealed(&self, at: usize, len: usize) -> Option<&[u8]> {
        let rest = self.bytes.get(at..)?;
        is_sealed(rest.get(..len)?, self.salt.wrapping_add(at as u64)).then_some(rest)
    }

    /// As [`Self::sealed`], for bytes that must be sound.
    #[inline(always)]
    pub(crate) fn checked(
        &self,
        what: &'static str,
        at: usize,
        len: usize,
    ) -> Result<&[u8], Damage> {
        match self.sealed(at, len) {
            Some(rest) => Ok(rest),
            None => self.recover(what, at, Some(len)),
        }
    }

    /// Has bytes that fail their checksum brought in: from anywhere, and then from their source.
    /// With no `len`, they are a value of the heap.
    #[cold]
    #[inline(never)]
    fn recover(&self, what: &'static str, at: usize, len: Option<usize>) -> Result<&[u8], Damage> {
        for (supply, afresh) in self.supply.iter().flat_map(|it| [(it, false), (it, true)]) {
            let bring =
                |len: usize| match at.checked_add(len).filter(|&end| end <= self.bytes.len()) {
                    Some(end) if !supply.bring(at..end, afresh) => Err(Damage::UNFETCHED),
                    _ => Ok(len),
                };
            let len = match len {
                Some(len) => bring(len)?,
                None => bring(LENGTH_BYTES).and_then(|_| bring(self.heap_value_bytes(at)))?,
            };
            if let Some(rest) = self.sealed(at, len) {
                return Ok(rest);
            }
        }
        Err(self.damage(what, at))
    }

    #[cold]
    pub(crate) fn damage(&self, what: &'static str, at: usize) -> Damage {
        Damage::at(what, self.salt.wrapping_add(at.min(self.bytes.len().saturating_sub(1)) as u64))
    }

    /// The slot at `at`, if its checksum holds.
    #[inline(always)]
    pub fn sound_slot(&self, at: usize) -> Option<Row<'_>> {
        Some(Row { bytes: self.sealed(at, self.layout.slot_bytes)?, storage: self })
    }

    /// Checks and returns the slot at `at`.
    #[inline(always)]
    pub fn slot(&self, at: usize) -> Result<Row<'_>, Damage> {
        Ok(Row { bytes: self.checked("a row", at, self.layout.slot_bytes)?, storage: self })
    }

    /// Asks for `len` bytes from `at`, or for the first several lines of many.
    #[inline(always)]
    pub fn prefetch(&self, at: usize, len: usize) {
        const MOST_BYTES: usize = 4096;
        let last = len.clamp(1, MOST_BYTES) - 1;
        prefetch(&self.bytes, at);
        prefetch(&self.bytes, at.wrapping_add(last));
        (1..=last / 64).for_each(|line| prefetch(&self.bytes, at.wrapping_add(64 * line)));
    }

    /// The length of the heap's value at `at`, unchecked.
    #[inline(always)]
    fn heap_len(&self, at: usize) -> usize {
        u32::from_le_bytes(bytes_at(&self.bytes, at)) as usize
    }

    /// About the room that the heap's value at `at` takes. Nothing is checked.
    pub fn heap_value_bytes(&self, at: usize) -> usize {
        LENGTH_BYTES + self.heap_len(at) + CHECKSUM_BYTES
    }

    #[inline]
    fn heap_value(&self, at: usize) -> Result<&[u8], Damage> {
        let len = self.heap_len(at);
        match self.sealed(at, LENGTH_BYTES + len + CHECKSUM_BYTES) {
            Some(rest) => Ok(&rest[LENGTH_BYTES..][..len]),
            None => self
                .recover("a long value", at, None)
                .map(|it| &it[LENGTH_BYTES..][..self.heap_len(at)]),
        }
    }
}

/// Appends a value of the heap.
pub fn write_heap_value(out: &mut Vec<u8>, value: &[u8], place_seal: u64) {
    let start = out.len();
    out.reserve(LENGTH_BYTES + value.len() + CHECKSUM_BYTES);
    out.extend_from_slice(&(value.len() as u32).to_le_bytes());
    out.extend_from_slice(value);
    out.extend_from_slice(&[0; CHECKSUM_BYTES]);
    seal(&mut out[start..], place_seal);
}

/// A loose row, or a slot whose checksum has been checked.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    /// Runs on past the row where memory allows, so that values can be copied in fixed steps.
    pub(crate) bytes: &'a [u8],
    pub(crate) storage: &'a Storage,
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub(crate) fn layout(&self) -> &'a Layout {
        &self.storage.layout
    }

    #[inline(always)]
    pub(crate) fn text(&self, field: usize) -> Result<&'a [u8], Damage> {
        self.text_at(&self.layout().fields[field].text)
    }

    #[inline(always)]
    pub(crate) fn text_at(&self, text: &Text) -> Result<&'a [u8], Damage> {
        match text.place(self.bytes) {
            (place, false) => self.bytes.get(place).ok_or_else(|| Damage::of("a row")),
            (place, true) => self.storage.heap_value(u48_at(self.bytes, place.start)),
        }
    }

    /// The room that a field's text takes in the row itself.
    #[inline(always)]
    pub(crate) fn inline_len(&self, field: usize) -> usize {
        self.layout().fields[field].text.place(self.bytes).0.len()
    }

    /// Where a field's value lies in the heap, if it does.
    #[inline(always)]
    pub(crate) fn heap_offset(&self, field: usize) -> Option<usize> {
        let (place, in_heap) = self.layout().fields[field].text.place(self.bytes);
        in_heap.then(|| u48_at(self.bytes, place.start))
    }

    /// Where the values of the key and of these columns lie in the heap, for those that do.
    pub fn heap_offsets(self, columns: &[usize]) -> impl Iterator<Item = usize> {
        let fields = columns.iter().map(|column| COLUMNS + column).chain([KEY]);
        fields.filter_map(move |field| self.heap_offset(field))
    }

    /// About the room that these columns' values take. It reads the heap unchecked.
    #[inline]
    pub fn value_bytes(&self, columns: &[usize]) -> usize {
        let size = |column: &usize| {
            let (place, in_heap) = self.layout().fields[COLUMNS + column].text.place(self.bytes);
            let at = u48_at(self.bytes, place.start);
            let heap = || self.storage.heap_len(at);
            8 + if in_heap { heap() } else { place.len() }
        };
        columns.iter().map(size).sum()
    }

    /// Some of its bytes, such as those at [`Layout::key_place`].
    #[inline(always)]
    pub fn bytes_at<const N: usize>(&self, at: usize) -> [u8; N] {
        bytes_at(self.bytes, at)
    }

    /// The key, as it is compared.
    #[inline(always)]
    pub fn key(&self) -> Result<&'a [u8], Damage> {
        self.text(KEY)
    }

    /// Whether the row has this key.
    #[inline(always)]
    pub fn has_key(&self, key: &[u8]) -> Result<bool, Damage> {
        Ok(same_key(self.key()?, key))
    }

    /// What the slot is.
    #[inline(always)]
    pub fn marks(&self) -> Marks {
        Marks(self.layout().fields[KEY].number.read_low(self.bytes) as u8)
    }

    /// Whether it only records a deletion.
    #[inline(always)]
    pub fn is_tombstone(&self) -> bool {
        self.marks().has(Marks::TOMBSTONE)
    }

    /// The value of the `min:` or `max:` column, as bytes that sort. Empty for null.
    #[inline]
    pub fn rank(&self) -> Result<&'a [u8], Damage> {
        self.text(RANK)
    }

    /// For ranges, as-of and networks: its place in the source's order.
    #[inline]
    pub fn order(&self) -> i128 {
        self.layout().fields[RANK].number.read(self.bytes)
    }

    /// The first point for which the slot answers.
    #[inline(always)]
    pub fn from(&self) -> Point {
        self.layout().from(self.bytes)
    }

    /// The last point for which the slot answers.
    #[inline(always)]
    pub fn until(&self) -> Point {
        self.layout().point(UNTIL, self.bytes, Point::MAX)
    }

    /// The points that the row covers.
    #[inline]
    pub fn span(&self) -> Span {
        let (layout, bytes) = (self.layout(), self.bytes);
        let is_same = |field: usize| layout.fields[field].same.is_set(bytes);
        Span {
            first: if is_same(FIRST) {
                self.from()
            } else {
                layout.point(FIRST, bytes, Point::MIN)
            },
            last: if is_same(LAST) { self.until() } else { layout.point(LAST, bytes, Point::MAX) },
        }
    }

    /// Whether the row covers a point.
    #[inline]
    pub fn covers(&self, point: Point) -> bool {
        let span = self.span();
        span.first <= point && point <= span.last
    }

    /// The storage of a slot, and its offset there.
    #[inline(always)]
    pub fn place(&self) -> (&'a Storage, usize) {
        (self.storage, self.storage.bytes.len().wrapping_sub(self.bytes.len()))
    }
}

impl<'a> AsRef<Row<'a>> for Row<'a> {
    #[inline(always)]
    fn as_ref(&self) -> &Self {
        self
    }
}
