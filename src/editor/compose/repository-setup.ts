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

/** Proposes `setup`, `copy` and `check` in one confirmation, and saves those that are kept. False if the user left. */
export async function proposeSettings({ root, proposal: { setup, copy, check } }: FolderFacts): Promise<boolean> {
  const item = (label: string, value: string, detail: string, settings: object) => ({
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
  ];
  if (items.length === 0) return true;
  const kept = await vscode.window.showQuickPick(items, {
    title: `Set Up ${inertLine(basename(root))} for Tasks`,
    placeHolder: 'Press Enter to save what is ticked in .drover/config.yaml',
    canPickMany: true,
    ignoreFocusOut: true,
  });
  if (kept?.length) await writeSettings(root, stringify(Object.assign({}, ...kept.map(({ settings }) => settings))));
  return kept !== undefined;
}

/** Never replaces a file that is there. */
export async function writeSettings(root: string, text: string): Promise<void> {
  const path = configPathOf(root);
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, HEADING + text, { flag: 'wx' });
}
