// The arguments with which a file is run.

import { parseArgsStringToArgv } from "string-argv";

/** What follows the file's name where a comment shows how to run it, as the samples do. */
export function suggestedArguments(source: string): string {
  return /^[ \t]*\/\/[ \t]*cmmc run \S+(.*)$/m.exec(source)?.[1]?.trim() ?? "";
}

/** The arguments of `cmmc`. Quotes keep words together, and no shell sees them. */
export function runArguments(file: string, typed: string): string[] {
  const unquoted = (word: string): string => word.replace(/^([^"']*)(["'])(.*)\2$/, "$1$3");
  return ["run", file, ...parseArgsStringToArgv(typed).map(unquoted)];
}
