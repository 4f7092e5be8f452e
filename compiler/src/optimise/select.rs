//! Replaces a branch with `select` where it only chooses between two cheap values for one local, or skips a few moves.

use cmm_vm::Type;
use cmm_vm::bytecode::{BinaryOp, UnaryOp};

use crate::ir::{Function, Instr, Kind, Local, OpenLoops, Operand, Pure, Test, Usage, loops};

/// The most instructions in an arm. Processors have no `select` for floating values, so those gain less.
const MAX_INTEGER_ARM: usize = 2;
const MAX_FLOATING_ARM: usize = 1;

/// The most moves that one branch may skip, as in a swap or in keeping a minimum with its place.
const MAX_MOVES: usize = 4;

/// An innermost loop of up to this many instructions may run in vector lanes once it has no branches, so there even a
/// choice that gains nothing by itself is replaced.
const SHORT_LOOP: usize = 32;

/// A branch and its arms, of which the last instruction sets `result`. An empty arm leaves it as it is.
struct Choice<'a> {
    result: Local,
    not_taken: &'a [Instr],
    taken: &'a [Instr],
    /// How many instructions it spans, up to the label where the arms meet.
    length: usize,
}

impl Choice<'_> {
    /// Whether it adds 1 to an `int` or leaves it.
    fn is_count(&self, locals: &[Type]) -> bool {
        let ([step], []) = (self.not_taken, self.taken) else { return false };
        matches!(step.kind, Kind::Set(_, Pure::Binary(BinaryOp::Add)))
            && locals[self.result.index()] == Type::I32
            && step.operands[..] == [self.result.into(), Operand::int(1)]
    }
}

/// Tells whether there were any.
pub fn replace_branches(function: &mut Function) -> bool {
    let usage = function.usage();
    let mut jumps = vec![0; function.labels as usize];
    function.code.iter().filter_map(Instr::target).for_each(|label| jumps[label.index()] += 1);
    let loops = loops(function);
    let mut open = OpenLoops::new(&loops);
    let code = std::mem::take(&mut function.code);
    let mut rest = &code[..];
    let mut replaced = false;
    while let [first, ..] = rest {
        let around = open.at(code.len() - rest.len()).last().map(|number| loops[*number]);
        let is_eager = around.is_some_and(|around| around.innermost && around.last - around.head <= SHORT_LOOP);
        if let Kind::Branch(test, _) = first.kind
            && let Some(moves) = skipped_moves(rest, &function.locals).filter(|_| around.is_some())
        {
            move_conditionally(function, first, test, moves, &usage);
            (rest, replaced) = (&rest[1 + moves.len()..], true);
            continue;
        }
        let choice = find_choice(rest, &function.locals, &usage, &jumps, is_eager);
        match (&choice, &first.kind) {
            (Some(choice), Kind::Branch(test, _)) => {
                let condition = function.new_local(Type::I32);
                let choose = |function: &mut Function, result: Local, mut arms: [Operand; 2]| {
                    if test.holds {
                        arms.reverse();
                    }
                    function.code.extend([
                        Instr::new(Kind::Set(condition, Pure::Binary(test.comparison)), &first.operands, first.site),
                        Instr::new(Kind::Set(result, Pure::Select), &[condition.into(), arms[0], arms[1]], first.site),
                    ]);
                };
                if choice.is_count(&function.locals) {
                    // Adding the test's 0 or 1 is shorter than choosing between two sums.
                    let term = function.new_local(Type::I32);
                    choose(function, term, [Operand::int(1), Operand::int(0)]);
                    let add = Kind::Set(choice.result, Pure::Binary(BinaryOp::Add));
                    function.code.push(Instr::new(add, &[choice.result.into(), term.into()], first.site));
                } else {
                    let arms = [choice.not_taken, choice.taken].map(|arm| speculate(function, arm, choice.result));
                    choose(function, choice.result, arms);
                }
                replaced = true;
            }
            _ => function.code.push(first.clone()),
        }
        rest = &rest[choice.map_or(1, |choice| choice.length)..];
    }
    replaced
}

