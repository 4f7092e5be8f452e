//! Compiles a module for lanes, and owns the machine code.

use std::sync::Arc;

use super::NoLanes;
use super::inline::{Kind, Node, Position, Program};
use super::translate::{self, Interface, Variable};
use crate::simd::ir::{Op, Width};
use crate::simd::{MachineCode, VectorTarget};
use crate::{Setup, VerifiedModule, setup};

/// Parking lanes, starting others and taking the parked ones along costs about as much as this many nodes.
const REFILL_NODES: usize = 60;

/// What to compile a module for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LanePlan {
    pub(super) target: VectorTarget,
    pub(super) varies: Vec<bool>,
    pub(super) refill: Option<Position>,
    pub(super) is_doubled: bool,
    /// Where microtasks start, if not at the end of the set-up.
    pub(super) start: Option<Start>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Start {
    /// That of an outermost loop.
    pub head: Position,
    /// All that are alive there, with whether they are uniform.
    pub variables: Vec<(Variable, bool)>,
}

impl LanePlan {
    /// For microtasks that differ only in the parameters whose entries in `varies` are true. All lanes of a gang
    /// start together.
    pub fn new(target: VectorTarget, varies: Vec<bool>) -> LanePlan {
        LanePlan { target, varies, refill: None, is_doubled: false, start: None }
    }

    /// The instructions to compile, with all calls inlined.
    pub fn size(&self, module: &VerifiedModule) -> Result<usize, NoLanes> {
        Ok(Program::new(module, setup::end(module, &self.varies))?.nodes.len())
    }

    /// The numbers of the loops that it can refill at.
    pub fn loops(&self, module: &VerifiedModule) -> Vec<usize> {
        Program::new(module, setup::end(module, &self.varies)).map_or_else(|_| Vec::new(), |program| program.heads())
    }

    /// The same, but lanes that leave one of [`LanePlan::loops`] early go on to new microtasks.
    pub fn refilling(&self, head: usize) -> LanePlan {
        LanePlan { refill: Some(head), ..self.clone() }
    }

    /// The same, but a program that mostly works on wide values gets as many lanes as another would.
    pub fn doubled(&self) -> LanePlan {
        LanePlan { is_doubled: true, ..self.clone() }
    }

    /// Whether lanes that finish early are refilled.
    pub fn refills(&self) -> bool {
        self.refill.is_some()
    }

    /// Whether it is for microtasks that have begun elsewhere.
    pub fn admits(&self) -> bool {
        self.start.is_some()
    }

    /// The registers.
    pub fn target(&self) -> VectorTarget {
        self.target
    }
}

/// A module compiled for lanes. Clones share the code, also between threads.
#[derive(Clone)]
pub struct LaneCode(pub(super) Arc<Compiled>);

pub(super) struct Compiled {
    pub module: Arc<VerifiedModule>,
    pub plan: LanePlan,
    pub setup: Setup,
    pub program: Program,
    pub interface: Interface,
    /// The heads of the loops, in order.
    pub heads: Vec<Position>,
    pub patience: u64,
    pub machine_code: MachineCode,
}

impl LaneCode {
    /// Compiles all of a module that comes after its set-up.
    pub fn new(module: Arc<VerifiedModule>, plan: LanePlan) -> Result<LaneCode, NoLanes> {
        assert_eq!(plan.varies.len(), module.parameters().len(), "the plan is for another module");
        let setup = Setup::new(&module, setup::end(&module, &plan.varies));
        let program = Program::new(&module, setup.end)?;
        let (graph, mut interface) = translate::program(&module, &program, &plan)?;
        let mut instructions = graph.blocks.iter().flat_map(|block| &block.instructions);
        if !plan.target.has_fma && instructions.any(|value| matches!(graph.definition(*value).op, Some(Op::Fma(_)))) {
            return Err(NoLanes::NoFma);
        }
        let machine_code = MachineCode::new(&graph, plan.target, &mut interface.layout).map_err(NoLanes::Compiler)?;
        let heads = program.heads();
        let patience = plan.refill.map_or(0, |head| patience(&program, head, interface.lanes));
        Ok(LaneCode(Arc::new(Compiled { module, plan, setup, program, interface, heads, patience, machine_code })))
    }

    /// What it was compiled for.
    pub fn plan(&self) -> &LanePlan {
        &self.0.plan
    }

    /// How many microtasks it runs at once.
    pub fn lanes(&self) -> usize {
        self.0.interface.lanes
    }

    /// Whether [`LanePlan::doubled`] would give it more.
    pub fn can_double(&self) -> bool {
        self.0.interface.mask_width == Width::Wide && !self.0.plan.is_doubled
    }
}

/// How many iterations lanes wait in all before the rest of a loop is parked: until they have lost as much as one way
/// round to the loop costs, which balances the two losses.
fn patience(program: &Program, head: Position, lanes: usize) -> u64 {
    let Some(&Node { kind: Kind::Head(latch), .. }) = program.nodes.get(head) else { return 0 };
    let inside = latch - head;
    (lanes * (program.nodes.len() - inside + REFILL_NODES) / inside) as u64
}
