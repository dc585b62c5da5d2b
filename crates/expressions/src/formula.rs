//! From SQL text to the few forms that can be computed.

use std::str::FromStr;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Decimal128Array, Float64Array, Int64Array, NullArray, StringArray,
};
use arrow_schema::DataType;
use fileset_values::{SpecError, printable};
use sqlparser::ast::{
    BinaryOperator, CastKind, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments,
    TrimWhereField, UnaryOperator, Value,
};
use sqlparser::dialect::DuckDbDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::{cast, functions};

/// The parser's trees are walked, printed and dropped by recursion.
const MAX_TOKENS: usize = 500;

/// An expression whose columns are known only by name.
#[derive(Debug, Clone)]
pub struct Formula(pub(crate) Form);

#[derive(Debug, Clone)]
pub(crate) enum Form {
    Column(String),
    /// One value.
    Literal(ArrayRef),
    Cast(Box<Form>, DataType),
    Call(&'static functions::Function, Vec<Form>),
}

impl Formula {
    /// The names of the columns that it reads. A nested field's has dots.
    pub fn columns(&self) -> Vec<&str> {
        let (mut names, mut waiting) = (Vec::new(), vec![&self.0]);
        while let Some(form) = waiting.pop() {
            match form {
                Form::Column(name) => names.push(&**name),
                Form::Literal(_) => {}
                Form::Cast(value, _) => waiting.push(value),
                Form::Call(_, arguments) => waiting.extend(arguments.iter().rev()),
            }
        }
        names
    }
}

impl FromStr for Formula {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        let not_sql =
            |error: sqlparser::parser::ParserError| SpecError(printable(&error.to_string()));
        let start = || Parser::new(&DuckDbDialect {}).try_with_sql(text).map_err(not_sql);
        if start()?.peek_nth_token_ref(MAX_TOKENS).token != Token::EOF {
            return Err(SpecError(format!(
                "it has more than {MAX_TOKENS} words and signs, which is the limit; split it in several"
            )));
        }
        let mut parser = start()?;
        let parsed = parser.parse_expr().map_err(not_sql)?;
        match &parser.peek_token_ref().token {
            Token::EOF => form(&parsed).map(Self),
            extra => Err(SpecError(format!(
                "\"{}\" follows the expression; put a column's name in double quotes if it has spaces",
                printable(&extra.to_string())
            ))),
        }
    }
}

fn refused(what: impl ToString) -> SpecError {
    let what = printable(&what.to_string());
    SpecError(format!("\"{what}\" is not supported; {}", functions::summary()))
}

fn call<'a>(name: &str, arguments: impl IntoIterator<Item = &'a Expr>) -> Result<Form, SpecError> {
    let arguments: Vec<_> = arguments.into_iter().collect();
    let function = functions::find(name, arguments.len())?;
    Ok(Form::Call(function, arguments.into_iter().map(form).collect::<Result<_, _>>()?))
}

fn form(parsed: &Expr) -> Result<Form, SpecError> {
    let cast = |value, name: &sqlparser::ast::DataType| {
        Ok(Form::Cast(Box::new(value), cast::type_named(&name.to_string())?))
    };
    match parsed {
        Expr::Identifier(name) => Ok(Form::Column(name.value.clone())),
        Expr::CompoundIdentifier(parts) => {
            Ok(Form::Column(parts.iter().map(|part| &*part.value).collect::<Vec<_>>().join(".")))
        }
        Expr::Nested(inner) => form(inner),
        Expr::Value(value) => literal(&value.value),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr }
            if let Expr::Value(value) = &**expr
                && let Value::Number(digits, _) = &value.value =>
        {
            literal(&Value::Number(format!("-{digits}"), false))
        }
        Expr::TypedString(typed) => cast(literal(&typed.value.value)?, &typed.data_type),
        Expr::Cast {
            kind: CastKind::Cast | CastKind::DoubleColon,
            expr,
            data_type,
            format: None,
        } => cast(form(expr)?, data_type),
        Expr::BinaryOp { op: BinaryOperator::StringConcat, .. } => {
            let (mut parts, mut rest) = (Vec::new(), parsed);
            while let Expr::BinaryOp { left, op: BinaryOperator::StringConcat, right } = rest {
                parts.push(&**right);
                rest = left;
            }
            call("||", [rest].into_iter().chain(parts.into_iter().rev()))
        }
        Expr::BinaryOp { op, .. } => Err(refused(op)),
        Expr::Substring { expr, substring_from: from @ Some(_), substring_for, .. } => call(
            "substr",
            [&**expr].into_iter().chain(from.as_deref()).chain(substring_for.as_deref()),
        ),
        Expr::Trim { trim_where, trim_what, expr, trim_characters } => {
            let name = match trim_where {
                Some(TrimWhereField::Leading) => "ltrim",
                Some(TrimWhereField::Trailing) => "rtrim",
                Some(TrimWhereField::Both) | None => "trim",
            };
            let characters =
                trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
            call(name, [&**expr].into_iter().chain(characters))
        }
        Expr::Function(function) => {
            let arguments = plain_arguments(function).ok_or_else(|| refused(function))?;
            call(&function.name.to_string().to_lowercase(), arguments)
        }
        other => Err(refused(other)),
    }
}

/// `None` if the call has more than a name and a list, such as `DISTINCT` or `OVER`.
fn plain_arguments(function: &Function) -> Option<Vec<&Expr>> {
    let FunctionArguments::List(list) = &function.args else { return None };
    let written: Vec<_> = list.args.iter().map(ToString::to_string).collect();
    if function.to_string() != format!("{}({})", function.name, written.join(", ")) {
        return None;
    }
    let arguments = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    arguments.collect()
}

fn literal(value: &Value) -> Result<Form, SpecError> {
    Ok(Form::Literal(match value {
        Value::Null => Arc::new(NullArray::new(1)),
        Value::Boolean(truth) => Arc::new(BooleanArray::from(vec![*truth])),
        Value::SingleQuotedString(text) => Arc::new(StringArray::from(vec![&**text])),
        Value::Number(digits, false) => number(digits).ok_or_else(|| refused(digits))?,
        other => return Err(refused(other)),
    }))
}

fn number(digits: &str) -> Option<ArrayRef> {
    if let Ok(integer) = digits.parse::<i64>() {
        return Some(Arc::new(Int64Array::from(vec![integer])));
    }
    let (whole, places) = digits.split_once('.').unwrap_or((digits, ""));
    let Ok(unscaled) = format!("{whole}{places}").parse::<i128>() else {
        return Some(Arc::new(Float64Array::from(vec![digits.parse::<f64>().ok()?])));
    };
    let scale = places.len().try_into().ok()?;
    Some(Arc::new(Decimal128Array::from(vec![unscaled]).with_precision_and_scale(38, scale).ok()?))
}
