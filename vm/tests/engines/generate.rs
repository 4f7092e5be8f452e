//! Random modules that the verifier accepts, including much that no compiler would emit.

use cmm_vm::bytecode::{
    ArrayRef, BinaryOp, Bound, Call, ConstantArray, DebugMark, Function, Input, InputType, Keyword, Layout, Module, Op,
    Site, SourceFile, UnaryOp,
};
use cmm_vm::{Scalar, Type};
use fastrand::Rng;

/// Each function has this many locals of each type, and so has the module globals.
const PER_TYPE: u32 = 3;
const LAYOUTS: u32 = 6;
const LINES: u32 = 200;

const LOWER_BOUND: Keyword = Keyword { bound: Bound::Lower, ty: Type::I32 };

pub fn module(seed: u64) -> Module {
    generate(seed, false)
}

/// A module for a split job: a set-up that reads only a scalar input, then code that reads its range and seed too.
pub fn split_module(seed: u64) -> Module {
    generate(seed, true)
}

fn generate(seed: u64, is_split: bool) -> Module {
    let mut rng = Rng::with_seed(seed);
    let mixed = vec![Scalar::Bool, Scalar::Double, Scalar::Int, Scalar::Float];
    let plain = [Scalar::Char, Scalar::Int, Scalar::Long, Scalar::Float, Scalar::Double];
    let layouts: Vec<_> = plain.into_iter().map(|scalar| vec![scalar]).chain([mixed]).map(Layout::new).collect();
    let constants = (0..LAYOUTS).map(|layout| {
        let size = rng.usize(20..50) * layouts[layout as usize].stride() as usize;
        ConstantArray { layout, bytes: std::iter::repeat_with(|| rng.u8(..)).take(size).collect() }
    });
    let default = (0..40i32).flat_map(i32::to_le_bytes).collect();
    let mut module = Module {
        inputs: vec![Input { name: "xs".into(), ty: InputType::Array(Scalar::Int), default: Some(default) }],
        constants: constants.collect(),
        layouts,
        globals: slot_types(),
        global_arrays: (0..LAYOUTS).collect(),
        strings: vec!["failed".into()],
        files: vec![SourceFile { name: "generated".into(), built_in: false }],
        sites: (1..=LINES).map(|line| Site { file: 0, line, procedure: None, caller: None, axis: None }).collect(),
        ..Module::default()
    };
    if is_split {
        module.inputs.push(Input { name: "k".into(), ty: InputType::Scalar(Scalar::Int), default: None });
        module.keywords.push(LOWER_BOUND);
    }
    module.functions = (0..rng.usize(1..5)).map(|index| signature(&mut rng, index == 0)).collect();
    for index in 0..module.functions.len() {
        let code = Body::write(&module, index, &mut rng);
        module.functions[index].sites = (0..code.len() as u32).map(|position| position % LINES).collect();
        module.functions[index].code = code;
    }
    module
}

/// Slot `n` has the type numbered `n % 4`.
fn slot_types() -> Vec<Type> {
    Type::ALL.repeat(PER_TYPE as usize)
}

fn signature(rng: &mut Rng, is_top_level: bool) -> Function {
    let most = usize::from(!is_top_level);
    let arrays: Vec<_> = (0..rng.usize(..4)).map(|_| rng.u32(..LAYOUTS)).collect();
    Function {
        locals: slot_types(),
        parameters: rng.usize(..=most * 10) as u32,
        array_parameters: if rng.bool() { most * arrays.len() } else { rng.usize(..=most * arrays.len()) } as u32,
        arrays,
        results: (0..rng.usize(..=most * 3)).map(|_| Type::ALL[rng.usize(..4)]).collect(),
        ..Function::default()
    }
}

struct Body<'a> {
    module: &'a Module,
    function: &'a Function,
    rng: &'a mut Rng,
    code: Vec<Op>,
    /// For each open construct, whether it is a loop.
    open: Vec<bool>,
    /// The counter of the innermost counted loop, which indices like to use.
    counter: Option<u32>,
    /// Whether to keep to what a loop can do for several elements at once.
    elementwise: bool,
    /// Whether to keep to what a set-up can do. In a split module, the functions with odd numbers do.
    is_setup: bool,
}

