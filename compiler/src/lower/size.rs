//! Refuses a program that would grow out of all proportion once its structs are flattened, before any of that work is done.

use cmm_lang::Span;
use cmm_lang::typed::{Element, ExprKind, Program, StmtKind, Type};
use cmm_vm::bytecode::rules::MAX_INSTRUCTIONS;

use crate::too_large::TooLarge;

/// The fields that any program may move, at about 400 bytes of the compiler's memory each, and those that each of its
/// expressions adds to that.
const FREE_FIELDS: usize = 1 << 21;
const FIELDS_PER_EXPRESSION: usize = 4;
/// Moving a field takes up to four instructions.
const MAX_FIELDS: usize = MAX_INSTRUCTIONS / 4;

pub fn check(tree: &Program) -> Result<(), TooLarge> {
    let limit = MAX_FIELDS.min(FREE_FIELDS + FIELDS_PER_EXPRESSION * tree.exprs.len());
    let mut moved = 0;
    let mut charge = |ty: Type, span: Span| {
        if let Some(element @ Element::Struct(_)) = ty.element() {
            moved += tree.scalar_count(element) as usize;
        }
        let help =
            "each copy of a struct is compiled field by field: keep large structs in an array and pass the index";
        if moved > limit { Err(TooLarge { span, help }) } else { Ok(()) }
    };

    let mut read_in_part = vec![false; tree.exprs.len()];
    for expr in &tree.exprs {
        if let ExprKind::Field { base, .. } = expr.kind {
            read_in_part[base.index()] = true;
        }
    }
    for (expr, read_in_part) in tree.exprs.iter().zip(read_in_part) {
        match (&expr.kind, expr.ty) {
            (ExprKind::Variable(_) | ExprKind::Index { .. }, _) if read_in_part => {}
            (ExprKind::Construct(_), _) | (ExprKind::Variable(_), Type::Array(..)) => {}
            _ => charge(expr.ty, expr.span)?,
        }
    }
    tree.stmts.iter().try_for_each(|stmt| match &stmt.kind {
        StmtKind::Output(value) => charge(tree[*value].ty, stmt.span),
        StmtKind::Debug(values) => values.iter().try_for_each(|value| charge(tree[*value].ty, stmt.span)),
        StmtKind::Resize { array, lengths } if lengths.len() > 1 => charge(tree[*array].ty, stmt.span),
        StmtKind::NamedOutput(values) => values.iter().try_for_each(|(value, _)| charge(tree[*value].ty, stmt.span)),
        _ => Ok(()),
    })?;
    tree.variables.iter().try_for_each(|variable| charge(variable.ty, variable.span))?;
    tree.procedures.iter().try_for_each(|procedure| charge(procedure.result, procedure.span))
}
