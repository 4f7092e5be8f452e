//! Specialises procedures for the procedures that they are given, so that every call is direct.
//!
//! Each *instance* becomes a function, with its own copies of the procedure's variables and nested procedures. An
//! instance cannot be among its own arguments, so a nested procedure that has been passed on is never called under a
//! newer activation of its owner than the one that passed it.

use cmm_lang::typed::{ExprId, ExprKind, ProcId, Program, Type, VarId};

use super::builder::Builder;
use crate::ir::Function;
use crate::too_large::TooLarge;

/// The most instances of one procedure, and the most instructions in all instances but each procedure's first.
const MAX_INSTANCES: u32 = 1000;
const MAX_COPIED: usize = 1 << 22;

/// A procedure, with the variables that it sees.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Closure {
    pub procedure: ProcId,
    /// The function that it is nested in. That of the top level is 0.
    pub parent: u32,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Instance {
    pub closure: Closure,
    /// What its parameters that are procedures stand for, in order.
    pub arguments: Vec<Closure>,
}

/// Counts what specialising adds to a program.
pub struct Copies<'tree> {
    tree: &'tree Program,
    instances: Vec<u32>,
    instructions: usize,
}

impl<'tree> Copies<'tree> {
    pub fn new(tree: &'tree Program) -> Self {
        Copies { tree, instances: vec![0; tree.procedures.len()], instructions: 0 }
    }

    pub fn count(&mut self, procedure: ProcId, function: &Function) -> Result<(), TooLarge> {
        let instances = &mut self.instances[procedure.index()];
        self.instructions += if *instances > 0 { function.code.len() } else { 0 };
        *instances += 1;
        if *instances > MAX_INSTANCES || self.instructions > MAX_COPIED {
            let help = "this is compiled anew for each procedure that is passed: a recursion cannot pass on a procedure \
                that is nested in it";
            return Err(TooLarge { span: self.tree[procedure].span, help });
        }
        Ok(())
    }
}

impl Builder<'_, '_> {
    /// The function that stands for the top level, or for a procedure that this one is or is nested in.
    pub fn function_of(&self, procedure: Option<ProcId>) -> u32 {
        procedure.map_or(0, |id| self.enclosing[&id])
    }

    /// What the name of a procedure means here.
    pub fn closure(&self, procedure: ProcId) -> Closure {
        Closure { procedure, parent: self.function_of(self.tree[procedure].parent) }
    }

    /// What a parameter stands for here.
    pub fn bound_closure(&self, parameter: VarId) -> Closure {
        let instance = &self.shared.instances[self.function_of(self.tree[parameter].owner) - 1];
        let parameters = self.tree[instance.closure.procedure].parameters.iter();
        let earlier = parameters.take_while(|&&id| id != parameter);
        instance.arguments[earlier.filter(|&&id| matches!(self.tree[id].ty, Type::Procedure(_))).count()]
    }

    pub fn procedure_argument(&self, argument: ExprId) -> Closure {
        match self.tree[argument].kind {
            ExprKind::Procedure(procedure) => self.closure(procedure),
            ExprKind::Variable(parameter) => self.bound_closure(parameter),
            _ => unreachable!("a procedure is passed by its name"),
        }
    }
}
