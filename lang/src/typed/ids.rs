//! The numbers by which the parts of a typed program refer to each other.

macro_rules! ids {
    ($($id:ident in $list:ident;)*) => {$(
        #[doc = concat!("A position in [`Program::", stringify!($list), "`](super::Program::", stringify!($list), ").")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $id(pub u32);

        impl $id {
            /// The position, for indexing a parallel list.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    ProcId in procedures;
    VarId in variables;
    StructId in structs;
    InputId in inputs;
    OutputId in outputs;
    SignatureId in signatures;
    DataId in data;
    ExprId in exprs;
    StmtId in stmts;
}
