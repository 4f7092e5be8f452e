import assert from "node:assert/strict";
import { test } from "node:test";
import built from "../dist/arguments.js";

test("the arguments shown in a comment are proposed", () => {
  const source = "// Primes.\r\n//\r\n//     cmmc run samples/primes.cmm --range 0..10\r\n<<1;";
  assert.equal(built.suggestedArguments(source), "--range 0..10");
  assert.equal(built.suggestedArguments("<<1;"), "");
});

test("quotes keep words together and nothing is expanded", () => {
  assert.deepEqual(built.runArguments("/a b/é.cmm", `name="two words" -o 'my file.csv' x=$HOME;`), [
    "run",
    "/a b/é.cmm",
    "name=two words",
    "-o",
    "my file.csv",
    "x=$HOME;",
  ]);
});
