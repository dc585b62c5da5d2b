//! From a name to a column: one of `--let`, one of the table's, or a field inside one.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch};
use arrow_schema::{DataType, Field, FieldRef};
use arrow_select::zip::zip;
use fileset_common::{Error, Result};
use fileset_expressions::{Computed, Context, Expression};
use fileset_tables::{FieldPath, outer_column};
use fileset_values::NameIndex;

use super::lets::{Lets, in_let, is_same};

enum Step {
    /// Ways from columns to a field. The first that is not null in a row counts.
    Field(Vec<(usize, FieldPath)>),
    Let(Expression),
}

/// Columns that are computed from a batch's, and numbered after them.
#[derive(Default)]
pub(crate) struct Derived {
    steps: Vec<Step>,
    pub(crate) fields: Vec<FieldRef>,
}

impl Derived {
    /// The batch's own columns, and then these.
    pub(crate) fn compute(&self, batch: &RecordBatch) -> Result<Vec<Computed>> {
        let mut columns: Vec<_> = batch.columns().iter().cloned().map(Computed::from).collect();
        for step in &self.steps {
            columns.push(match step {
                Step::Field(ways) => first_present(ways, &columns)?.into(),
                Step::Let(expression) => expression.compute(&columns, batch.num_rows())?,
            });
        }
        Ok(columns)
    }
}

fn first_present(ways: &[(usize, FieldPath)], columns: &[Computed]) -> Result<ArrayRef> {
    let extract = |(outer, path): &(usize, FieldPath)| path.extract(&columns[*outer].values);
    ways[1..].iter().try_fold(extract(&ways[0])?, |found, way| match found.logical_nulls() {
        Some(nulls) => {
            Ok(zip(&BooleanArray::new(nulls.into_inner(), None), &found, &extract(way)?)?)
        }
        None => Ok(found),
    })
}

/// Finds columns, and collects in `derived` what it takes to compute them.
pub(crate) struct Scope<'a> {
    /// All the table's columns, and those that a batch holds, which have these fields.
    all: &'a NameIndex,
    decoded: &'a NameIndex,
    fields: &'a [FieldRef],
    lets: &'a Lets,
    context: &'a Context,
    /// The column of each let that has been needed.
    bound: HashMap<usize, usize>,
    pub(crate) derived: Derived,
    /// Whether a column's own name gives it just as it is, to be stored.
    pub(super) keeps_columns: bool,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(
        (all, decoded, fields): (&'a NameIndex, &'a NameIndex, &'a [FieldRef]),
        lets: &'a Lets,
        context: &'a Context,
    ) -> Self {
        Self {
            all,
            decoded,
            fields,
            lets,
            context,
            bound: HashMap::new(),
            derived: Derived::default(),
            keeps_columns: false,
        }
    }

    pub(crate) fn field(&self, column: usize) -> &FieldRef {
        self.fields.get(column).unwrap_or_else(|| &self.derived.fields[column - self.fields.len()])
    }

    pub(crate) fn find(&mut self, name: &str) -> Result<usize> {
        self.find_before(self.lets.items.len(), name)
    }

    /// A let sees only those before it.
    fn find_before(&mut self, end: usize, name: &str) -> Result<usize> {
        if let Some(at) = self.lets.items[..end].iter().rposition(|(own, _)| is_same(own, name)) {
            return self.bind(at);
        }
        let (outer, rest) = outer_column(self.all, name)?;
        let outer = self.decoded.find(&self.all.names()[outer])?;
        let ways = match (rest, FieldPath::in_records(self.fields, outer, name)) {
            (None, ways) if self.keeps_columns || ways.is_empty() => return Ok(outer),
            (Some(rest), ways) if ways.is_empty() => {
                vec![(outer, FieldPath::new(&self.fields[outer], rest)?)]
            }
            (_, ways) => ways,
        };
        let field = ways[0].1.field();
        let known =
            self.derived.fields.iter().zip(&self.derived.steps).position(|(known, step)| {
                matches!(step, Step::Field(..)) && is_same(known.name(), field.name())
            });
        Ok(known
            .map(|at| self.fields.len() + at)
            .unwrap_or_else(|| self.add(field, Step::Field(ways))))
    }

    fn bind(&mut self, at: usize) -> Result<usize> {
        if let Some(&column) = self.bound.get(&at) {
            return Ok(column);
        }
        let (lets, context) = (self.lets, self.context);
        let (name, formula) = &lets.items[at];
        let may_be_given = lets.may_be_given(name) && !self.decoded.is_missing(name);
        let mut column = |name: &str| {
            let column = self.find_before(at, name)?;
            Ok(Expression::column(column, self.field(column).data_type().clone()))
        };
        let mut expression = formula.bind(&mut column, context).map_err(in_let(name))?;
        if may_be_given {
            let inputs = formula.columns().into_iter().map(&mut column).collect::<Result<_>>()?;
            let given = expression.or_given(column(name)?, inputs, context);
            expression = given.map_err(Error::from).map_err(in_let(name))?;
        }
        let mut field = Field::new(name, expression.data_type().clone(), true);
        if *field.data_type() == DataType::FixedSizeBinary(16) {
            field.metadata_mut().insert("ARROW:extension:name".to_owned(), "arrow.uuid".to_owned());
        }
        let column = self.add(Arc::new(field), Step::Let(expression));
        self.bound.insert(at, column);
        Ok(column)
    }

    fn add(&mut self, field: FieldRef, step: Step) -> usize {
        self.derived.steps.push(step);
        self.derived.fields.push(field);
        self.fields.len() + self.derived.fields.len() - 1
    }
}
