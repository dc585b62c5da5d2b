//! One dictionary for a column whose batches each bring their own.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt64Array, make_array, new_empty_array};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, Field};
use arrow_select::{concat::concat, take::take};
use fileset_values::cast_strictly;

use super::text::{Style, renderer};
use crate::block::Block;
use crate::compact::compact_views;
use crate::conventions::nested::with_children;

/// The dictionaries of one column, in the order in which they are nested.
#[derive(Default)]
pub(super) struct Unifier(Vec<Unified>);

impl Unifier {
    /// Replaces each dictionary array in `data` by plain keys into the unified dictionary. A batch
    /// is written the same either way.
    pub(super) fn rekey(&mut self, data: ArrayData) -> Result<ArrayData, ArrowError> {
        self.visit(data, &mut 0, &Unified::rekey)
    }

    /// No rows, with the unified dictionaries.
    pub(super) fn empty(&mut self, data_type: &DataType) -> Result<ArrayData, ArrowError> {
        self.visit(ArrayData::new_empty(data_type), &mut 0, &|unified, data| unified.attach(data))
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.0.iter().map(|unified| unified.memory_bytes).sum()
    }

    fn visit(
        &mut self,
        data: ArrayData,
        next: &mut usize,
        change: &dyn Fn(&mut Unified, ArrayData) -> Result<ArrayData, ArrowError>,
    ) -> Result<ArrayData, ArrowError> {
        if matches!(data.data_type(), DataType::Dictionary(..)) {
            *next += 1;
            self.0.resize_with(self.0.len().max(*next), Unified::default);
            return change(&mut self.0[*next - 1], data);
        }
        if data.child_data().is_empty() {
            return Ok(data);
        }
        let children =
            data.child_data().iter().map(|child| self.visit(child.clone(), next, change));
        let children: Vec<_> = children.collect::<Result<_, _>>()?;
        let mut types = children.iter().map(ArrayData::data_type);
        let data_type = with_children(data.data_type(), |old| types.next().unwrap_or(old).clone());
        data.into_builder().data_type(data_type).child_data(children).build()
    }
}

#[derive(Default)]
struct Unified {
    /// By each value's JSON, which tells the values of any type apart.
    keys: HashMap<Vec<u8>, u64>,
    values: Vec<ArrayRef>,
    memory_bytes: usize,
    /// The last batch's values, and the unified key of each.
    last: Option<(ArrayData, ArrayRef)>,
}

impl Unified {
    fn rekey(&mut self, data: ArrayData) -> Result<ArrayData, ArrowError> {
        let array = make_array(data);
        let (keys, values) = (array.as_any_dictionary().keys(), array.as_any_dictionary().values());
        let renumbering = match &self.last {
            Some((last, renumbering)) if last.ptr_eq(&values.to_data()) => renumbering.clone(),
            _ => self.learn(values, keys.data_type())?,
        };
        Ok(take(&renumbering, keys, None)?.into_data())
    }

    fn learn(&mut self, values: &ArrayRef, key_type: &DataType) -> Result<ArrayRef, ArrowError> {
        let field = Field::new("", values.data_type().clone(), true);
        let (render, mut json) = (renderer(&field, values, Style::Json)?, Block::default());
        let (mut renumbering, mut new) = (Vec::with_capacity(values.len()), Vec::new());
        for index in 0..values.len() {
            json.truncate(0);
            render.value(index, &mut json)?;
            let count = self.keys.len() as u64;
            renumbering.push(self.keys.get(&json[..]).copied().unwrap_or_else(|| {
                self.keys.insert(json.to_vec(), count);
                // As a key, as a value, and in the dictionary that is made of the values.
                self.memory_bytes += 64 + 3 * json.len();
                new.push(index as u64);
                count
            }));
        }
        if !new.is_empty() {
            self.values.push(compact_views(&take(values, &UInt64Array::from(new), None)?)?);
        }
        let renumbering = cast_strictly(&UInt64Array::from(renumbering), key_type)
            .map_err(|_| ArrowError::DictionaryKeyOverflowError)?;
        self.last = Some((values.to_data(), renumbering.clone()));
        Ok(renumbering)
    }

    fn attach(&self, empty: ArrayData) -> Result<ArrayData, ArrowError> {
        let none = new_empty_array(empty.child_data()[0].data_type());
        let parts: Vec<&dyn Array> = self.values.iter().chain([&none]).map(AsRef::as_ref).collect();
        empty.into_builder().child_data(vec![concat(&parts)?.into_data()]).build()
    }
}
