//! Procedures and calls: nested, recursive, with effects on what they see, and with one array passed twice.

use super::Generator;
use super::types::{Role, Shape, Type, Variable};

#[derive(Clone)]
pub(super) struct Procedure {
    name: String,
    /// If it may call itself, the name of a first parameter that counts down.
    countdown: Option<String>,
    parameters: Vec<Variable>,
    result: Option<Type>,
    /// Whether its body is being written.
    open: bool,
}

impl Generator<'_> {
    pub(super) fn procedure(&mut self, nesting: u32) {
        if nesting == 0 && self.chance(4) && self.habits.recursion {
            return self.deep_recursion();
        }
        let procedure = self.signature();
        self.write_procedure(procedure, |generator| generator.procedure_body(nesting));
    }

    /// An imported file has no variables, so the inputs that stand in for literals are read in the body.
    pub(super) fn imported_procedure(&mut self) {
        let (mut procedure, start) = (self.signature(), self.text.len());
        let ty = self.scalar_type();
        let array = self.parameter(ty, Shape::Elastic);
        procedure.parameters.push(array.clone());
        self.write_procedure(procedure, |generator| {
            generator.repeat(1, 3, |generator| generator.statement(0));
            // Often past the end, for a trap with frames in both files.
            if generator.chance(30) {
                let index = generator.choices.between(0, 3);
                let index = generator.number(Type::Int, index);
                generator.line(format!("<<{}[{index}];", array.name));
            }
            generator.leave();
        });
        let body = start + self.text[start..].find('\n').expect("the head is a line") + 1;
        self.text.insert_str(body, &std::mem::take(&mut self.inputs).concat());
    }

    fn signature(&mut self) -> Procedure {
        let parameters = (0..self.choices.weighted(&[(4, 0), (8, 1), (8, 2), (4, 3), (1, 9)])).map(|_| {
            let model = if self.chance(45) { self.variable(|_, variable| variable.is_array()) } else { None };
            let (ty, shape) = model.map_or_else(|| (self.any_type(), Shape::Single), |model| (model.ty, model.shape));
            self.parameter(ty, shape)
        });
        Procedure {
            parameters: parameters.collect(),
            name: self.new_name("f"),
            countdown: (self.chance(20) && self.habits.recursion).then(|| self.new_name("depth")),
            result: self.chance(75).then(|| if self.chance(40) { Type::Int } else { self.any_type() }),
            open: true,
        }
    }

    fn parameter(&mut self, ty: Type, shape: Shape) -> Variable {
        Variable { name: self.new_name("p"), ty, shape, role: Role::Plain, global: false }
    }

    /// Many bodies are tiny, so that they are inlined wherever they are called.
    fn procedure_body(&mut self, nesting: u32) {
        let first = self.variables.len();
        if nesting < 2 && self.chance(18) {
            self.repeat(1, 2, Self::declaration);
            self.procedure(nesting + 1);
            self.any_call();
        }
        let (statements, depth) = self.choices.pick(&[(0, 0), (1, 0), (1, 0), (1, 1), (2, 0), (2, 1), (3, 2)]);
        (0..statements).for_each(|_| self.statement(depth));
        if let Some(this) = self.procedures.iter().rfind(|it| it.open && it.countdown.is_some()).cloned() {
            self.call_statement(&this);
            self.repeat(0, 1, |generator| generator.statement(0));
        }
        self.show_variables(first);
    }

    fn write_procedure(&mut self, procedure: Procedure, body: impl FnOnce(&mut Self)) {
        let countdown = procedure.countdown.clone();
        let first = countdown.iter().map(|name| format!("int {name}"));
        let list: Vec<_> = first.chain(procedure.parameters.iter().map(Variable::declarator)).collect();
        let result = procedure.result.map_or("void".to_owned(), |ty| ty.to_string());
        let position = self.procedures.len();
        self.procedures.push(procedure.clone());
        self.recent.clear();
        self.braces(format!("procedure {result} {}({})", procedure.name, list.join(", ")), |generator| {
            generator.context.result = procedure.result;
            if let Some(name) = countdown {
                generator.add_variable(&name, Type::Int, Shape::Single, Role::Fixed);
                let value = procedure.result.map(|ty| format!(" {}", generator.literal(ty))).unwrap_or_default();
                generator.braces(format!("if ({name} <= 0)"), |generator| generator.line(format!("return{value};")));
            }
            generator.variables.extend(procedure.parameters);
            body(generator);
            if procedure.result.is_some() && generator.chance(95) {
                generator.leave();
            }
        });
        self.procedures[position].open = false;
    }

    /// Deep enough to leave the JIT's native stack, and now and then endless.
    fn deep_recursion(&mut self) {
        let (name, ty) = (self.new_name("dive"), self.number_type());
        let depth = self.choices.weighted(&[(6, 25), (4, 700), (2, 9000), (1, -1)]);
        let (depth, start) = (self.number(Type::Int, depth), self.literal(ty));
        self.braces(format!("procedure {ty} {name}(int left, {ty} carried)"), |generator| {
            generator.context.result = Some(ty);
            generator.add_variable("left", Type::Int, Shape::Single, Role::Fixed);
            generator.add_variable("carried", ty, Shape::Single, Role::Fixed);
            generator.braces("if (left = 0)", |generator| {
                generator.statement(0);
                generator.leave();
            });
            if generator.chance(30) {
                generator.line("int[2] held;");
                generator.add_variable("held", Type::Int, Shape::Steady(2), Role::Plain);
            }
            let procedures = std::mem::take(&mut generator.procedures);
            let [before, argument, after] = [(); 3].map(|()| generator.expression(ty, 1));
            generator.line(format!("return (({before} + {name}(left - 1, {argument})) - {after});"));
            generator.procedures = procedures;
        });
        self.line(format!("<<{name}({depth}, {start});"));
    }

    /// A sweep over array parameters, called with distinct arrays and with the same one several times.
    pub(super) fn sweeping_procedure(&mut self) {
        let mut parameters = Vec::new();
        self.repeat(1, 3, |generator| {
            let model = generator.variable(|_, variable| matches!(variable.shape, Shape::Steady(_)));
            parameters.extend(model.map(|model| generator.parameter(model.ty, model.shape)));
        });
        let ty = self.number_type();
        parameters.push(self.parameter(ty, Shape::Single));
        let (name, countdown) =
            (self.new_name("f"), (self.chance(60) && self.habits.recursion).then(|| self.new_name("depth")));
        let procedure = Procedure { name, countdown, parameters, result: None, open: true };

        let outer = if self.chance(70) { std::mem::take(&mut self.variables) } else { self.variables.clone() };
        self.write_procedure(procedure.clone(), |generator| {
            generator.sweep(1);
            if procedure.countdown.is_some() {
                generator.call_statement(&procedure);
            }
        });
        self.variables = outer;
        let procedure = Procedure { open: false, ..procedure };
        self.repeat(1, 2, |generator| generator.call_statement(&procedure));
    }

    /// Calls a procedure from above the declarations of the variables that it uses.
    pub(super) fn call_before_declarations(&mut self, start: usize) {
        let (rest, variables) = (self.text.split_off(start), std::mem::take(&mut self.variables));
        self.recent.clear();
        self.any_call();
        self.variables = variables;
        self.text += &rest;
    }

    fn callable(&mut self, fits: impl Fn(&Self, &Procedure) -> bool) -> Option<Procedure> {
        let callable = self.procedures.iter().filter(|it| (!it.open || it.countdown.is_some()) && fits(self, it));
        let callable: Vec<_> = callable.collect();
        self.choices.among(&callable).cloned()
    }

    pub(super) fn any_call(&mut self) {
        match self.callable(|_, _| true) {
            Some(procedure) => self.call_statement(&procedure),
            None => self.output(),
        }
    }

    pub(super) fn call_statement(&mut self, procedure: &Procedure) {
        let call = self.call(procedure, 1);
        let shown = procedure.result.is_some() && self.chance(70);
        self.line(format!("{}{call};", if shown { "<<" } else { "" }));
    }

    pub(super) fn call_giving(&mut self, ty: Type, depth: u32) -> Option<String> {
        let procedure = self.callable(|generator, it| it.result.is_some_and(|result| generator.holds(result, ty)))?;
        Some(self.call(&procedure, depth) + &self.path(procedure.result?, ty)?)
    }

    fn call(&mut self, procedure: &Procedure, depth: u32) -> String {
        let mut arguments: Vec<_> = (procedure.countdown.iter())
            .map(|name| match self.choices.between(1, 3) {
                _ if procedure.open => format!("({name} - 1)"),
                depth => self.number(Type::Int, depth),
            })
            .collect();
        for parameter in &procedure.parameters {
            arguments.push(match parameter.shape {
                Shape::Single => self.value_for(parameter.ty, depth),
                _ => self.array_argument(parameter),
            });
        }
        format!("{}({})", procedure.name, arguments.join(", "))
    }

    fn array_argument(&mut self, parameter: &Variable) -> String {
        let dares = self.dares();
        let fits = |array: &Variable| match (array.shape, parameter.shape) {
            (Shape::Single, _) => false,
            (Shape::Steady(has), Shape::Steady(needs)) => has >= needs || dares,
            (has, needs) => has == needs || dares || array.role == Role::Constant,
        };
        match (self.variable(|_, array| array.ty == parameter.ty && fits(array)), parameter.shape) {
            (Some(array), _) if self.chance(92) => {
                self.changed.insert(array.name.clone());
                array.name
            }
            (_, Shape::Steady(length)) => self.array_literal(parameter.ty, length),
            // Leaves alone, as an element could hold this very call again.
            _ => format!("{{{}, {}}}", self.expression(parameter.ty, 0), self.literal(parameter.ty)),
        }
    }
}
