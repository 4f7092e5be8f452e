import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import oniguruma from "vscode-oniguruma";
import textmate from "vscode-textmate";

const read = (path) => readFileSync(new URL(path, import.meta.url));
await oniguruma.loadWASM(read("../node_modules/vscode-oniguruma/release/onig.wasm"));
const grammar = await new textmate.Registry({
  onigLib: Promise.resolve(oniguruma),
  loadGrammar: async () => JSON.parse(read("../syntaxes/cmm.tmLanguage.json")),
}).loadGrammar("source.cmm");

/** The innermost scope at the place where `word` first stands in the last line. */
function scope(text, word) {
  let line = { ruleStack: textmate.INITIAL };
  for (const next of text.split("\n")) {
    line = grammar.tokenizeLine(next, line.ruleStack);
  }
  const at = text.split("\n").at(-1).indexOf(word);
  return line.tokens.find((token) => token.startIndex <= at && at + word.length <= token.endIndex)?.scopes.at(-1);
}

test("each kind of token has its scope", () => {
  for (const [text, word, expected] of [
    ["procedure Vec f(int x) {", "Vec", "entity.name.type.cmm"],
    ["procedure Vec g(int x) {", "g", "entity.name.function.cmm"],
    ["x := 1_000L + 1e-3f;", "1e-3f", "constant.numeric.cmm"],
    ["x := 0xFFL;", "0xFFL", "constant.numeric.cmm"],
    ["x := 1;", ":=", "keyword.operator.assignment.cmm"],
    ["if (a # b) {", "#", "keyword.operator.cmm"],
    ["if (a == b) {", "==", "invalid.illegal.cmm"],
    ['<<"a // b\\n";', "//", "string.quoted.double.cmm"],
    ['<<"a\\x41";', "\\x41", "constant.character.escape.cmm"],
    ["/* a\nwhile */", "while", "comment.block.cmm"],
    ['<<"never closed\nwhile (a) {', "while", "keyword.control.cmm"],
  ]) {
    assert.equal(scope(text, word), expected, text);
  }
});

test("every keyword of the lexer is highlighted", () => {
  const keywords = [...`${read("../../../lang/src/syntax/token.rs")}`.matchAll(/#\[token\("([A-Za-z]+)"/g)];
  assert.ok(keywords.length > 30);
  for (const [, keyword] of keywords) {
    assert.match(scope(`${keyword};`, keyword), /^(keyword|storage|constant|variable)\./, keyword);
  }
});
