//! The functions there are, and the binding of a formula to its columns.

use std::ops::RangeInclusive;
use std::time::SystemTime;

use arrow_schema::DataType;
use fileset_values::{Kind, SpecError, Spelling, printable};

use crate::cast::{cast, describe};
use crate::expression::Expression;
use crate::formula::{Form, Formula};
use crate::{choice, pattern, text, time};

/// What an expression depends on, beside its columns.
#[derive(Debug, Clone)]
pub struct Context {
    pub(crate) spelling: Spelling,
    pub(crate) now: SystemTime,
}

impl Context {
    /// Text is read by `spelling`, and `now()` is this moment.
    pub fn new(spelling: &Spelling) -> Self {
        Self { spelling: spelling.clone(), now: SystemTime::now() }
    }
}

pub(crate) type Bound = Result<Expression, SpecError>;

#[derive(Debug, Clone, Copy)]
enum Wanted {
    Text,
    /// An integer, or text that spells one.
    Count,
}

#[derive(Debug)]
pub(crate) struct Function {
    name: &'static str,
    arguments: RangeInclusive<usize>,
    /// For each argument. Any further one may have any type.
    wanted: &'static [Wanted],
    bind: fn(Vec<Expression>, &Context) -> Bound,
}

static FUNCTIONS: [Function; 19] = {
    use Wanted::{Count, Text};
    const fn function(
        name: &'static str,
        arguments: RangeInclusive<usize>,
        wanted: &'static [Wanted],
        bind: fn(Vec<Expression>, &Context) -> Bound,
    ) -> Function {
        Function { name, arguments, wanted, bind }
    }
    [
        function("||", 2..=usize::MAX, &[], text::concat),
        function("coalesce", 1..=usize::MAX, &[], choice::coalesce),
        function("nullif", 2..=2, &[], choice::nullif),
        function("substr", 2..=3, &[Text, Count, Count], text::substr),
        function("left", 2..=2, &[Text, Count], text::left),
        function("right", 2..=2, &[Text, Count], text::right),
        function("lpad", 3..=3, &[Text, Count, Text], text::lpad),
        function("upper", 1..=1, &[Text], text::recase::<true>),
        function("lower", 1..=1, &[Text], text::recase::<false>),
        function("trim", 1..=2, &[Text, Text], text::trim::<true, true>),
        function("ltrim", 1..=2, &[Text, Text], text::trim::<true, false>),
        function("rtrim", 1..=2, &[Text, Text], text::trim::<false, true>),
        function("replace", 3..=3, &[Text, Text, Text], text::replace),
        function("split_part", 3..=3, &[Text, Text, Count], text::split_part),
        function("regexp_extract", 2..=4, &[Text, Text, Count, Text], pattern::regexp_extract),
        function("date", 1..=1, &[], |mut it, context| {
            cast(it.remove(0), &DataType::Date32, context)
        }),
        function("date_trunc", 2..=2, &[Text], time::date_trunc),
        function("epoch_ms", 1..=1, &[], time::epoch_ms),
        function("now", 0..=0, &[], time::now),
    ]
};

pub(crate) fn summary() -> String {
    let names: Vec<_> = FUNCTIONS.iter().map(|function| function.name).collect();
    format!("an expression may use columns, literals, cast, {}", names.join(", "))
}

pub(crate) fn find(name: &str, count: usize) -> Result<&'static Function, SpecError> {
    let Some(function) = FUNCTIONS.iter().find(|function| function.name == name) else {
        return Err(SpecError(format!(
            "there is no function \"{}\"; {}",
            printable(name),
            summary()
        )));
    };
    let takes = match (*function.arguments.start(), *function.arguments.end()) {
        _ if function.arguments.contains(&count) => return Ok(function),
        (1, 1) => "1 argument".into(),
        (least, usize::MAX) => format!("{least} or more arguments"),
        (least, most) if least == most => format!("{least} arguments"),
        (least, most) => format!("{least} to {most} arguments"),
    };
    Err(SpecError(format!("{name} takes {takes}, not {count}")))
}

impl Function {
    fn call(&self, arguments: Vec<Expression>, context: &Context) -> Bound {
        let fit = |(at, argument): (usize, Expression)| {
            let kind = Kind::of(argument.data_type());
            let (wanted, words) = match self.wanted.get(at) {
                Some(Wanted::Text) => (DataType::Utf8, "text"),
                Some(Wanted::Count) => (DataType::Int64, "an integer"),
                None => return Ok(argument),
            };
            if matches!(kind, Kind::Null | Kind::Text) || kind == Kind::of(&wanted) {
                return cast(argument, &wanted, context);
            }
            let (number, given) = (at + 1, describe(argument.data_type()));
            Err(SpecError(format!("argument {number} must be {words}, not {given}; use cast")))
        };
        let arguments = arguments.into_iter().enumerate().map(fit).collect::<Result<_, _>>();
        let call = arguments.and_then(|arguments| (self.bind)(arguments, context));
        call.map_err(|error| SpecError(format!("{}: {error}", self.name)))
    }
}

impl Formula {
    /// Checks the types. `column` finds a column by its name.
    pub fn bind<E: From<SpecError>>(
        &self,
        column: &mut dyn FnMut(&str) -> Result<Expression, E>,
        context: &Context,
    ) -> Result<Expression, E> {
        bind(&self.0, column, context)
    }
}

fn bind<E: From<SpecError>>(
    form: &Form,
    column: &mut dyn FnMut(&str) -> Result<Expression, E>,
    context: &Context,
) -> Result<Expression, E> {
    Ok(match form {
        Form::Column(name) => column(name)?,
        Form::Literal(value) => Expression::constant(value.clone()),
        Form::Cast(value, target) => cast(bind(value, column, context)?, target, context)?,
        Form::Call(function, arguments) => {
            let arguments = arguments.iter().map(|argument| bind(argument, column, context));
            function.call(arguments.collect::<Result<_, _>>()?, context)?
        }
    })
}