impl<'a> Body<'a> {
    fn write(module: &'a Module, index: usize, rng: &'a mut Rng) -> Vec<Op> {
        let function = &module.functions[index];
        let is_setup = !module.keywords.is_empty() && (index == 0 || index % 2 == 1);
        let (code, open) = (Vec::new(), Vec::new());
        let mut body = Body { module, function, rng, code, open, counter: None, elementwise: false, is_setup };
        let own = (function.array_parameters..function.arrays.len() as u32).map(ArrayRef::Local);
        for array in own.chain((0..if index == 0 { LAYOUTS } else { 0 }).map(ArrayRef::Global)) {
            body.fill(array);
        }
        if index == 0 && is_setup {
            body.statements(6);
            body.is_setup = false;
            if body.rng.bool() {
                let slot = body.slot(Type::I32);
                body.code.extend([Op::Range(LOWER_BOUND), Op::Set(slot)]);
            }
            body.statements(5);
            body.code.extend([Op::Seed, Op::Output(Scalar::Long)]);
        } else {
            body.statements(if index == 0 { 14 } else { 6 });
        }
        if index == 0 {
            body.output_everything();
        } else {
            body.leave();
        }
        body.code
    }

    /// Gives an array the contents of a constant, by sharing or by copying them.
    fn fill(&mut self, array: ArrayRef) {
        let constant = self.layout(array);
        if self.rng.u8(..4) == 0 {
            return self.code.push(if constant == 1 { Op::ShareInput(array, 0) } else { Op::Share(array, constant) });
        }
        let length = Op::I32(self.rng.i32(36..70));
        self.code.extend([
            length,
            Op::Resize(array),
            Op::I32(0),
            Op::Set(8),
            Op::Copy(array, ArrayRef::Constant(constant), 8),
        ]);
    }

    fn output_everything(&mut self) {
        for (slot, ty) in (0..).zip(slot_types()) {
            self.code.extend([Op::Get(slot), Op::Output(scalar(ty)), Op::GetGlobal(slot), Op::Output(scalar(ty))]);
        }
        for (layout, array) in (0..LAYOUTS).map(|index| (index as usize, ArrayRef::Global(index))) {
            self.code.extend([Op::I32(0), Op::Set(0), Op::Block, Op::Loop, Op::Get(0), Op::Length(array)]);
            self.code.extend([Op::Binary(BinaryOp::Ge), Op::BrIf(1)]);
            for (field, scalar) in (0..).zip(self.module.layouts[layout].fields()) {
                self.code.extend([Op::Get(0), Op::Load(array, field), Op::Output(*scalar)]);
            }
            self.code.extend([
                Op::Get(0),
                Op::I32(1),
                Op::Binary(BinaryOp::Add),
                Op::Set(0),
                Op::Br(0),
                Op::End,
                Op::End,
            ]);
        }
    }

    fn statements(&mut self, most: usize) {
        for _ in 0..self.rng.usize(1..=most) {
            self.statement();
        }
    }

