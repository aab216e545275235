import { existsSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import * as vscode from 'vscode';
import { checkoutOf, isCheckout, realPath, windowFolders } from '../folders';

const MANIFESTS = [
  ...['package.json', 'deno.json', 'pyproject.toml', 'setup.py', 'Cargo.toml', 'go.mod', 'pom.xml', 'build.gradle'],
  ...['build.gradle.kts', 'Gemfile', 'composer.json', 'mix.exs', 'pubspec.yaml', 'Package.swift', 'Makefile'],
];

/** The window's own folder in a checkout, which is where a task is queued from. */
export const windowFolderIn = (root: string): string =>
  windowFolders()
    .filter((folder) => checkoutOf(folder) === root)
    .sort((one, other) => one.length - other.length)[0] ?? root;

/** Folders of a checkout that a task might run in, each from the top: the packages of open files, and the window's. */
export function foldersAtHand(root: string): string[] {
  const { activeTextEditor } = vscode.window;
  const documents = [...(activeTextEditor ? [activeTextEditor.document] : []), ...vscode.workspace.textDocuments];
  const packages = documents.flatMap(({ uri }) => (uri.scheme === 'file' ? packagesAbove(realPath(uri.fsPath)) : []));
  return [...packages, ...windowFolders()]
    .filter((folder) => folder !== root && checkoutOf(folder) === root)
    .map((folder) => relative(root, folder).replaceAll(sep, '/'));
}

function packagesAbove(path: string): string[] {
  const folder = dirname(path);
  if (folder === path || isCheckout(folder)) return [];
  return [...(MANIFESTS.some((name) => existsSync(join(folder, name))) ? [folder] : []), ...packagesAbove(folder)];
}
