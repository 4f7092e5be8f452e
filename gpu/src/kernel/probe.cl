// Computes the operations that devices tend to get wrong, for the host to compare. `probe.rs` gives the layout.

#define PROBE(T, GET, BITS)                                                                                            \
    for (uint number = 0; number < PROBE_CASES; number++, operands += PROBE_OPERANDS, results += PROBE_RESULTS) {      \
        T a = GET(operands[0]), b = GET(operands[1]), c = GET(operands[2]);                                            \
        results[0] = BITS(add_##T(mul_##T(a, b), c));                                                                  \
        results[1] = BITS(add_##T(a, c));                                                                              \
        results[2] = BITS(mul_##T(a, c));                                                                              \
        results[3] = BITS(div_##T(a, b));                                                                              \
        results[4] = BITS(sqrt_##T(a));                                                                                \
        results[5] = BITS(fma_##T(a, b, c));                                                                           \
    }

#define NARROW(bits) as_float((uint)(bits))

APART void probe(global const ulong *operands, global ulong *results) {
    PROBE(f32, NARROW, to_bits_f32)
#if USES_DOUBLE
    PROBE(f64, as_double, to_bits_f64)
#endif
}
