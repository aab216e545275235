import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as vscode from 'vscode';
import { hasCode } from '../../core/errors';
import { decodeTaskFile } from '../../core/task-file/decode';
import { noRepoConfig, readRepoConfig, type RepoConfig } from '../../core/task-file/repo-config';

export const taskFiles: vscode.DocumentFilter[] = [
  { scheme: 'file', pattern: '**/*.drover.{yaml,yml,json}' },
  { scheme: 'file', pattern: '**/.drover/tasks/*.{yaml,yml,json}' },
];

export const configFiles: vscode.DocumentFilter[] = [{ scheme: 'file', pattern: '**/.drover/config.yaml' }];

export const isTaskFile = (document: vscode.TextDocument): boolean => vscode.languages.match(taskFiles, document) > 0;

export const isConfigFile = (document: vscode.TextDocument): boolean =>
  vscode.languages.match(configFiles, document) > 0;

export const configPathOf = (root: string): string => join(root, '.drover', 'config.yaml');

export async function repoConfigOf(root: string): Promise<RepoConfig> {
  const path = configPathOf(root);
  try {
    return readRepoConfig(decodeTaskFile(await readFile(path), path), path);
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return noRepoConfig;
    throw error;
  }
}
