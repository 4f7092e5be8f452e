//! The types and variables of a generated program.

use super::Generator;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Type {
    Bool,
    Char,
    Int,
    Long,
    Float,
    Double,
    Struct(usize),
}

/// The types that arithmetic is done in, as often as they are wanted.
pub(super) const NUMBERS: &[Type] =
    &[Type::Int, Type::Int, Type::Int, Type::Long, Type::Float, Type::Float, Type::Double];

impl Type {
    pub fn is_integer(self) -> bool {
        matches!(self, Type::Int | Type::Long)
    }

    pub fn is_floating(self) -> bool {
        matches!(self, Type::Float | Type::Double)
    }

    pub fn is_arithmetic(self) -> bool {
        self.is_integer() || self.is_floating()
    }

    pub fn is_scalar(self) -> bool {
        !matches!(self, Type::Struct(_))
    }

    pub fn bits(self) -> u32 {
        if matches!(self, Type::Long | Type::Double) { 64 } else { 32 }
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Type::Struct(number) => write!(f, "S{number}"),
            scalar => f.write_str(&format!("{scalar:?}").to_lowercase()),
        }
    }
}

pub(super) struct Struct {
    pub fields: Vec<Type>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Single,
    /// An array with at least so many elements, unless the program dares.
    Steady(i64),
    /// An array that changes its length, and is seldom empty.
    Elastic,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Plain,
    /// Never assigned to, so that loops and recursions end.
    Fixed,
    Constant,
}

#[derive(Clone)]
pub(super) struct Variable {
    pub name: String,
    /// For an array, that of an element.
    pub ty: Type,
    pub shape: Shape,
    pub role: Role,
    /// Whether a procedure at the end of the file sees it.
    pub global: bool,
}

impl Variable {
    pub fn is_array(&self) -> bool {
        self.shape != Shape::Single
    }

    /// As in `int[] a`.
    pub fn declarator(&self) -> String {
        format!("{}{} {}", self.ty, if self.is_array() { "[]" } else { "" }, self.name)
    }
}

impl Generator<'_> {
    pub(super) fn any_type(&mut self) -> Type {
        let visible = self.structs.len() - self.first_visible_struct;
        if visible > 0 && self.chance(self.habits.structs) {
            return Type::Struct(self.first_visible_struct + self.choices.below(visible as u64) as usize);
        }
        self.scalar_type()
    }

    pub(super) fn scalar_type(&mut self) -> Type {
        if self.chance(20) && self.habits.favourite < 100 {
            self.choices.pick(&[Type::Bool, Type::Char])
        } else if self.chance(self.habits.favourite) {
            self.favourite
        } else {
            self.choices.pick(NUMBERS)
        }
    }

    pub(super) fn number_type(&mut self) -> Type {
        if self.chance(self.habits.favourite) { self.favourite.max(Type::Int) } else { self.choices.pick(NUMBERS) }
    }

    pub(super) fn declare_struct(&mut self) {
        let fields: Vec<_> = (0..self.choices.between(1, 4)).map(|_| self.any_type()).collect();
        let list: String = fields.iter().enumerate().map(|(number, ty)| format!(" {ty} f{number};")).collect();
        self.line(format!("struct {} {{{list} }}", Type::Struct(self.structs.len())));
        self.structs.push(Struct { fields });
    }

    /// The value itself and all its fields, however deep: what to write after it, and the type of that.
    pub(super) fn parts(&self, ty: Type) -> Vec<(String, Type)> {
        let mut parts = vec![(String::new(), ty)];
        if let Type::Struct(number) = ty {
            for (field, ty) in self.structs[number].fields.iter().enumerate() {
                parts.extend(self.parts(*ty).into_iter().map(|(path, ty)| (format!(".f{field}{path}"), ty)));
            }
        }
        parts
    }

    /// What to write after a value of type `whole` to get one of the wanted type, if it holds one.
    pub(super) fn path(&mut self, whole: Type, wanted: Type) -> Option<String> {
        let paths: Vec<_> = self.parts(whole).into_iter().filter(|(_, ty)| *ty == wanted).collect();
        self.choices.among(&paths).map(|(path, _)| path)
    }

    pub(super) fn holds(&self, whole: Type, wanted: Type) -> bool {
        whole == wanted
            || matches!(whole, Type::Struct(number)
                if self.structs[number].fields.iter().any(|field| self.holds(*field, wanted)))
    }

    pub(super) fn add_variable(&mut self, name: &str, ty: Type, shape: Shape, role: Role) {
        self.variables.push(Variable { name: name.to_owned(), ty, shape, role, global: self.context.depth == 0 });
    }

    /// A variable that can be used here, more often a recent one.
    pub(super) fn variable(&mut self, fits: impl Fn(&Self, &Variable) -> bool) -> Option<Variable> {
        let usable = |variable: &&Variable| !self.context.in_constant || variable.role == Role::Constant;
        let fitting: Vec<_> = self.variables.iter().filter(usable).filter(|variable| fits(self, variable)).collect();
        let skipped = if self.choices.chance(40) { fitting.len().saturating_sub(3) } else { 0 };
        self.choices.among(&fitting[skipped..]).cloned()
    }
}
