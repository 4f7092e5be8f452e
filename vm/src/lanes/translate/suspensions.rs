//! Returning to the host at the head of a loop, with the state of every lane written down for it.

use rustc_hash::FxHashMap;

use super::Translator;
use super::groups::Group;
use crate::Type;
use crate::lanes::context::{FUEL, LOG, LOG_LIMIT, LOG_OVERRUN, STEPS, SUSPENSION};
use crate::lanes::inline::Position;
use crate::lanes::plan::Variable;
use crate::simd::context::Offset;
use crate::simd::ir::{Binary, BlockId, Condition, Op, Test, Value, Width};
use crate::simd::values::Val;

/// A place where the code returns to its host.
#[derive(Clone, Debug)]
pub(in crate::lanes) enum Suspension {
    /// The lanes stand in these groups, the active one first. There are none between microtasks.
    Pause(Vec<SavedGroup>),
    /// The host is to read the log before an array changes, and go on at once.
    Flush,
}

#[derive(Clone, Debug)]
pub(in crate::lanes) struct SavedGroup {
    /// The node that its lanes run next.
    pub position: Position,
    /// A word with a bit for each of them.
    pub mask: Offset,
    /// The variables that are left out are as the set-up has left them.
    pub values: Vec<SavedValue>,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::lanes) struct SavedValue {
    pub variable: Variable,
    pub ty: Type,
    pub offset: Offset,
    /// Whether the first element stands for all lanes.
    pub is_uniform: bool,
}

impl Translator<'_> {
    /// At the head of a loop, suspends the code if the fuel is spent, the log is full or `room` is negative, and then
    /// goes back to the head. The loop's first parameters are the fuel, the log and the steps.
    pub(super) fn suspend_if_due(
        &mut self,
        writes_log: bool,
        room: Option<Value>,
        head: BlockId,
        parameters: &[Value],
    ) {
        let mut least = self.flow.fuel;
        if writes_log {
            let (operands, address) = self.b.ir.field(LOG_LIMIT);
            let limit = self.b.ir.pure(Op::LoadScalar(8, address), &operands);
            let limit = self.b.ir.scalar_with(Binary::Add, limit, if room.is_some() { 0 } else { LOG_OVERRUN as i64 });
            let room = self.b.ir.scalar(Binary::Sub, limit, self.flow.log);
            least = self.b.ir.scalar(Binary::Or, least, room);
        }
        if let Some(room) = room {
            least = self.b.ir.scalar(Binary::Or, least, room);
        }
        let zero = self.b.ir.integer(0);
        let due = self.b.ir.branch_off(Test::Scalars(Condition::Lt), &[least, zero], true);
        self.b.ir.mark_cold(due);
        let body = std::mem::replace(&mut self.b.ir.current, due);

        let active = self.active.clone().map(|group| (self.position, group));
        let mut places = FxHashMap::default();
        let groups = active.into_iter().chain(self.flow.waiting.clone());
        let groups = groups.map(|(position, group)| self.save_group(position, &group, &mut places)).collect();
        let steps = self.flow.steps.clone();
        self.b.save_parts(STEPS, &steps);
        self.b.ir.save(FUEL, self.flow.fuel);
        let log = self.suspend(Suspension::Pause(groups));

        let mut arguments = parameters.to_vec();
        (arguments[0], arguments[1]) = (self.b.ir.load_field(FUEL), log);
        arguments[2..2 + steps.len()].fill(self.b.ir.constant(Width::Narrow, 0));
        self.b.ir.jump(head, arguments);
        self.b.ir.current = body;
    }

    /// Gives the log's address afterwards.
    pub(super) fn suspend(&mut self, suspension: Suspension) -> Value {
        let number = self.b.ir.integer(self.interface.suspensions.len() as i64);
        self.interface.suspensions.push(suspension);
        self.b.ir.save(SUSPENSION, number);
        self.b.ir.save(LOG, self.flow.log);
        self.b.ir.effect(Op::Suspend, &[]);
        self.b.ir.load_field(LOG)
    }

    fn save_group(&mut self, position: Position, group: &Group, places: &mut FxHashMap<Val, Offset>) -> SavedGroup {
        let bits = self.b.bits(&group.mask);
        let mask = self.save_value(Val::Scalar(bits), places);
        let mut values = Vec::new();
        for (&variable, value) in &group.variables {
            if self.initial.get(&variable) != Some(value) {
                let (ty, is_uniform) = (self.type_of(variable), value.is_uniform());
                let value = if is_uniform { value.clone() } else { Val::Lanes(self.b.parts(value, ty)) };
                values.push(SavedValue { variable, ty, offset: self.save_value(value, places), is_uniform });
            }
        }
        SavedGroup { position, mask, values }
    }

    fn save_value(&mut self, value: Val, places: &mut FxHashMap<Val, Offset>) -> Offset {
        if let Some(offset) = places.get(&value) {
            return *offset;
        }
        if self.dump.len() == places.len() {
            self.dump.push(self.interface.layout.reserve(8 * self.interface.lanes));
        }
        let offset = self.dump[places.len()];
        self.b.save_parts(offset, value.registers());
        places.insert(value, offset);
        offset
    }
}
