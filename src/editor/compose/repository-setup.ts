import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import * as vscode from 'vscode';
import { stringify } from 'yaml';
import { CONFIG_FILE, loadRepoConfig, type RepoConfig } from '../../core/task-file/repo-config';
import type { FolderFacts } from '../../core/workspace/workspace';
import { inertLine } from '../inert-text';

const HEADING = '# How Drover prepares a worktree of this repository, and what its tasks default to.\n';

export const configPathOf = (root: string): string => join(root, CONFIG_FILE);

export const repoConfigOf = (root: string): Promise<RepoConfig> => loadRepoConfig(configPathOf(root), readFile);

interface Settings {
  readonly setup?: string;
  readonly copy?: readonly string[];
  readonly defaults?: object;
}

const together = (one: Settings, other: Settings): Settings => ({
  ...one,
  ...other,
  ...(one.defaults && { defaults: { ...one.defaults, ...other.defaults } }),
});

/** Proposes `setup`, `copy`, `check` and `sandbox` in one confirmation, and saves those that are kept. False if the user left. */
export async function proposeSettings({
  root,
  canSandbox,
  proposal: { setup, copy, check },
}: FolderFacts): Promise<boolean> {
  const item = (label: string, value: string, detail: string, settings: Settings) => ({
    label,
    description: inertLine(value),
    detail,
    settings,
    picked: true,
  });
  const items = [
    ...(setup ? [item('Setup', setup, 'Runs in each new worktree, before the agent starts', { setup })] : []),
    ...(copy.length > 0
      ? [item('Copy', copy.join(', '), 'Ignored files that each worktree gets. They are never committed', { copy })]
      : []),
    ...(check
      ? [
          item('Check', check, 'Decides whether the work is good. The agent may run it unasked', {
            defaults: { check },
          }),
        ]
      : []),
    ...(canSandbox
      ? [
          item('Sandbox', 'on', 'Agents work without asking, kept from your other files and the network', {
            defaults: { sandbox: true },
          }),
        ]
      : []),
  ];
  if (items.length === 0) return true;
  const kept = await vscode.window.showQuickPick(items, {
    title: `Set Up ${inertLine(basename(root))} for Tasks`,
    placeHolder: 'Press Enter to save what is ticked in .drover/config.yaml',
    canPickMany: true,
    ignoreFocusOut: true,
  });
  if (kept?.length) await writeSettings(root, stringify(kept.map(({ settings }) => settings).reduce(together)));
  return kept !== undefined;
}

/** Never replaces a file that is there. */
export async function writeSettings(root: string, text: string): Promise<void> {
  const path = configPathOf(root);
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, HEADING + text, { flag: 'wx' });
}
