//! Joins the ways that the code itself can take to a node. Only one is taken at a time, so nothing needs a select, and
//! what is uniform on each stays so.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::Translator;
use super::groups::{Flow, Group};
use crate::lanes::inline::Position;
use crate::lanes::plan::Variable;
use crate::simd::ir::{BlockId, Value};
use crate::simd::values::{Mask, Parts, Val};

/// The block that the ways lead to.
struct JoinBlock {
    block: BlockId,
    predecessors: Vec<BlockId>,
    /// What each way passes for each parameter, or none if any value will do.
    arguments: Vec<(Vec<Option<Value>>, Value)>,
    /// The parameters for which all ways pass something.
    complete: FxHashMap<Vec<Option<Value>>, Value>,
}

impl Translator<'_> {
    pub(super) fn join(&mut self, mut edges: Vec<(BlockId, Flow)>) {
        if let [(block, _)] = edges[..]
            && block + 1 == self.b.ir.graph.blocks.len()
        {
            (self.b.ir.current, self.flow) = edges.remove(0);
            return;
        }
        let (predecessors, flows): (Vec<_>, Vec<_>) = edges.into_iter().unzip();
        let block = self.b.ir.block_after(&predecessors);
        let mut joint = JoinBlock { block, predecessors, arguments: Vec::new(), complete: FxHashMap::default() };

        self.flow.fuel = self.join_registers(&mut joint, flows.iter().map(|flow| Some(flow.fuel)).collect());
        self.flow.log = self.join_registers(&mut joint, flows.iter().map(|flow| Some(flow.log)).collect());
        self.flow.steps =
            self.join_parts(&mut joint, &flows.iter().map(|flow| Some(&flow.steps[..])).collect::<Vec<_>>());
        self.flow.epoch = flows[0].epoch;
        if flows.iter().any(|flow| flow.epoch != flows[0].epoch) {
            self.next_epoch();
        }
        // Groups that every way has go first, so that the others can use their parameters. A variable that two groups
        // agree on then needs no select when they meet.
        let positions: BTreeSet<Position> = flows.iter().flat_map(|flow| flow.waiting.keys().copied()).collect();
        let mut positions = Vec::from_iter(positions);
        positions.sort_by_key(|position| flows.iter().filter(|flow| !flow.waiting.contains_key(position)).count());
        self.flow.waiting = BTreeMap::new();
        for position in positions {
            let groups: Vec<_> = flows.iter().map(|flow| flow.waiting.get(&position)).collect();
            let group = self.join_groups(&mut joint, &groups);
            self.flow.waiting.insert(position, group);
        }

        for (way, &predecessor) in joint.predecessors.iter().enumerate() {
            self.b.ir.current = predecessor;
            let argument = |(passed, parameter): &(Vec<Option<Value>>, Value)| {
                passed[way].unwrap_or_else(|| self.b.ir.undefined(self.b.ir.class(*parameter)))
            };
            let arguments = joint.arguments.iter().map(argument).collect();
            self.b.ir.jump(block, arguments);
        }
        self.b.ir.current = block;
    }

    fn join_groups(&mut self, joint: &mut JoinBlock, groups: &[Option<&Group>]) -> Group {
        let empty = self.b.empty_mask();
        let masks: Vec<_> =
            groups.iter().map(|group| Some(&group.map_or(&empty, |group| &group.mask).parts[..])).collect();
        let mask = Mask { width: empty.width, parts: self.join_parts(joint, &masks) };
        let names: BTreeSet<Variable> =
            groups.iter().flatten().flat_map(|group| group.variables.keys().copied()).collect();
        let join = |variable| {
            let values = groups.iter().map(|group| group.and_then(|group| group.variables.get(&variable)).cloned());
            (variable, self.join_values(joint, variable, values.collect()))
        };
        let variables = names.into_iter().map(join).collect();
        Group { mask, variables, is_occupied: groups.iter().all(|group| group.is_some_and(|group| group.is_occupied)) }
    }

    fn join_values(&mut self, joint: &mut JoinBlock, variable: Variable, mut values: Vec<Option<Val>>) -> Val {
        let first = values.iter().flatten().next().expect("some way has the variable").clone();
        let is_alike = values.iter().flatten().all(|value| *value == first || value.is_uniform() && first.is_uniform());
        if !is_alike {
            for (value, &predecessor) in values.iter_mut().zip(&joint.predecessors) {
                self.b.ir.current = predecessor;
                *value = value.take().map(|value| Val::Lanes(self.b.parts(&value, self.type_of(variable))));
            }
        }
        let registers: Vec<_> = values.iter().map(|value| value.as_ref().map(Val::registers)).collect();
        let registers = self.join_parts(joint, &registers);
        if is_alike { first.with_registers(registers) } else { Val::Lanes(registers) }
    }

    fn join_parts(&mut self, joint: &mut JoinBlock, ways: &[Option<&[Value]>]) -> Parts {
        let count = ways.iter().flatten().next().map_or(0, |parts| parts.len());
        (0..count)
            .map(|part| self.join_registers(joint, ways.iter().map(|way| way.map(|way| way[part])).collect()))
            .collect()
    }

    fn join_registers(&mut self, joint: &mut JoinBlock, passed: Vec<Option<Value>>) -> Value {
        let first = *passed.iter().flatten().next().expect("some way has the value");
        let is_same = passed.iter().flatten().all(|value| *value == first);
        if is_same && self.b.ir.dominates(self.b.ir.graph.definition(first).block, joint.block) {
            return first;
        }
        let is_complete = passed.iter().all(Option::is_some);
        let serves =
            |known: &[Option<Value>]| passed.iter().zip(known).all(|(new, known)| new.is_none() || new == known);
        let known = match is_complete {
            true => joint.complete.get(&passed).copied(),
            false => joint.arguments.iter().find(|(known, _)| serves(known)).map(|(_, parameter)| *parameter),
        };
        known.unwrap_or_else(|| {
            let parameter = self.b.ir.parameter(joint.block, self.b.ir.class(first));
            if is_complete {
                joint.complete.insert(passed.clone(), parameter);
            }
            joint.arguments.push((passed, parameter));
            parameter
        })
    }
}