    fn statement(&mut self) {
        let ty = self.ty();
        let array = self.array(false);
        let kind = self.rng.u32(
            ..if self.elementwise {
                40
            } else if self.open.len() > 3 {
                72
            } else {
                100
            },
        );
        let op = match kind {
            45..52 | 57 if self.is_setup => return,
            0..14 => self.with(&[ty], |body| Op::Set(body.slot(ty))),
            14..18 => {
                let (slot, op) =
                    (self.slot(ty), self.pick(&[BinaryOp::Add, BinaryOp::Min, BinaryOp::Max, BinaryOp::Sub]));
                self.code.push(Op::Get(slot));
                self.expression(ty, 2);
                self.code.push(Op::Binary(op));
                Op::Set(slot)
            }
            18..40 => {
                let (field, scalar) = self.field(array);
                self.index();
                self.with(&[scalar.slot_type()], |_| Op::Store(array, field))
            }
            40..45 => self.with(&[ty], |body| Op::SetGlobal(body.slot(ty))),
            45..52 => {
                let scalar = self.pick(&Scalar::ALL);
                self.with(&[scalar.slot_type()], |body| {
                    if body.rng.u8(..5) == 0 { Op::Debug(scalar) } else { Op::Output(scalar) }
                })
            }
            52..54 => Op::Copy(array, self.array_of(self.layout(array), true), self.slot(Type::I32)),
            54..56 => {
                self.masked(Type::I32, 63);
                self.code.extend([Op::I32(self.rng.i32(-1..60)), Op::Binary(BinaryOp::Add)]);
                Op::Resize(array)
            }
            56 => return self.fill(array),
            57 => {
                let text = self.array_of(0, true);
                self.pick(&[Op::OutputText(text), Op::DebugText(text), Op::DebugMark(DebugMark::End), Op::Clear(array)])
            }
            58 => self.with(&[ty], |_| Op::Drop),
            59..63 => match self.rng.choice(0..self.open.len()) {
                Some(level) if !self.open[level] || self.rng.u8(..8) == 0 => {
                    self.condition();
                    Op::BrIf((self.open.len() - 1 - level) as u32)
                }
                _ => return,
            },
            63..72 => return self.call(),
            72..84 => return self.choice(),
            84..97 => return self.counted_loop(),
            _ => {
                let is_loop = self.rng.bool();
                self.code.push(if is_loop { Op::Loop } else { Op::Block });
                self.nested(is_loop);
                Op::End
            }
        };
        self.code.push(op);
    }

    fn with(&mut self, operands: &[Type], op: impl FnOnce(&mut Self) -> Op) -> Op {
        operands.iter().for_each(|ty| self.expression(*ty, 3));
        op(self)
    }

    fn nested(&mut self, is_loop: bool) {
        self.open.push(is_loop);
        self.statements(4);
        self.open.pop();
    }

    fn choice(&mut self) {
        self.condition();
        self.code.push(Op::If);
        self.nested(false);
        match self.rng.u8(..60) {
            0 => self.code.push(Op::Fail(0)),
            1 => self.code.extend([Op::Get(1), Op::FailRandom]),
            2..6 => self.leave(),
            6..30 => {
                self.code.push(Op::Else);
                self.nested(false);
            }
            _ => {}
        }
        self.code.push(Op::End);
    }

    fn counted_loop(&mut self) {
        use BinaryOp::*;
        let counter = self.slot(Type::I32);
        let origin = if self.rng.u8(..12) == 0 { self.pick(&[i32::MAX - 20, i32::MIN + 5, -3]) } else { 0 };
        let (low, high) = (origin.wrapping_add(self.rng.i32(..4).max(0)), origin.wrapping_add(self.rng.i32(0..36)));
        let (start, end, step, test) = match self.rng.u8(..8) {
            0 => (high, low, -self.rng.i32(1..3), self.pick(&[Gt, Ge, Ne])),
            1 => (low, high, self.rng.i32(2..5), self.pick(&[Lt, Le])),
            _ => (low, high, 1, self.pick(&[Lt, Lt, Le, Ne])),
        };
        let bound = match self.rng.u8(..4) {
            0 => Op::Length(self.array(true)),
            1 => Op::I32(end),
            _ => {
                let slot = self.slot(Type::I32);
                self.code.extend([Op::I32(end), Op::Set(slot)]);
                Op::Get(slot)
            }
        };
        self.code.extend([Op::I32(start), Op::Set(counter), Op::Loop]);
        let outer = self.counter.replace(counter);
        self.elementwise = self.rng.bool();
        self.nested(true);
        (self.counter, self.elementwise) = (outer, false);
        self.code.extend([Op::Get(counter), Op::I32(step), Op::Binary(Add), Op::Set(counter), Op::Get(counter), bound]);
        self.code.extend([Op::Binary(test), Op::BrIf(0), Op::End]);
    }

