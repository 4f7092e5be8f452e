//! Every pure instruction of the opcode table, on the values where devices tend to differ.

use cmm_vm::bytecode::{BinaryOp, Function, Input, InputType, Module, Op, Site, SourceFile, UnaryOp};
use cmm_vm::{Limits, Scalar, Type};

use crate::support::{Job, KERNELS, options};

const SCALARS: [Scalar; 4] = [Scalar::Int, Scalar::Long, Scalar::Float, Scalar::Double];
const VALUES: u64 = 26;

/// The bits of an awkward value.
fn awkward(ty: Type, index: u64) -> u64 {
    // The last few lie just beside a tie when they are rounded to `float` or `double`.
    #[rustfmt::skip]
    const INTEGERS: [i64; VALUES as usize] = [
        0, 1, -1, 2, -2, 7, -7, 31, 32, 33, 63, 64, 65, 0x7FFF_FFFF, -0x8000_0000, 0xFFFF_FFFF, 0x1_0000_0000, i64::MAX,
        i64::MIN, 0x100_0001, 0x4000_0040_0000_0001, 0x4000_0040_0000_0000, -0x4000_00BF_FFFF_FFFF, 0x20_0000_0000_0001,
        0x4000_0000_0000_0201, 0x1234_5678_9ABC_DEF1,
    ];
    #[rustfmt::skip]
    const FLOATING: [f64; VALUES as usize] = [
        0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.5, -0.3, 0.49999997, 0.49999999999999994, 3.0, 0.1, 1e-40, 5e-324, 3e38, 1e308,
        2147483648.0, -2147483649.0, 2147483520.0, 9.223372036854776e18, -9.3e18, 8388609.0, 4503599627370497.0,
        f64::INFINITY, f64::NEG_INFINITY, -f64::NAN,
    ];
    let index = (index % VALUES) as usize;
    match ty {
        Type::I32 => u64::from(INTEGERS[index] as u32),
        Type::I64 => INTEGERS[index] as u64,
        Type::F32 => (FLOATING[index] as f32).to_bits().into(),
        Type::F64 => FLOATING[index].to_bits(),
    }
}

/// Outputs every operation on the inputs, which are three of each type. Integer divisions come last, as they may trap.
fn module() -> Module {
    let input = |ty: Type, index: u32| Op::Input(3 * ty as u32 + index);
    let output = |ty: Type| Op::Output(SCALARS[ty as usize]);
    let (mut code, mut divisions) = (Vec::new(), Vec::new());
    for ty in Type::ALL {
        for &op in UnaryOp::ALL {
            code.extend(op.result(ty).into_iter().flat_map(|result| [input(ty, 0), Op::Unary(op), output(result)]));
        }
        for (&op, result) in BinaryOp::ALL.iter().filter_map(|op| Some((op, op.result(ty)?))) {
            let operation = [input(ty, 0), input(if op.is_shift() { Type::I32 } else { ty }, 1), Op::Binary(op)];
            if op.is_comparison() {
                code.extend(operation.iter().cloned().chain([Op::If, Op::I32(2), Op::Output(Scalar::Bool), Op::End]));
            }
            let traps = ty.is_integer() && matches!(op, BinaryOp::Div | BinaryOp::Rem);
            if traps { &mut divisions } else { &mut code }.extend(operation.into_iter().chain([output(result)]));
        }
        code.extend(Type::ALL.into_iter().flat_map(|to| [input(ty, 0), Op::Convert(to), output(to)]));
        code.extend([input(Type::I32, 2), input(ty, 0), input(ty, 1), Op::Select, output(ty)]);
        if !ty.is_integer() {
            let [a, b, c] = [0, 1, 2].map(|index| input(ty, index));
            code.extend([a.clone(), b.clone(), c, Op::Fma, output(ty)]);
            // Fused, this would give the product's rounding error instead of zero.
            let product = [a, b, Op::Binary(BinaryOp::Mul)];
            code.extend([&product[..], &product, &[Op::Binary(BinaryOp::Sub), output(ty)]].concat());
        }
    }
    code.extend(divisions);
    let inputs = (0..12).map(|index| Input {
        name: format!("x{index}"),
        ty: InputType::Scalar(SCALARS[index / 3]),
        default: None,
    });
    Module {
        inputs: inputs.collect(),
        functions: vec![Function { sites: vec![0; code.len()], code, ..Function::default() }],
        files: vec![SourceFile { name: "arithmetic".to_owned(), built_in: false }],
        sites: vec![Site { file: 0, line: 1, procedure: None, caller: None }],
        ..Module::default()
    }
}

#[test]
fn every_operation_gives_the_bits_that_the_cpu_gives() {
    let mut job = Job::new(module(), Limits::default());
    job.input = Box::new(|microtask, input| {
        let index = [microtask, microtask / VALUES, microtask * 7 / 5][input as usize % 3];
        awkward(Type::ALL[input as usize / 3], index)
    });
    for kernel in KERNELS {
        job.check(&options(kernel), 0..VALUES * VALUES);
    }
}
