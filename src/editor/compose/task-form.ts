import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { permissionModes, type TaskSpec } from '../../core/task/spec';
import { readTasks } from '../../core/task-file/read-tasks';
import type { RepoConfig } from '../../core/task-file/repo-config';
import type { FolderFacts } from '../../core/workspace/workspace';
import { checkoutOf, windowFolders } from '../folders';
import { inertLine } from '../inert-text';
import { foldersAtHand } from './folders-at-hand';
import { repoConfigOf } from './repository-setup';
import { permissionWords, respawnPresets, stallWarning, type TaskOptions } from './task-options';

export interface OptionItem extends vscode.QuickPickItem {
  readonly option: keyof TaskOptions;
}

/** The options of a new task in one repository. Each change is remembered for the next task there. */
export class TaskForm {
  private constructor(
    private readonly api: Api,
    private readonly state: vscode.Memento,
    readonly facts: FolderFacts,
    private readonly defaults: { config: RepoConfig; defaultAgent: string },
  ) {}

  static async open(api: Api, state: vscode.Memento, folder: string): Promise<TaskForm> {
    const [facts, { defaultAgent }] = await Promise.all([api.inspectFolder({ folder }), api.settings()]);
    return new TaskForm(api, state, facts, { config: await repoConfigOf(facts.root), defaultAgent });
  }

  /** A remembered branch, folder or repository that has gone since is dropped. */
  get options(): TaskOptions {
    const { base, repos, cwd, ...rest } = this.state.get<TaskOptions>(`options ${this.facts.root}`, {});
    const open = repos?.filter((repo) => windowRepositories().includes(repo));
    return {
      ...rest,
      ...(base !== undefined && this.facts.branches.includes(base) && { base }),
      ...(cwd !== undefined && existsSync(join(this.facts.root, cwd ?? '')) && { cwd }),
      ...(open?.length && { repos: open }),
    };
  }

  /** The task that these options and the repository's defaults would make. */
  get #spec(): TaskSpec {
    const [entry] = readTasks(
      { value: { ...this.options, prompt: 'preview' } },
      { ...this.defaults, nowMs: Date.now() },
    );
    if (!entry) throw new Error('A prompt gave no task.');
    return entry.spec;
  }

  items(): OptionItem[] {
    const spec = this.#spec;
    const warning = stallWarning(spec);
    const item = (option: keyof TaskOptions, label: string, value: string): OptionItem => ({
      option,
      label,
      description: inertLine(value),
      alwaysShow: true,
    });
    const repos = (this.options.repos ?? [this.facts.root]).map((repo) => basename(repo));
    return [
      item('agent', '$(hubot) Agent', spec.agent),
      item('model', '$(sparkle) Model', spec.model ?? "the agent's own"),
      { ...item('permissions', '$(shield) Permissions', spec.permissions), detail: warning && `$(warning) ${warning}` },
      item('base', '$(git-branch) Base', spec.base ?? this.facts.currentBranch ?? 'the commit checked out'),
      ...(this.#folders().length > 0 ? [item('cwd', '$(folder) Folder', spec.cwd ?? 'the top of the repository')] : []),
      item('check', '$(beaker) Check', spec.check?.command ?? 'none'),
      item('respawn', '$(sync) Respawn', this.options.respawn ?? (spec.respawn ? "the repository's" : 'off')),
      ...(windowRepositories().length > 1 ? [item('repos', '$(repo) Repositories', repos.join(', '))] : []),
    ];
  }

  #folders(): string[] {
    const { cwd } = this.#spec;
    return [...new Set([...foldersAtHand(this.facts.root), ...(cwd === undefined ? [] : [cwd])])];
  }

  async change(option: keyof TaskOptions): Promise<void> {
    const change = await this.#ask(option);
    if (change) await this.state.update(`options ${this.facts.root}`, { ...this.options, ...change });
  }

  async #ask(option: keyof TaskOptions): Promise<TaskOptions | undefined> {
    const { options, facts } = this;
    const spec = this.#spec;
    switch (option) {
      case 'agent': {
        const agents = (await this.api.agents()).map(({ name, title, path }) => ({
          label: inertLine(name),
          description: inertLine(path === undefined ? `${title}, not installed` : title),
          value: name,
        }));
        const picked = await pick('Agent', spec.agent, [
          ...agents,
          { label: 'auto', description: 'A model picks for each task', value: 'auto' },
        ]);
        // A model's name means nothing to another agent.
        return picked && { agent: picked.value, ...(picked.value !== options.agent && { model: undefined }) };
      }
      case 'model': {
        const model = await vscode.window.showInputBox({
          title: 'Model',
          value: options.model,
          prompt: 'As the CLI names it. Empty means the default.',
        });
        return model === undefined ? undefined : { model: model.trim() || undefined };
      }
      case 'permissions': {
        const modes = permissionModes.map((value) => ({ label: value, description: permissionWords[value], value }));
        const picked = await pick('Permissions', spec.permissions, modes);
        return picked && { permissions: picked.value };
      }
      case 'base': {
        const branches = facts.branches.map((value) => ({ label: inertLine(value), value }));
        const picked = await pick('Base', spec.base ?? facts.currentBranch, branches);
        return picked && { base: picked.value };
      }
      case 'cwd': {
        const picked = await pick<string | null>('Folder for the Agent and the Check', spec.cwd ?? null, [
          ...this.#folders().map((value) => ({ label: inertLine(value), value })),
          { label: 'The top of the repository', value: null },
        ]);
        return picked && { cwd: picked.value };
      }
      case 'check': {
        const value = spec.check?.command ?? facts.proposal.check;
        const check = await vscode.window.showInputBox({
          title: 'Check',
          value,
          prompt: "The command whose exit code decides whether the work is good. Empty means the repository's.",
        });
        return check === undefined ? undefined : { check: check.trim() || undefined };
      }
      case 'respawn': {
        const presets = respawnPresets.map((preset) => ({ ...preset, value: preset.label }));
        const picked = await pick<string | null>('Respawn', spec.respawn ? options.respawn : null, [
          { label: 'off', description: 'One turn, then the check', value: null },
          ...presets,
        ]);
        return picked && { respawn: picked.value };
      }
      case 'repos': {
        const items = windowRepositories().map((path) => ({
          label: inertLine(basename(path)),
          picked: (options.repos ?? [facts.root]).includes(path),
          path,
        }));
        const picked = await vscode.window.showQuickPick(items, { title: 'Repositories', canPickMany: true });
        return picked && { repos: picked.map(({ path }) => path) };
      }
    }
  }
}

const windowRepositories = (): string[] => [...new Set(windowFolders().flatMap((folder) => checkoutOf(folder) ?? []))];

/** The last row forgets the choice. */
function pick<Value>(
  title: string,
  current: Value | undefined,
  items: (vscode.QuickPickItem & { value: Value })[],
): Thenable<{ value?: Value } | undefined> {
  const forget = { label: '$(discard) Reset', description: "to the repository's default" };
  const marked = items.map((item) =>
    item.value === current
      ? { ...item, description: ['$(check) current', item.description].filter(Boolean).join(' · ') }
      : item,
  );
  return vscode.window.showQuickPick<vscode.QuickPickItem & { value?: Value }>([...marked, forget], { title });
}