    fn call(&mut self) {
        let Some(function) = self.rng.choice(1..self.module.functions.len()) else { return };
        let function = if self.is_setup { (function - 1) | 1 } else { function };
        let callee = &self.module.functions[function];
        let arrays =
            callee.arrays[..callee.array_parameters as usize].iter().map(|layout| self.array_of(*layout, false));
        let arrays = arrays.collect();
        let results = callee.results.iter().map(|ty| self.slot(*ty)).collect();
        let call = Op::Call(Box::new(Call { function: function as u32, arrays, results }));
        // A budget in a global ends most recursion.
        self.code.extend([Op::GetGlobal(8), Op::I32(1), Op::Binary(BinaryOp::Add), Op::SetGlobal(8)]);
        self.code.extend([Op::GetGlobal(8), Op::I32(60), Op::Binary(BinaryOp::Lt), Op::If]);
        let call = self.with(&callee.locals[..callee.parameters as usize], |_| call);
        self.code.extend([call, Op::End]);
    }

    fn leave(&mut self) {
        let op = self.with(&self.function.results, |_| Op::Return);
        self.code.push(op);
    }

    fn condition(&mut self) {
        let (ty, op) = (self.ty(), self.pick(&BinaryOp::ALL[BinaryOp::Eq as usize..]));
        self.expression(ty, 2);
        self.expression(ty, 1);
        self.code.push(Op::Binary(op));
    }

    fn masked(&mut self, ty: Type, mask: i32) {
        self.expression(ty, 1);
        self.code.extend([Op::I32(mask), Op::Convert(ty), Op::Binary(BinaryOp::And)]);
    }

    /// Nearly always within bounds, so that runs last.
    fn index(&mut self) {
        match (self.counter, self.rng.u32(..if self.elementwise { 500 } else { 700 })) {
            (_, 0) => self.expression(Type::I32, 1),
            (_, 1) => self.expression(Type::I64, 1),
            (Some(counter), 2..300) => self.code.push(Op::Get(counter)),
            (Some(counter), 300..450) => {
                let op = self.pick(&[
                    BinaryOp::Add,
                    BinaryOp::Add,
                    BinaryOp::Add,
                    BinaryOp::Mul,
                    BinaryOp::Sub,
                    BinaryOp::Shl,
                ]);
                self.code.extend([Op::Get(counter), Op::I32(self.rng.i32(0..3)), Op::Binary(op)]);
            }
            (Some(counter), 450..470) => self.code.extend([Op::I32(35), Op::Get(counter), Op::Binary(BinaryOp::Sub)]),
            (_, 470..520) => self.code.push(Op::I32(self.rng.i32(0..20))),
            (_, number) => self.masked(Type::ALL[usize::from(number % 4 == 0)], 15),
        }
    }

