//! The state of lowering one function, and the means to append to its code.

use cmm_lang::Span;
use cmm_lang::typed::{self, ProcId, VarId};
use cmm_vm::Type;
use cmm_vm::bytecode::{ArrayRef, BinaryOp, Site};
use rustc_hash::FxHashMap;

use super::captures::Captures;
use super::instances::Instance;
use super::shared::Shared;
use super::statement::OpenLoop;
use crate::ir::{Call, Function, Instr, Kind, Label, Local, Operand, Pure, Test};

pub struct Builder<'a, 'tree> {
    pub shared: &'a mut Shared<'tree>,
    pub tree: &'tree typed::Program,
    pub function: Function,
    /// Its number in the program.
    pub number: u32,
    /// The numbers of the functions for this procedure and for those that it is nested in.
    pub enclosing: FxHashMap<ProcId, u32>,
    pub captures: Captures,
    /// The parameters, and the variables that the open braces have declared so far.
    pub declared: Vec<VarId>,
    /// The first local of each variable that has one yet.
    pub locals: FxHashMap<VarId, Local>,
    /// The arrays declared in the open braces, outermost first.
    pub open_arrays: Vec<ArrayRef>,
    pub open_loops: Vec<OpenLoop>,
    /// Temporary arrays that are empty and unused, by layout.
    pub spare_arrays: FxHashMap<u32, Vec<u32>>,
    /// If all returns must pass one place: its label, and the locals that carry the results there.
    pub exit: Option<(Label, Vec<Local>)>,
    name: Option<u32>,
    pub site: u32,
    newest_temporary: Option<Local>,
}

impl<'a, 'tree> Builder<'a, 'tree> {
    pub fn new(shared: &'a mut Shared<'tree>, procedure: Option<ProcId>, span: Span) -> Self {
        let tree = shared.tree;
        let number = shared.program.functions.len() as u32;
        let closure = |function: u32| Some((shared.instances[function.checked_sub(1)?].closure, function));
        let enclosing = std::iter::successors(closure(number), |(inner, _)| closure(inner.parent));
        let mut builder = Builder {
            number,
            enclosing: enclosing.map(|(closure, function)| (closure.procedure, function)).collect(),
            name: procedure.map(|id| shared.program.tables.strings.number(tree[id].name.clone())),
            shared,
            tree,
            function: Function::default(),
            captures: Captures::default(),
            declared: Vec::new(),
            locals: FxHashMap::default(),
            open_arrays: Vec::new(),
            open_loops: Vec::new(),
            spare_arrays: FxHashMap::default(),
            exit: None,
            site: 0,
            newest_temporary: None,
        };
        builder.function.site = builder.at(span).site;
        builder
    }

    /// Adds the function to the program.
    pub fn finish(mut self) -> Captures {
        if let Some((label, results)) = self.exit.take() {
            self.place(label);
            self.emit(Kind::Return, &results.into_iter().map(Operand::from).collect::<Vec<_>>());
        }
        self.shared.program.functions.push(self.function);
        self.captures
    }

    /// Makes `span` the place of the instructions that follow.
    pub fn at(&mut self, span: Span) -> &mut Self {
        let site =
            Site { file: span.file.0, line: self.tree.line(span), procedure: self.name, caller: None, axis: None };
        self.site = self.shared.program.tables.sites.number(site);
        self
    }

    pub fn instr(&self, kind: Kind, operands: &[Operand]) -> Instr {
        Instr::new(kind, operands, self.site)
    }

    pub fn emit(&mut self, kind: Kind, operands: &[Operand]) {
        self.watch(&kind, operands);
        self.function.code.push(self.instr(kind, operands));
    }

    /// Computes a value into a new temporary.
    pub fn compute(&mut self, pure: Pure, operands: &[Operand], ty: Type) -> Operand {
        let temporary = self.function.new_local(ty);
        self.emit(Kind::Set(temporary, pure), operands);
        self.newest_temporary = Some(temporary);
        temporary.into()
    }

    pub fn binary(&mut self, op: BinaryOp, a: Operand, b: Operand) -> Operand {
        let ty = if op.is_comparison() { Type::I32 } else { self.function.type_of(a) };
        self.compute(Pure::Binary(op), &[a, b], ty)
    }

    pub fn convert(&mut self, value: Operand, to: Type) -> Operand {
        if self.function.type_of(value) == to { value } else { self.compute(Pure::Convert(to), &[value], to) }
    }

    /// Moves a value, which nothing else reads if it is a temporary, to a local.
    pub fn set(&mut self, local: Local, value: Operand) {
        match self.function.code.last_mut() {
            Some(Instr { kind: Kind::Set(last, _), .. })
                if Some(*last) == self.newest_temporary && value == Operand::Local(*last) =>
            {
                *last = local;
            }
            _ => self.emit(Kind::Set(local, Pure::Move), &[value]),
        }
    }

    pub fn set_all(&mut self, locals: &[Local], values: &[Operand]) {
        locals.iter().zip(values).for_each(|(local, value)| self.set(*local, *value));
    }

    pub fn new_locals(&mut self, ty: typed::Type) -> Vec<Local> {
        self.shared.slot_types(ty).into_iter().map(|ty| self.function.new_local(ty)).collect()
    }

    pub fn place(&mut self, label: Label) {
        self.emit(Kind::Label(label), &[]);
    }

    pub fn jump(&mut self, label: Label) {
        self.emit(Kind::Jump(label), &[]);
    }

    pub fn branch_if(&mut self, a: Operand, comparison: BinaryOp, b: Operand, label: Label) {
        self.emit(Kind::Branch(Test::that(comparison), label), &[a, b]);
    }

    /// Calls a procedure that takes only scalars, and gives the locals that hold its result.
    pub fn emit_call(&mut self, procedure: ProcId, arguments: &[Operand]) -> Vec<Local> {
        self.call_instance(Instance { closure: self.closure(procedure), arguments: Vec::new() }, arguments, Vec::new())
    }

    pub fn call_instance(&mut self, instance: Instance, arguments: &[Operand], arrays: Vec<ArrayRef>) -> Vec<Local> {
        let results = self.new_locals(self.tree[instance.closure.procedure].result);
        let function = self.shared.instances.number(instance) + 1;
        self.emit(Kind::Call(Box::new(Call { function, arrays, results: results.clone() })), arguments);
        results
    }

    /// Returns these results.
    pub fn leave(&mut self, results: &[Operand]) {
        match self.exit.clone() {
            Some((label, carriers)) => {
                self.set_all(&carriers, results);
                self.jump(label);
            }
            None => self.emit(Kind::Return, results),
        }
    }
}
