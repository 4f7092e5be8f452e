// Starts the language server, and offers the commands.

import { dirname } from "node:path";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import { runArguments, suggestedArguments } from "./arguments";

let client: LanguageClient | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  context.subscriptions.push(
    vscode.commands.registerCommand("cmm.run", () => runFile(context.workspaceState)),
    vscode.commands.registerCommand("cmm.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("cmm.path") && restart()),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  const stopping = client;
  client = undefined;
  if (stopping?.isRunning()) {
    await stopping.dispose();
  }
}

function cmmc(): string {
  return vscode.workspace.getConfiguration("cmm").get<string>("path") || "cmmc";
}

async function restart(): Promise<void> {
  await deactivate();
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "cmm" }));
  client = new LanguageClient("cmm", "C--", { command: cmmc(), args: ["lsp"] }, { documentSelector });
  try {
    await client.start();
  } catch {
    void vscode.window.showErrorMessage(`Cannot start "${cmmc()} lsp". Put cmmc on the PATH, or set cmm.path.`);
  }
}

/** Runs the active file in its folder, with the arguments that it was last given as the proposal. */
async function runFile(remembered: vscode.Memento): Promise<void> {
  const document = vscode.window.activeTextEditor?.document;
  if (document?.languageId !== "cmm" || document.uri.scheme !== "file") {
    void vscode.window.showInformationMessage("Only a saved C-- file can be run.");
    return;
  }
  const file = document.uri.fsPath;
  const typed = await vscode.window.showInputBox({
    title: "Arguments of cmmc run",
    placeHolder: "size=100 --range 0..1000",
    value: remembered.get<string>(file) ?? suggestedArguments(document.getText()),
  });
  if (typed === undefined) {
    return;
  }
  await remembered.update(file, typed);
  // The program may import other files with unsaved changes.
  const unsaved = vscode.workspace.textDocuments.filter((open) => open.languageId === "cmm" && open.isDirty);
  await Promise.all(unsaved.filter((open) => !open.isUntitled).map((open) => open.save()));
  const execution = new vscode.ProcessExecution(cmmc(), runArguments(file, typed), { cwd: dirname(file) });
  await vscode.tasks.executeTask(new vscode.Task({ type: "cmm" }, vscode.TaskScope.Workspace, "run", "cmm", execution));
}
