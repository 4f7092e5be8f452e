//! Checks written types, struct declarations, and the use of fields.

use std::collections::HashMap;

use super::names::nearest;
use super::scopes::{Binding, Symbol};
use super::{Checker, Operand, Result, all};
use crate::diagnostic::Diagnostic;
use crate::limits::MAX_STRUCT_SCALARS;
use crate::span::Span;
use crate::syntax::ast::{self, BaseType, Shape};
use crate::typed::{Element, ExprKind, Field, Struct, StructId, Type};

impl Checker<'_, '_> {
    /// The type that is written, leaving its length aside.
    pub(super) fn written_type(&mut self, ty: &ast::Type) -> Result<Type> {
        let element = self.element_type(ty.base)?;
        match ty.shape.rank() {
            0 => Ok(element.into()),
            rank => self.allow_rank(rank, ty.span).map(|()| Type::Array(element, rank)),
        }
    }

    fn element_type(&mut self, base: BaseType) -> Result<Element> {
        match base {
            BaseType::Scalar(scalar) => Ok(Element::Scalar(scalar)),
            BaseType::Named(name) => match self.resolve(name)? {
                Some(Binding { symbol: Symbol::Struct(id), .. }) => Ok(Element::Struct(id)),
                other => self.fail(self.wrong_kind(name, other, "a type")),
            },
        }
    }

    pub(super) fn define_struct(&mut self, name: Span, groups: &[ast::Fields]) -> Symbol {
        let checked = self.fields(name, groups);
        checked.map_or_else(Symbol::Broken, |(fields, positions, scalar_count)| {
            let program = &mut self.session.program;
            let id = StructId(program.structs.len() as u32);
            let peeled = match fields[..] {
                [Field { ty: Element::Struct(inner), .. }] => program[inner].peeled,
                [Field { ty, .. }] => ty,
                _ => Element::Struct(id),
            };
            program.structs.push(Struct { name: self.text[name.range()].to_owned(), fields, scalar_count, peeled });
            self.session.field_positions.push(positions);
            Symbol::Struct(id)
        })
    }

    /// The fields, their positions by name, and the number of their scalars.
    fn fields(&mut self, name: Span, groups: &[ast::Fields]) -> Result<(Vec<Field>, HashMap<String, usize>, u32)> {
        if groups.is_empty() {
            return self.fail(Diagnostic::error(name, "a struct needs at least one field"));
        }
        let types = all(groups.iter().map(|group| self.field_type(name, &group.ty)))?;
        let spans: Vec<Span> = groups.iter().flat_map(|group| group.names.iter().copied()).collect();
        let types = groups.iter().zip(types).flat_map(|(group, ty)| std::iter::repeat_n(ty, group.names.len()));
        let (mut fields, mut positions, mut offset) = (Vec::new(), HashMap::new(), 0);
        for (&span, ty) in spans.iter().zip(types) {
            let field = self.word(span);
            if let Some(first) = positions.insert(field.to_owned(), fields.len()) {
                let error = Diagnostic::error(span, format!("the struct has two fields called `{field}`"));
                return self.fail(error.related(spans[first], "the first one"));
            }
            fields.push(Field { name: field.to_owned(), ty, offset });
            offset += self.session.program.scalar_count(ty);
            if offset > MAX_STRUCT_SCALARS {
                let message =
                    format!("with this field, `{}` holds more than {MAX_STRUCT_SCALARS} scalars", self.word(name));
                return self.fail(Diagnostic::error(span, message).help("keep that much data in an array"));
            }
        }
        Ok((fields, positions, offset))
    }

    fn field_type(&mut self, owner: Span, ty: &ast::Type) -> Result<Element> {
        if !matches!(ty.shape, Shape::Single) {
            let error = Diagnostic::error(ty.span, "a field cannot be an array");
            return self.fail(error.help("fields are scalars or structs; keep the array beside the struct"));
        }
        if self.word(ty.span) == self.word(owner) && self.scopes.get(self.word(owner)).is_none() {
            let error = Diagnostic::error(ty.span, "a struct cannot hold itself");
            return self.fail(error.help("keep the structs in an array, and refer to one by its index"));
        }
        self.element_type(ty.base)
    }

    /// `base.name`
    pub(super) fn field(&mut self, base: Operand, name: Span) -> Result<Operand> {
        let word = self.word(name);
        let program = &self.session.program;
        let Type::Struct(id) = base.ty else {
            let is_length = matches!(base.ty, Type::Array(..)) && matches!(word, "length" | "size" | "len");
            let error = Diagnostic::error(name, format!("{} has no fields", self.a_type(base.ty)));
            return self.fail(error.maybe_help(is_length.then(|| "an array's length is `length(a)`".to_owned())));
        };
        let Some(&position) = self.session.field_positions[id.index()].get(word) else {
            self.session.reports.has_room()?;
            let names = || program[id].fields.iter().map(|field| field.name.as_str());
            let help = match nearest(word, names()) {
                Some(known) => format!("did you mean `{known}`?"),
                None => format!("its fields are `{}`", names().collect::<Vec<_>>().join("`, `")),
            };
            return self
                .fail(Diagnostic::error(name, format!("`{}` has no field `{word}`", program[id].name)).help(help));
        };
        let Field { ty, offset, .. } = program[id].fields[position];
        let kind = match program[base.id].kind {
            ExprKind::Field { base, offset: outer } => ExprKind::Field { base, offset: outer + offset },
            _ => ExprKind::Field { base: base.id, offset },
        };
        Ok(self.operand(kind, ty, base.span.to(name)))
    }
}
