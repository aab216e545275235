import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { oneLine } from '../../base/text';
import type { Problem } from '../../core/task-file/problem';
import { inspectTasks, type TaskEntry } from '../../core/task-file/read-tasks';
import { CONFIG_FILE } from '../../core/task-file/config-file';
import { inspectRepoConfig, noRepoConfig } from '../../core/task-file/repo-config';
import type { TaskSpec } from '../../core/task/spec';
import { repoConfigOf } from '../compose/repository-setup';

export const taskFiles: vscode.DocumentFilter[] = [
  { scheme: 'file', pattern: '**/*.drover.{yaml,yml,json}' },
  { scheme: 'file', pattern: '**/.drover/tasks/*.{yaml,yml,json}' },
];

export const configFiles: vscode.DocumentFilter[] = [{ scheme: 'file', pattern: `**/${CONFIG_FILE}` }];

const isTaskFile = (document: vscode.TextDocument): boolean => vscode.languages.match(taskFiles, document) > 0;

export const isConfigFile = (document: vscode.TextDocument): boolean =>
  vscode.languages.match(configFiles, document) > 0;

/** A pause in typing, so that a half-written word is not marked. */
const TYPING_PAUSE_MS = 400;

/** The most names under `after` that are looked up in the store for one file. */
const MAX_LOOKUPS = 50;

/** Marks what is wrong in task files and repository settings as they are typed, with the engine's own validator. */
export class TaskFileDiagnostics implements vscode.Disposable {
  readonly #collection = vscode.languages.createDiagnosticCollection('drover');
  readonly #counts = new WeakMap<vscode.TextDocument, number>();
  readonly #checked = new vscode.EventEmitter<void>();
  readonly onDidCheck = this.#checked.event;
  readonly #edited = new Set<vscode.TextDocument>();
  readonly #subscriptions: vscode.Disposable;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly api: Api,
    private readonly folderOf: (uri: vscode.Uri) => Promise<string>,
  ) {
    const checkAll = () => vscode.workspace.textDocuments.forEach((document) => void this.#check(document));
    this.#subscriptions = vscode.Disposable.from(
      this.#collection,
      this.#checked,
      vscode.workspace.onDidOpenTextDocument((document) => this.#check(document)),
      vscode.workspace.onDidChangeTextDocument(
        ({ document, contentChanges }) => contentChanges.length > 0 && this.#checkSoon(document),
      ),
      vscode.workspace.onDidSaveTextDocument((document) => isConfigFile(document) && checkAll()),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => this.#collection.delete(uri)),
    );
    checkAll();
  }

  /** How many tasks a file holds: none while it has a fault. */
  countOf(document: vscode.TextDocument): number {
    return this.#counts.get(document) ?? 0;
  }

  /** Shows what only the engine or a model could find. It stands until the file is next edited. */
  show(document: vscode.TextDocument, problems: readonly Problem[], severity = vscode.DiagnosticSeverity.Error): void {
    this.#collection.set(
      document.uri,
      problems.map((problem) => diagnosticOf(document, problem, severity)),
    );
  }

  dispose(): void {
    clearTimeout(this.#timer);
    this.#subscriptions.dispose();
  }

  #checkSoon(document: vscode.TextDocument): void {
    if (!isTaskFile(document) && !isConfigFile(document)) return;
    this.#edited.add(document);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      for (const edited of this.#edited) void this.#check(edited);
      this.#edited.clear();
    }, TYPING_PAUSE_MS);
  }

  async #check(document: vscode.TextDocument): Promise<void> {
    if (isConfigFile(document))
      return this.show(document, inspectRepoConfig(document.getText(), document.fileName).problems);
    if (!isTaskFile(document)) return;
    const { version } = document;
    const { entries, problems: faults } = await this.#inspect(document);
    const problems = [...faults, ...(await this.#unknownAgents(entries))];
    if (document.isClosed || document.version !== version) return;
    this.#counts.set(document, problems.length > 0 ? 0 : entries.length);
    this.show(document, problems);
    this.#checked.fire();
  }

  async #unknownAgents(entries: readonly TaskEntry[]): Promise<Problem[]> {
    const uses = entries.flatMap(({ spec, problem }) =>
      agentsNamedIn(spec).flatMap(([field, name]) => (name === 'auto' ? [] : { field, name, problem })),
    );
    // Without the engine nothing can be said of them.
    const known = uses.length > 0 ? await this.api.agents().catch(() => undefined) : undefined;
    const names = known?.map(({ name }) => name);
    if (!names) return [];
    const advice = `Use one of ${names.join(', ')}, or add it to drover.profiles.`;
    const problems = uses
      .filter(({ name }) => !names.includes(name))
      .map(({ field, name, problem }) => problem(field, `There is no agent "${name}". ${advice}`));
    // One under `defaults` is met once for each task.
    return [...new Map(problems.map((each) => [`${each.line} ${each.message}`, each])).values()];
  }

  async #inspect(document: vscode.TextDocument): Promise<ReturnType<typeof inspectTasks>> {
    // A fault in the repository's settings is marked in that file.
    const config = await this.folderOf(document.uri)
      .then(repoConfigOf)
      .catch(() => noRepoConfig);
    const source = { text: document.getText(), name: document.fileName };
    const inspect = (knownTask: (name: string) => boolean) =>
      inspectTasks(source, { config, defaultAgent: 'auto', nowMs: Date.now(), knownTask });

    const outsiders = new Set<string>();
    const found = inspect((name) => outsiders.add(name).size > MAX_LOOKUPS);
    if (outsiders.size === 0) return found;
    const missing = new Set<string>();
    await Promise.all(
      [...outsiders].slice(0, MAX_LOOKUPS).map((task) => this.api.get({ task }).catch(() => missing.add(task))),
    );
    return inspect((name) => !missing.has(name));
  }
}

const agentsNamedIn = ({
  agent,
  fallback,
  reviewer,
  candidates,
  steps,
}: TaskSpec): (readonly [field: string, name: string])[] => [
  ...(candidates?.map((each) => ['candidates', each.agent] as const) ?? [['agent', agent] as const]),
  ...fallback.map((name) => ['fallback', name] as const),
  ...(reviewer ? [['reviewer', reviewer.agent] as const] : []),
  ...steps.flatMap((step) => (step.kind === 'prompt' && step.agent ? [['steps', step.agent] as const] : [])),
];

function diagnosticOf(
  document: vscode.TextDocument,
  { line = 1, column, field, message }: Problem,
  severity: vscode.DiagnosticSeverity,
) {
  const row = document.lineAt(Math.min(line, document.lineCount) - 1);
  const start = new vscode.Position(
    row.lineNumber,
    column === undefined ? row.firstNonWhitespaceCharacterIndex : column - 1,
  );
  const diagnostic = new vscode.Diagnostic(
    new vscode.Range(start, row.range.end),
    oneLine(field ? `${field}: ${message}` : message, 1000),
    severity,
  );
  diagnostic.source = 'Drover';
  return diagnostic;
}
