//! Each rule of the verifier refuses a module that breaks it.

use cmm_vm::bytecode::{
    ArrayRef, BinaryOp, Bound, Call, ConstantArray, Function, Input, InputType, Keyword, Layout, Module, Op, UnaryOp,
};
use cmm_vm::{Scalar, Type, VerifiedModule};

use crate::harness::{function, module};

const INTS: ArrayRef = ArrayRef::Global(0);
const FLOATS: ArrayRef = ArrayRef::Global(1);
const CONSTANT: ArrayRef = ArrayRef::Constant(0);

/// The top level has an `i32` and an `f32`. Function 1 takes an `i32` and an array of `int`, and gives an `i32`.
fn with_code(code: Vec<Op>) -> Module {
    let callee = Function {
        parameters: 1,
        arrays: vec![0],
        array_parameters: 1,
        results: vec![Type::I32],
        ..function(&[Type::I32], vec![])
    };
    Module {
        layouts: vec![Layout::new(vec![Scalar::Int]), Layout::new(vec![Scalar::Float])],
        global_arrays: vec![0, 1],
        constants: vec![ConstantArray { layout: 0, bytes: vec![0; 8] }],
        inputs: vec![Input { name: "xs".into(), ty: InputType::Array(Scalar::Int), default: None }],
        ..module(vec![function(&[Type::I32, Type::F32], code), callee])
    }
}

fn call(function: u32, arrays: &[ArrayRef], results: &[u32]) -> Op {
    Op::Call(Box::new(Call { function, arrays: arrays.to_vec(), results: results.to_vec() }))
}

fn assert_refused(module: Module, cause: &str) {
    let message = VerifiedModule::new(module).expect_err(cause).to_string();
    assert!(message.contains(cause), "{message:?} does not say {cause:?}");
}

#[test]
fn instructions_that_break_a_rule_are_refused() {
    use Op::*;
    VerifiedModule::new(with_code(vec![I32(1), call(1, &[INTS], &[0]), ShareInput(INTS, 0), Copy(INTS, CONSTANT, 0)]))
        .unwrap();
    for (code, cause) in [
        (vec![Set(0)], "instruction 0: an operand is missing"),
        (vec![I32(1), Set(1)], "instruction 1: an operand has the wrong type"),
        (vec![I32(1), I64(1), Binary(BinaryOp::Add), Drop], "wrong type"),
        (vec![I64(1), I64(1), Binary(BinaryOp::Shl), Drop], "wrong type"),
        (vec![F32(1.0), F32(1.0), Binary(BinaryOp::Rem), Drop], "wrong type"),
        (vec![I32(1), Unary(UnaryOp::Sqrt), Drop], "wrong type"),
        (vec![F32(1.0), Load(INTS, 0), Drop], "wrong type"),
        (vec![I32(0), F32(1.0), Store(INTS, 0)], "wrong type"),
        (vec![F32(1.0), call(1, &[INTS], &[0])], "wrong type"),
        (vec![I32(1), I32(2), Set(0), Drop], "leaves operands behind"),
        (vec![I32(1), Block, End, Drop], "leaves operands behind"),
        (vec![I32(1), Return], "leaves operands behind"),
        (vec![I32(1)], "ends inside"),
        (vec![Loop], "ends inside"),
        (vec![End], "no open construct"),
        (vec![Block, Else, End], "no open `if`"),
        (vec![I32(1), If, Else, Else, End], "no open `if`"),
        (vec![Block, Br(1), End], "leaves the function"),
        (vec![Get(2), Drop], "does not have"),
        (vec![GetGlobal(0), Drop], "does not have"),
        (vec![I32(0), Load(INTS, 1), Drop], "does not have"),
        (vec![Clear(ArrayRef::Local(0))], "does not have"),
        (vec![Fail(0)], "does not have"),
        (vec![call(2, &[], &[])], "does not have"),
        (vec![call(0, &[], &[])], "top level cannot be called"),
        (vec![I32(1), call(1, &[FLOATS], &[0])], "arrays do not fit"),
        (vec![I32(1), call(1, &[CONSTANT], &[0])], "arrays do not fit"),
        (vec![I32(1), call(1, &[], &[0])], "arrays do not fit"),
        (vec![I32(1), call(1, &[INTS], &[1])], "locals do not fit"),
        (vec![I32(0), I32(1), Store(CONSTANT, 0)], "constant cannot be changed"),
        (vec![I32(0), Resize(CONSTANT)], "constant cannot be changed"),
        (vec![Copy(CONSTANT, INTS, 0)], "constant cannot be changed"),
        (vec![Copy(FLOATS, INTS, 0)], "different element types"),
        (vec![Copy(INTS, INTS, 1)], "cursor"),
        (vec![Share(FLOATS, 0)], "different element types"),
        (vec![ShareInput(FLOATS, 0)], "different element types"),
        (vec![Op::Input(0), Drop], "input is an array"),
        (vec![OutputText(INTS)], "array of char"),
        (vec![Range(Keyword { bound: Bound::Lower, ty: Type::I32 }), Drop], "does not list"),
    ] {
        assert_refused(with_code(code), cause);
    }
}

#[test]
fn tables_that_break_a_rule_are_refused() {
    type Change = fn(&mut Module);
    let changes: [(Change, &str); 14] = [
        (|module| module.functions.clear(), "no function"),
        (|module| module.functions[0].parameters = 1, "top level has parameters"),
        (|module| module.functions[1].parameters = 2, "more parameters than locals"),
        (|module| module.functions[1].array_parameters = 2, "more array parameters"),
        (|module| module.functions[1].arrays[0] = 2, "without a layout"),
        (|module| module.functions[1].site = 1, "lacks a site"),
        (|module| module.layouts[1] = Layout::new(vec![]), "no fields"),
        (|module| module.layouts[1] = module.layouts[0].clone(), "repeats an earlier"),
        (|module| module.constants[0].bytes.push(0), "does not fit its layout"),
        (|module| module.global_arrays[0] = 2, "no layout"),
        (|module| module.inputs[0].name = "a b".into(), "not a name"),
        (|module| module.inputs[0].default = Some(vec![0]), "wrong size"),
        (|module| module.sites[0].caller = Some(0), "does not come before"),
        (|module| module.sites[0].file = 1, "no file"),
    ];
    for (change, cause) in changes {
        let mut module = with_code(vec![]);
        change(&mut module);
        assert_refused(module, cause);
    }
}
