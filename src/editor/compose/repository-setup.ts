import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { CONFIG_FILE } from '../../core/task-file/config-file';
import { loadRepoConfig, type RepoConfig } from '../../core/task-file/repo-config';
import { purposeOf, settingsText, type ProposedSetting } from '../../core/workspace/proposal';
import { notify, runs, withSpinner } from '../commands/dialogs';
import { inertLine } from '../inert-text';

const configPathOf = (root: string): string => join(root, CONFIG_FILE);

export const repoConfigOf = (root: string): Promise<RepoConfig> => loadRepoConfig(configPathOf(root), readFile);

const shown = ({ value }: ProposedSetting): string =>
  value === true
    ? 'on'
    : [value]
        .flat()
        .map((item) =>
          typeof item === 'string' ? item : `${item.run}, reused until ${item.inputs?.join(' or ') ?? ''} changes`,
        )
        .join(', ');

/** Proposes settings in one confirmation. Gives those that are kept, or nothing if the user left. */
async function pickSettings(api: Api, root: string): Promise<ProposedSetting[] | undefined> {
  const proposed = await withSpinner('Reading the repository', () => api.proposeSettings({ folder: root }));
  if (proposed.length === 0) return [];
  const items = proposed.map((setting) => ({
    label: setting.name.replace(/^./, (first) => first.toUpperCase()),
    description: inertLine(shown(setting), 300),
    detail: purposeOf(setting),
    setting,
    picked: true,
  }));
  const kept = await vscode.window.showQuickPick(items, {
    title: `Set Up ${inertLine(basename(root))} for Tasks`,
    placeHolder: 'Press Enter to save what is ticked in .drover/config.yaml',
    canPickMany: true,
    ignoreFocusOut: true,
  });
  return kept?.map(({ setting }) => setting);
}

/** A file that has appeared meanwhile is left as it is. */
async function writeSettings(root: string, settings: readonly ProposedSetting[]): Promise<void> {
  const path = configPathOf(root);
  await mkdir(dirname(path), { recursive: true });
  if (!existsSync(path)) await writeFile(path, settingsText(settings), { flag: 'wx' });
}

export async function setUpRepository(api: Api, folder: string): Promise<void> {
  const { root, hasSettings } = await api.inspectFolder({ folder });
  const kept = hasSettings ? [] : await pickSettings(api, root);
  if (!kept) return;
  await writeSettings(root, kept);
  await vscode.window.showTextDocument(vscode.Uri.file(configPathOf(root)));
}

/**
 * Every way of queueing goes through here, so that a repository's first tasks get the proposal before them and the offer
 * of a pre-flight after. Gives nothing if the user left the proposal.
 */
export async function withFirstTimeSetUp<Result>(api: Api, folder: string, queue: () => Promise<Result>) {
  const { root, hasSettings, hasTasks } = await api.inspectFolder({ folder });
  const kept = hasSettings || hasTasks ? [] : await pickSettings(api, root);
  if (!kept) return undefined;
  if (kept.length > 0) await writeSettings(root, kept);
  const result = await queue();
  if (!hasTasks)
    void notify('Information', `Before you leave ${basename(root)} to itself, try its setup, check and agents.`, {
      'Run Pre-flight': runs('drover.preflight', root),
    });
  return result;
}
