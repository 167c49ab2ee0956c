//! The one `ScalarUDFImpl` behind all our functions: strings in, one column out.

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;

use datafusion::arrow::array::{ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature,
    Volatility,
};

pub type Body = fn(&[StringViewArray]) -> Result<ArrayRef>;

pub type Rewrite = fn(Expr) -> Expr;

pub fn define(
    name: &'static str,
    arity: RangeInclusive<usize>,
    returns: DataType,
    body: Body,
) -> ScalarUDF {
    ScalarUDF::from(TextFunction::new(name, arity, returns, body))
}

/// A function from text to text, in place of which the planner puts an expression of its argument.
pub fn define_rewritten(name: &'static str, body: Body, rewrite: Rewrite) -> ScalarUDF {
    ScalarUDF::from(TextFunction {
        rewrite: Some(rewrite),
        ..TextFunction::new(name, 1..=1, DataType::Utf8View, body)
    })
}

#[derive(Debug)]
struct TextFunction {
    name: &'static str,
    signature: Signature,
    returns: DataType,
    body: Body,
    rewrite: Option<Rewrite>,
}

impl TextFunction {
    fn new(
        name: &'static str,
        arity: RangeInclusive<usize>,
        returns: DataType,
        body: Body,
    ) -> Self {
        let signature = Signature::one_of(
            arity.map(TypeSignature::String).collect(),
            Volatility::Immutable,
        );
        Self {
            name,
            signature,
            returns,
            body,
            rewrite: None,
        }
    }
}

impl PartialEq for TextFunction {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for TextFunction {}

impl Hash for TextFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for TextFunction {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.clone())
    }

    fn simplify(&self, mut args: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        Ok(match self.rewrite {
            Some(rewrite) => ExprSimplifyResult::Simplified(rewrite(args.remove(0))),
            None => ExprSimplifyResult::Original(args),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let mut columns = Vec::new();
        for argument in call.args {
            let column = cast(&argument.into_array(call.number_rows)?, &DataType::Utf8View)?;
            columns.push(column.as_string_view().clone());
        }
        (self.body)(&columns).map(ColumnarValue::Array)
    }
}
