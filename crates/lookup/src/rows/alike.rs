//! The definition of a table that is read under the rules of a fileset.

use arrow_array::new_empty_array;
use arrow_schema::{DataType, Schema};
use fileset_common::Result;
use fileset_format::{Coding, Definition, Matching, OnDuplicate};
use fileset_values::{Converter, Kind, NameIndex, Spelling, is_uuid, value_type};

use super::define::Defined;

impl Defined {
    /// For a `source` that has some of the columns of `model`, and all that its matching reads. A
    /// column takes the model's name, and its type where the values could have it.
    pub fn like(model: &Definition, source: &Schema, spelling: &Spelling) -> Result<Self> {
        let (own_names, given_names) = (NameIndex::of(&model.schema), NameIndex::of(source));
        let (mut fields, mut converters) = (Vec::new(), Vec::new());
        for given in source.fields() {
            let own = model.schema.field(own_names.find(given.name())?);
            let plain = value_type(own.data_type());
            // Text could mean a binary value's bytes, or their hexadecimal.
            let is_doubtful = (Kind::of(plain), Kind::of(given.data_type()))
                == (Kind::Bytes, Kind::Text)
                && !is_uuid(own);
            let fits = *plain != DataType::Null
                && !is_doubtful
                && Converter::to_type(plain, spelling).accepts(given.data_type());
            let field = match fits {
                true => own.clone().with_data_type(plain.clone()),
                false => given.as_ref().clone().with_name(own.name()),
            };
            converters.push(Converter::to_type(field.data_type(), spelling));
            fields.push(field.with_nullable(true));
        }
        let mut definition = Definition { schema: Schema::new(fields).into(), ..model.clone() };
        let mut places: Vec<_> = definition.key.iter_mut().map(|it| &mut it.index).collect();
        match &mut definition.matching {
            Matching::Key => {}
            Matching::Range { from, to, .. } => places.extend([&mut from.index, to]),
            Matching::AsOf(column) => places.push(&mut column.index),
        }
        if let OnDuplicate::Best { column, .. } = &mut definition.on_duplicate {
            places.push(column);
        }
        for place in places {
            *place = given_names.find(model.schema.field(*place).name())?;
        }
        let fields = definition.schema.fields().iter();
        let no_rows: Vec<_> = fields.map(|field| new_empty_array(field.data_type())).collect();
        definition.codings = Coding::choose(&no_rows, &definition.key);
        Ok(Self { definition, converters })
    }
}
