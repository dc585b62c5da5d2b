//! The numbers by which a server stores documents, which rise with each insertion.

use bson::RawDocument;
use hashbrown::HashMap;

/// The field that the server adds on request.
pub(super) const RECORD_ID: &str = "$recordId";

pub(super) fn record_id(document: &RawDocument) -> Option<i64> {
    document.get_i64(RECORD_ID).ok()
}

/// A scan is no snapshot. It could meet a key twice: in a document that was deleted and inserted
/// again, or in one that moved along the index being read. Both are for the next `--since`.
pub(super) struct Visits {
    last: i64,
    /// A bit for each document, where the scan may follow an index.
    seen: Option<HashMap<i64, u64>>,
}

impl Visits {
    pub(super) fn up_to(last: i64, follows_index: bool) -> Self {
        Self { last, seen: follows_index.then(HashMap::new) }
    }

    /// Whether the document was there when the scan began, and has not come before.
    pub(super) fn admit(&mut self, document: &RawDocument) -> bool {
        let Some(record) = record_id(document) else { return true };
        record <= self.last
            && self.seen.as_mut().is_none_or(|seen| {
                let (word, bit) = (seen.entry(record >> 6).or_default(), 1 << (record & 63));
                std::mem::replace(word, *word | bit) & bit == 0
            })
    }
}
