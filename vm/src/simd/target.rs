//! Which vector registers code is compiled for.

/// A set of vector instructions that this processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VectorTarget {
    pub(crate) isa: Isa,
    /// Whether one instruction counts the one bits of each element.
    pub(crate) has_popcount: bool,
    pub(crate) has_fma: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "the wider registers are those of x86-64"))]
pub(crate) enum Isa {
    /// 128 bits, through Cranelift.
    Portable,
    Avx2,
    Avx512,
}

impl VectorTarget {
    /// All that this processor has, the widest first.
    #[cfg(target_arch = "x86_64")]
    pub fn available() -> Vec<VectorTarget> {
        use std::arch::is_x86_feature_detected as has;
        let has_fma = has!("fma");
        let avx2 = has!("avx2") && has_fma && has!("bmi1") && has!("bmi2") && has!("popcnt");
        let avx512 = avx2 && has!("avx512f") && has!("avx512dq") && has!("avx512vl") && has!("avx512cd");
        let all = [(Isa::Avx512, avx512), (Isa::Avx2, avx2), (Isa::Portable, has!("sse4.2"))];
        let target = |isa| VectorTarget { isa, has_popcount: isa == Isa::Avx512 && has!("avx512vpopcntdq"), has_fma };
        all.into_iter().filter(|(_, is_there)| *is_there).map(|(isa, _)| target(isa)).collect()
    }

    /// All that this processor has, the widest first.
    #[cfg(not(target_arch = "x86_64"))]
    pub fn available() -> Vec<VectorTarget> {
        let neon = VectorTarget { isa: Isa::Portable, has_popcount: false, has_fma: true };
        cfg!(all(target_arch = "aarch64", target_endian = "little")).then_some(neon).into_iter().collect()
    }

    /// The width of a register.
    pub fn bits(self) -> u32 {
        match self.isa {
            Isa::Portable => 128,
            Isa::Avx2 => 256,
            Isa::Avx512 => 512,
        }
    }

    pub(crate) fn bytes(self) -> usize {
        self.bits() as usize / 8
    }

    /// Whether masks have registers of their own. Otherwise a mask is a vector whose elements are all ones or all zeros.
    pub(crate) fn has_mask_registers(self) -> bool {
        self.isa == Isa::Avx512
    }
}
