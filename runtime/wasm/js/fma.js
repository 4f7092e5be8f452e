// `a * b + c` with one rounding, in integers. The WebAssembly code leaves only operands of extreme size to this.

const view = new DataView(new ArrayBuffer(8));

/**
 * A finite value as digits, and the power of two that they are multiplied by.
 * @param {number} value
 * @returns {[bigint, number]}
 */
function split(value) {
  view.setFloat64(0, Math.abs(value));
  const bits = view.getBigUint64(0);
  const exponent = Number(bits >> 52n);
  const digits = BigInt.asUintN(52, bits) | (exponent > 0 ? 1n << 52n : 0n);
  return [value < 0 ? -digits : digits, Math.max(exponent, 1) - 1075];
}

/**
 * @param {number} a
 * @param {number} b
 * @param {number} c
 */
export function fma(a, b, c) {
  if (!Number.isFinite(a) || !Number.isFinite(b) || a === 0 || b === 0) return a * b + c;
  if (!Number.isFinite(c)) return c;
  const [[aDigits, aPower], [bDigits, bPower], [cDigits, cPower]] = [split(a), split(b), split(c)];
  const power = Math.min(aPower + bPower, cPower);
  const sum = ((aDigits * bDigits) << BigInt(aPower + bPower - power)) + (cDigits << BigInt(cPower - power));
  if (sum === 0n) return 0;

  const magnitude = sum < 0n ? -sum : sum;
  const lastPlace = Math.max(power + magnitude.toString(2).length - 53, -1074);
  const dropped = BigInt(lastPlace - power);
  let digits = magnitude >> dropped;
  if (dropped > 0n) {
    const [rest, half] = [magnitude - (digits << dropped), 1n << (dropped - 1n)];
    if (rest > half || (rest === half && digits % 2n === 1n)) digits += 1n;
  }
  // The leading digit adds one to the exponent, and a carry one more.
  const bits = (BigInt(lastPlace + 1074) << 52n) + digits;
  view.setBigUint64(0, bits < 0x7ffn << 52n ? bits : 0x7ffn << 52n);
  return sum < 0n ? -view.getFloat64(0) : view.getFloat64(0);
}
