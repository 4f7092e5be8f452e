//! Makes well-typed programs from a seed, rich in what an optimiser can get wrong.

mod expressions;
mod statements;

use fastrand::Rng;

/// Inputs give values that the compiler cannot know.
const PRELUDE: &str = "\
struct P { int a; float b; }
struct Q { P p; long c; char d; }
const int[] TABLE := {3, -1, 0, 2147483647, 7};
const P[] POINTS := {P(1, 0.5), P(-2, -0.0), P(0, 3.0), P(4, 1e30)};
>>int three := 3, zero := 0;
>>float half := 0.5;
>>int[] given := {5, 0, -3, 8, 1, 2};
";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Type {
    Bool,
    Char,
    Int,
    Long,
    Float,
    Double,
    P,
    Q,
}

impl Type {
    fn name(self) -> &'static str {
        ["bool", "char", "int", "long", "float", "double", "P", "Q"][self as usize]
    }

    fn is_integer(self) -> bool {
        matches!(self, Type::Int | Type::Long)
    }

    fn is_arithmetic(self) -> bool {
        matches!(self, Type::Int | Type::Long | Type::Float | Type::Double)
    }

    /// What to write after a value of this type to get one of the wanted type.
    fn path_to(self, wanted: Type) -> Option<&'static str> {
        Some(match (self, wanted) {
            _ if self == wanted => "",
            (Type::P, Type::Int) => ".a",
            (Type::P, Type::Float) => ".b",
            (Type::Q, Type::P) => ".p",
            (Type::Q, Type::Int) => ".p.a",
            (Type::Q, Type::Float) => ".p.b",
            (Type::Q, Type::Long) => ".c",
            (Type::Q, Type::Char) => ".d",
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Plain,
    Array,
    /// Never assigned to, so that loops and recursions end.
    Fixed,
    /// Likewise, and from 0 to a small bound.
    Counter,
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Type,
    role: Role,
}

#[derive(Clone)]
struct Procedure {
    name: String,
    /// If it may call itself, the name of an extra first parameter that counts down.
    depth: Option<String>,
    parameters: Vec<Variable>,
    result: Option<Type>,
    /// Whether its body is being written.
    open: bool,
}

struct Generator {
    rng: Rng,
    text: String,
    names: usize,
    variables: Vec<Variable>,
    procedures: Vec<Procedure>,
    /// The result of the procedure in hand.
    result: Option<Type>,
    in_loop: bool,
    /// Expressions written lately, with the variables then in scope, to be written again.
    recent: Vec<(Type, String, usize)>,
    /// How many in a thousand indices, divisors and lengths are left unguarded.
    danger: u32,
}

pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let variable = |name: &str, ty, role| Variable { name: name.into(), ty, role };
    let mut generator = Generator {
        danger: [0, 20, 100, 250][rng.usize(..4)],
        rng,
        text: PRELUDE.into(),
        names: 0,
        variables: vec![
            variable("three", Type::Int, Role::Fixed),
            variable("zero", Type::Int, Role::Plain),
            variable("half", Type::Float, Role::Plain),
            variable("given", Type::Int, Role::Array),
        ],
        procedures: Vec::new(),
        result: None,
        in_loop: false,
        recent: Vec::new(),
    };
    generator.top_level();
    generator.text
}

impl Generator {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn dares(&mut self) -> bool {
        self.rng.u32(..1000) < self.danger
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn any_type(&mut self) -> Type {
        use Type::*;
        self.pick(&[Int, Int, Int, Int, Int, Int, Float, Float, Bool, Bool, Long, Double, Char, P, P, Q])
    }

    fn new_name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text.push('\n');
    }

    /// Runs `write`, and forgets the names that it declares.
    fn scope(&mut self, write: impl FnOnce(&mut Self)) {
        let (variables, procedures) = (self.variables.len(), self.procedures.len());
        write(self);
        self.variables.truncate(variables);
        self.procedures.truncate(procedures);
        self.recent.retain(|(_, _, needed)| *needed <= variables && procedures == self.procedures.len());
    }

    fn top_level(&mut self) {
        (0..self.rng.usize(2..7)).for_each(|_| self.declaration());
        (0..self.rng.usize(0..6)).for_each(|_| self.procedure(0));
        (0..self.rng.usize(3..10)).for_each(|_| self.statement(3));
        self.show_variables(0);
    }

    fn show_variables(&mut self, first: usize) {
        let names: Vec<_> = self.variables[first..].iter().map(|variable| variable.name.clone()).collect();
        for name in names {
            if self.chance(75) {
                self.line(format!("<<{name};"));
            }
        }
    }

    fn procedure(&mut self, nesting: usize) {
        let parameters = (0..self.rng.usize(0..4)).map(|_| {
            let role = if self.chance(35) { Role::Array } else { Role::Plain };
            let ty = if role == Role::Array && self.chance(70) { Type::Int } else { self.any_type() };
            Variable { name: self.new_name("p"), ty, role }
        });
        let procedure = Procedure {
            parameters: parameters.collect(),
            name: self.new_name("f"),
            depth: self.chance(25).then(|| self.new_name("depth")),
            result: self.chance(80).then(|| self.any_type()),
            open: true,
        };
        let depth =
            procedure.depth.iter().map(|name| Variable { name: name.clone(), ty: Type::Int, role: Role::Fixed });
        let parameters: Vec<_> = depth.chain(procedure.parameters.iter().cloned()).collect();
        let list = parameters.iter().map(|parameter| {
            format!(
                "{}{} {}",
                parameter.ty.name(),
                if parameter.role == Role::Array { "[]" } else { "" },
                parameter.name
            )
        });
        let result = procedure.result.map_or("void", Type::name);
        self.line(format!("procedure {result} {}({}) {{", procedure.name, list.collect::<Vec<_>>().join(", ")));

        let outer_result = std::mem::replace(&mut self.result, procedure.result);
        self.recent.clear();
        self.procedures.push(procedure);
        self.scope(|generator| {
            let first = generator.variables.len();
            generator.variables.extend(parameters);
            generator.body(nesting, first);
        });
        self.recent.clear();
        self.procedures.last_mut().expect("it was just added").open = false;
        self.result = outer_result;
        self.line("}");
    }

    /// Many bodies are tiny, so that they are inlined wherever they are called.
    fn body(&mut self, nesting: usize, first_variable: usize) {
        if nesting < 2 && self.chance(25) {
            (0..self.rng.usize(1..3)).for_each(|_| self.declaration());
            (0..self.rng.usize(1..3)).for_each(|_| self.procedure(nesting + 1));
            self.call_statement();
        }
        let (statements, depth) = self.pick(&[(0, 0), (1, 0), (1, 1), (2, 1), (3, 2), (4, 2)]);
        (0..statements).for_each(|_| self.statement(depth));
        if self.chance(25) {
            self.show_variables(first_variable);
        }
        if self.chance(92) {
            self.leave();
        }
    }
}
