//! Imports of the standard modules, and calls of all that they declare.

use super::Generator;
use super::types::Type;

/// Each module with any that it needs, and statements that use it.
/// `$` and a letter stand for a value: see [`Generator::argument`].
#[rustfmt::skip]
const MODULES: &[(&str, &[&str])] = &[
    ("math", &[
        "<<($d * PI), E, PI_F, E_F, INFINITY, NAN", "<<($i + INT_MIN), INT_MAX, LONG_MIN, LONG_MAX",
        "<<clamp($d, $d, $d)", "<<clampF($f, $f, $f)", "<<clampI($i, $i, $i)", "<<hypot($d, $d)", "<<hypotF($f, $f)",
        "<<gcd($l, $l)", "<<erf($d)", "<<erfc($d)", "<<lgamma($d)",
    ]),
    ("vec", &[
        "<<add($v, $v)", "<<sub($v, $v)", "<<mul($v, $v).y", "<<scale($v, $f)", "<<dot($v, $v)", "<<cross($v, $v)",
        "<<norm($v)", "<<distance($v, $v)", "<<normalize($v)", "<<lerp($v, $v, $f)", "<<reflect($v, $v)",
    ]),
    ("complex", &[
        "<<cadd($z, $z)", "<<csub($z, $z)", "<<cmul($z, $z)", "<<cdiv($z, $z)", "<<cscale($z, $d)", "<<conj($z).im",
        "<<cabs($z)", "<<cnorm($z)", "<<carg($z)", "<<polar($d, $d)", "<<cexp($z)", "<<clog($z)", "<<csqrt($z)",
    ]),
    ("stats", &[
        "<<normal()", "<<normalF()", "<<exponential()", "<<exponentialF()", "<<normalCdf($d)", "<<mean($D)",
        "<<variance($D)", "<<stddev($D)", "<<quantile($D, 0.3)", "<<quantile($D, $d)", "<<median($D)", "<<sum($D)",
        "<<normalInv($d)", "<<normalInv(random(double))", "<<gamma(abs($d) + 0.1, 2)", "<<beta(0.5, abs($d) + 0.1)",
        "<<poisson(abs($d))", "<<binomial(abs($l), 0.3)", "<<binomial($n, $d)",
    ]),
    ("sort", &[
        "sort($D)", "sortF($F)", "sortI($I)", "sortL($L)", "argsort($I, $D)", "argsortF($I, $F)", "argsortI($I, $I)",
        "argsortL($I, $L)",
    ]),
    ("sobol", &["<<sobol($i & 0xFFFF, $n)", "<<sobolScrambled(ushr($l, 32), SOBOL_DIMENSIONS - 1, $l)"]),
    ("fft complex", &[
        "{ Complex[] zs; rfft(zs, $D); fft(zs); <<zs; }", "{ Complex[] zs := {$z, $z, $z}; ifft(zs); <<zs; }",
        "irfft($D, {$z, $z}, $n + 9)",
    ]),
    ("linalg", &[
        "<<dotProduct($D, $D)", "<<determinant($m)", "{ double[] xs := {$d, $d}; matVec(xs, $m, xs); <<xs; }",
        "{ double[,] ms := $m; matMul(ms, ms, ms); transpose(ms, ms); <<ms; }", "solve($D, $m, {$d, $d})",
        "{ double[,] ms; inverse(ms, $m); <<ms; }", "solveLower($D, {{2, 0}, {$d, 3}}, {$d, $d})",
        "solveUpper($D, {{2, $d}, {0, 3}}, {$d, $d})",
        "{ double[,] ms; cholesky(ms, {{2, 1}, {1, 1 + abs($d)}}); solveCholesky($D, ms, {$d, $d}); }",
    ]),
    ("ode", &[
        "rk4($o, $D, $d, 0.1)", "rk4Steps($o, $D, 0, 1, $n + 1)", "rk45($o, $D, 1, $n, 1e-3, 1e-3)",
        "{ double[,] ms; rk45Sample($o, ms, $D, {0, 0.5, 1}, 1e-3, 1e-3); <<ms; }",
    ]),
    ("quadrature", &["<<integrate($g, -1, $n, 1e-4)", "<<integrate(exp, -1.0 / 0.0, $n, 1e-3)"]),
    ("roots", &["<<findRoot($g, -4, 5, 1e-6)", "<<findRoot(sin, 2, 4, abs($d))"]),
    ("text", &[
        "<<compare($T, $T)", "<<find($T, $T)", "<<findFrom($T, $T, $n)", "append($T, $T)", "appendSlice($T, $T, 0, $n)",
        "appendLong($T, $l)", "appendFixed($T, $d, $n)", "appendDouble($T, $d)", "<<parseLong($s, $l)",
        "<<parseDouble($s, $d)",
    ]),
];

impl Generator<'_> {
    pub(super) fn standard_module(&mut self) {
        let (modules, uses) = self.choices.pick(MODULES);
        for module in modules.split(' ') {
            self.line(format!("import {module};"));
        }
        self.repeat(1, 2, |generator| {
            let mut pieces = generator.choices.pick(uses).split('$');
            let mut statement = pieces.next().unwrap_or_default().to_owned();
            for (letter, rest) in pieces.map(|piece| piece.split_at(1)) {
                statement += &(generator.argument(letter) + rest);
            }
            generator.line(if statement.ends_with('}') { statement } else { statement + ";" });
        });
    }

    /// Declares a procedure for a module to call, and gives its name.
    fn passed_procedure(&mut self, result: &str, parameters: &str, body: &str) -> String {
        let name = self.new_name("f");
        self.braces(format!("procedure {result} {name}({parameters})"), |generator| generator.line(body));
        name
    }

    /// A capital letter stands for an array.
    fn argument(&mut self, letter: &str) -> String {
        let ty = match &*letter.to_lowercase() {
            "n" => return self.choices.between(0, 3).to_string(),
            "s" => {
                return format!("{:?}", self.choices.pick(&["12", " -7 ", "-1.5e3", ".5", "inf", "1e-320", "9x", ""]));
            }
            "v" => return format!("Vec({})", [(); 3].map(|()| self.argument("f")).join(", ")),
            "z" => return format!("Complex({})", [(); 2].map(|()| self.argument("d")).join(", ")),
            "m" => {
                let [a, b, c, d] = [(); 4].map(|()| self.argument("d"));
                return format!("{{{{{a}, {b}}}, {{{c}, {d}}}}}");
            }
            "g" => return self.passed_procedure("double", "double x", "return ((x * abs(x)) - 2);"),
            "o" => {
                let parameters = "double t, double[] y, double[] slope";
                return self.passed_procedure("void", parameters, "slope[0] := (t - y[(length(y) - 1)]);");
            }
            "t" => Type::Char,
            "i" => Type::Int,
            "l" => Type::Long,
            "f" => Type::Float,
            "d" => Type::Double,
            _ => unreachable!("`${letter}` stands for nothing"),
        };
        if letter == letter.to_lowercase() {
            return self.expression(ty, 1);
        }
        // Taking an array again passes it twice to one call.
        let earlier = self.variable(|_, it| it.is_array() && it.ty == ty).filter(|_| self.chance(50));
        let array = earlier.unwrap_or_else(|| {
            let length = self.choices.between(1, 9);
            self.declare_steady_array(ty, length);
            self.variables.last().expect("it has just been declared").clone()
        });
        self.changed.insert(array.name.clone());
        array.name
    }
}