/// The moves that a branch skips, if there are several and nothing else. Of floating ones, only a minimum or maximum
/// of the compared values has an instruction.
fn skipped_moves<'a>(code: &'a [Instr], locals: &[Type]) -> Option<&'a [Instr]> {
    let [branch @ Instr { kind: Kind::Branch(test, target), .. }, rest @ ..] = code else { return None };
    let is_cheap_move = |instr: &&Instr| {
        let Kind::Set(to, Pure::Move) = instr.kind else { return false };
        let is_extreme = !test.holds
            && matches!(test.comparison, BinaryOp::Lt | BinaryOp::Gt)
            && [to.into(), instr.operands[0]].iter().all(|operand| branch.operands.contains(operand));
        locals[to.index()].is_integer() || is_extreme
    };
    let count = rest.iter().take(MAX_MOVES).take_while(is_cheap_move).count();
    (count > 1 && matches!(rest[count].kind, Kind::Label(join) if join == *target)).then_some(&rest[..count])
}

fn move_conditionally(function: &mut Function, branch: &Instr, test: Test, moves: &[Instr], usage: &[Usage]) {
    let condition = function.new_local(Type::I32);
    function.code.push(Instr::new(Kind::Set(condition, Pure::Binary(test.comparison)), &branch.operands, branch.site));
    for instr in moves {
        let to = instr.writes()[0];
        // A local that has no other write is read only among these moves.
        if usage[to.index()].writes == 1 {
            function.code.push(instr.clone());
            continue;
        }
        let [if_holds, otherwise] =
            if test.holds { [to.into(), instr.operands[0]] } else { [instr.operands[0], to.into()] };
        function.code.push(Instr::new(
            Kind::Set(to, Pure::Select),
            &[condition.into(), if_holds, otherwise],
            instr.site,
        ));
    }
}

fn find_choice<'a>(
    code: &'a [Instr],
    locals: &[Type],
    usage: &[Usage],
    jumps: &[u32],
    is_eager: bool,
) -> Option<Choice<'a>> {
    let Kind::Branch(_, target) = code[0].kind else { return None };
    let arm = |code: &'a [Instr]| {
        let length = code.iter().take(MAX_INTEGER_ARM).take_while(|instr| is_cheap(instr, locals)).count();
        let (last, temporaries) = code[..length].split_last()?;
        let result = last.writes()[0];
        let fits = locals[result.index()].is_integer() || length <= MAX_FLOATING_ARM;
        let is_private = |instr: &Instr| usage[instr.writes()[0].index()].writes == 1;
        (fits && temporaries.iter().all(is_private)).then_some((result, code.split_at(length)))
    };
    let (result, (not_taken, rest)) = arm(&code[1..])?;
    match rest {
        [Instr { kind: Kind::Label(join), .. }, ..] if *join == target => {
            let worth_it = is_eager || not_taken.len() == 1 && locals[result.index()].is_integer();
            worth_it.then_some(Choice { result, not_taken, taken: &[], length: not_taken.len() + 1 })
        }
        [Instr { kind: Kind::Jump(join), .. }, Instr { kind: Kind::Label(other), .. }, rest @ ..]
            if *other == target && jumps[target.index()] == 1 =>
        {
            let (same, (taken, rest)) = arm(rest)?;
            let meets = same == result && matches!(rest[0].kind, Kind::Label(label) if label == *join);
            meets.then_some(Choice { result, not_taken, taken, length: not_taken.len() + taken.len() + 3 })
        }
        _ => None,
    }
}

fn is_cheap(instr: &Instr, locals: &[Type]) -> bool {
    match instr.kind {
        Kind::Set(_, Pure::Binary(BinaryOp::Div | BinaryOp::Rem)) => {
            instr.is_harmless(locals) && instr.operands[1].as_integer().is_some_and(|divisor| divisor.count_ones() == 1)
        }
        Kind::Set(local, Pure::Convert(_)) => {
            let from = match instr.operands[0] {
                Operand::Local(from) => locals[from.index()],
                Operand::Constant(ty, _) => ty,
            };
            from.is_integer() && locals[local.index()].is_integer()
        }
        Kind::Set(_, pure) => {
            matches!(pure, Pure::Move | Pure::Binary(_) | Pure::Unary(UnaryOp::Neg | UnaryOp::Abs | UnaryOp::Not))
        }
        _ => false,
    }
}

/// Appends an arm so that it leaves `result` alone, and gives the value that it would have left there.
fn speculate(function: &mut Function, arm: &[Instr], result: Local) -> Operand {
    let Some((last, temporaries)) = arm.split_last() else { return result.into() };
    let value = function.new_local(function.locals[result.index()]);
    let mut last = last.clone();
    last.map_writes(|_| value);
    function.code.extend(temporaries.iter().cloned().chain([last]));
    value.into()
}
