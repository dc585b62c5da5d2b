//! The arguments of a call, or its results. `Parcel.java` is the other end.

use std::collections::VecDeque;

use arrow_buffer::{Buffer, ScalarBuffer};
use fileset::{Error, Result};

/// A Java array.
pub(crate) enum Item {
    Null,
    Bytes(Buffer),
    Flags(Vec<bool>),
    Ints(ScalarBuffer<i32>),
    Longs(ScalarBuffer<i64>),
}

/// Values are taken in the order in which they were put. The two ends are built together, so to
/// take another kind than was put is a fault of ours, and panics.
#[derive(Default)]
pub(crate) struct Parcel {
    pub(crate) numbers: VecDeque<i64>,
    pub(crate) items: VecDeque<Item>,
}

impl Parcel {
    pub(crate) fn put_number(&mut self, number: i64) {
        self.numbers.push_back(number);
    }

    pub(crate) fn put_count(&mut self, count: usize) {
        self.put_number(count as i64);
    }

    pub(crate) fn put(&mut self, item: Item) {
        self.items.push_back(item);
    }

    pub(crate) fn put_text(&mut self, text: &str) {
        self.put(Item::Bytes(text.as_bytes().into()));
    }

    pub(crate) fn put_list<T>(&mut self, list: &[T], mut put: impl FnMut(&mut Self, &T)) {
        self.put_count(list.len());
        list.iter().for_each(|each| put(self, each));
    }

    pub(crate) fn number(&mut self) -> i64 {
        self.numbers.pop_front().expect("a number")
    }

    pub(crate) fn count(&mut self) -> usize {
        self.number().try_into().expect("a count")
    }

    fn item(&mut self) -> Item {
        self.items.pop_front().expect("an array")
    }

    pub(crate) fn bytes(&mut self) -> Buffer {
        let Item::Bytes(bytes) = self.item() else { panic!("expected bytes") };
        bytes
    }

    pub(crate) fn flags(&mut self) -> Option<Vec<bool>> {
        if let Item::Flags(flags) = self.item() { Some(flags) } else { None }
    }

    pub(crate) fn ints(&mut self) -> ScalarBuffer<i32> {
        let Item::Ints(ints) = self.item() else { panic!("expected ints") };
        ints
    }

    pub(crate) fn longs(&mut self) -> ScalarBuffer<i64> {
        let Item::Longs(longs) = self.item() else { panic!("expected longs") };
        longs
    }

    pub(crate) fn optional_text(&mut self) -> Option<String> {
        let Item::Bytes(bytes) = self.item() else { return None };
        Some(String::from_utf8(bytes.to_vec()).expect("UTF-8"))
    }

    pub(crate) fn text(&mut self) -> String {
        self.optional_text().expect("text")
    }

    /// Text that the user gave, under this name.
    pub(crate) fn argument(&mut self, name: &str) -> Result<String> {
        self.optional_text().ok_or_else(|| Error::usage(format!("{name} is null")))
    }

    pub(crate) fn list<T>(&mut self, mut take: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.count()).map(|_| take(self)).collect()
    }
}