    fn expression(&mut self, ty: Type, depth: u32) {
        let other = if self.elementwise && self.rng.u8(..8) > 0 { ty } else { self.ty() };
        let op = match self.rng.u32(..if depth == 0 { 9 } else { 30 }) {
            0 if !self.module.keywords.is_empty() => {
                let choices = [Op::Input(1), Op::Range(LOWER_BOUND), Op::Seed];
                let parameter = self.pick(&choices[..if self.is_setup { 1 } else { 3 }]);
                self.code.push(parameter);
                Op::Convert(ty)
            }
            0..5 => Op::Get(self.slot(ty)),
            5 => Op::GetGlobal(self.slot(ty)),
            6..9 => self.constant(ty),
            9..15 => {
                let layout = match ty {
                    Type::I32 => self.rng.u32(..2),
                    _ => ty as u32 + 1,
                };
                let array = if self.rng.u8(..8) == 0 { self.array(true) } else { self.array_of(layout, true) };
                let (field, _) = self.field(array);
                self.index();
                self.code.push(Op::Load(array, field));
                Op::Convert(ty)
            }
            15..25 => {
                let ops: Vec<_> = BinaryOp::ALL.iter().filter(|op| op.result(other).is_some()).copied().collect();
                let op = if self.rng.bool() { self.pick(&ops[..3]) } else { self.pick(&ops) };
                self.expression(other, depth - 1);
                self.expression(if op.is_shift() { Type::I32 } else { other }, depth - 1);
                if matches!(op, BinaryOp::Div | BinaryOp::Rem) && other.is_integer() && self.rng.u8(..40) > 0 {
                    self.code.extend([Op::I32(1), Op::Convert(other), Op::Binary(BinaryOp::Or)]);
                }
                self.code.push(Op::Binary(op));
                Op::Convert(ty)
            }
            25..28 => {
                let ops: Vec<_> = UnaryOp::ALL.iter().filter(|op| op.result(other).is_some()).copied().collect();
                self.expression(other, depth - 1);
                let op = self.pick(&ops);
                self.code.push(Op::Unary(op));
                Op::Convert(ty)
            }
            28 if !ty.is_integer() => {
                (0..3).for_each(|_| self.expression(ty, depth - 1));
                Op::Fma
            }
            _ => {
                if self.rng.bool() {
                    self.condition_over(ty, depth - 1)
                } else {
                    self.expression(Type::I32, depth - 1)
                }
                (0..2).for_each(|_| self.expression(ty, depth - 1));
                Op::Select
            }
        };
        self.code.push(op);
    }

    fn condition_over(&mut self, ty: Type, depth: u32) {
        (0..2).for_each(|_| self.expression(ty, depth));
        let op = self.pick(&BinaryOp::ALL[BinaryOp::Eq as usize..]);
        self.code.push(Op::Binary(op));
    }

    fn constant(&mut self, ty: Type) -> Op {
        let small = self.rng.i64(-9..10);
        let integer = self.pick(&[
            small,
            small,
            small,
            -1,
            32,
            64,
            i32::MIN.into(),
            i32::MAX.into(),
            i64::MIN,
            i64::MAX,
            1 << 32,
        ]);
        let half = small as f64 / 2.0;
        let floating = self.pick(&[
            half,
            half,
            half,
            0.1,
            -0.0,
            f64::NAN,
            -f64::NAN,
            f64::INFINITY,
            1e-42,
            3e9,
            -1e19,
            0.5f64.next_down(),
        ]);
        [Op::I32(integer as i32), Op::I64(integer), Op::F32(floating as f32), Op::F64(floating)][ty as usize].clone()
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    fn ty(&mut self) -> Type {
        self.pick(&Type::ALL)
    }

    /// Seldom the counter, so that most counted loops stay that.
    fn slot(&mut self, ty: Type) -> u32 {
        let slot = self.rng.u32(..PER_TYPE) * 4 + ty as u32;
        if self.counter == Some(slot) && self.rng.u8(..10) > 0 { self.slot(ty) } else { slot }
    }

    fn array(&mut self, may_be_constant: bool) -> ArrayRef {
        let layout = self.rng.u32(..LAYOUTS);
        self.array_of(layout, may_be_constant)
    }

    fn array_of(&mut self, layout: u32, may_be_constant: bool) -> ArrayRef {
        let locals = (0..)
            .zip(&self.function.arrays)
            .filter(|(_, own)| **own == layout)
            .map(|(index, _)| ArrayRef::Local(index));
        let options: Vec<_> = locals
            .chain([ArrayRef::Global(layout)])
            .chain(may_be_constant.then_some(ArrayRef::Constant(layout)))
            .collect();
        self.pick(&options)
    }

    fn layout(&self, array: ArrayRef) -> u32 {
        match array {
            ArrayRef::Local(index) => self.function.arrays[index as usize],
            ArrayRef::Global(layout) | ArrayRef::Constant(layout) => layout,
        }
    }

    fn field(&mut self, array: ArrayRef) -> (u32, Scalar) {
        let fields = self.module.layouts[self.layout(array) as usize].fields();
        let field = self.rng.usize(..fields.len());
        (field as u32, fields[field])
    }
}

fn scalar(ty: Type) -> Scalar {
    Scalar::ALL[ty as usize + 2]
}
