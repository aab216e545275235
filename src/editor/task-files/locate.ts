import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as vscode from 'vscode';
import { CONFIG_FILE, loadRepoConfig, type RepoConfig } from '../../core/task-file/repo-config';

export const taskFiles: vscode.DocumentFilter[] = [
  { scheme: 'file', pattern: '**/*.drover.{yaml,yml,json}' },
  { scheme: 'file', pattern: '**/.drover/tasks/*.{yaml,yml,json}' },
];

export const configFiles: vscode.DocumentFilter[] = [{ scheme: 'file', pattern: `**/${CONFIG_FILE}` }];

export const isTaskFile = (document: vscode.TextDocument): boolean => vscode.languages.match(taskFiles, document) > 0;

export const isConfigFile = (document: vscode.TextDocument): boolean =>
  vscode.languages.match(configFiles, document) > 0;

export const configPathOf = (root: string): string => join(root, CONFIG_FILE);

export const repoConfigOf = (root: string): Promise<RepoConfig> => loadRepoConfig(configPathOf(root), readFile);
