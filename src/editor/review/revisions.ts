import { join } from 'node:path';
import * as vscode from 'vscode';
import type { DiffSpan, RepoChanges } from '../../core/review/review';

const REVIEW_SCHEME = 'drover-review';
const SUMMARY_PATH = '/Summary.md';

/** A URI holds all that is needed to read it again, so a diff comes back after a reload. */
type Address = { readonly task: string } & (
  | { readonly repo: string; readonly revision: string; readonly path: string }
  /** `atMs` keeps an earlier text from being reused. */
  | { readonly span: DiffSpan; readonly atMs: number }
);

const addressOf = (uri: vscode.Uri): Address => JSON.parse(uri.query) as Address;

const uriOf = (path: string, address: Address): vscode.Uri =>
  vscode.Uri.file(path).with({ scheme: REVIEW_SCHEME, query: JSON.stringify(address) });

export const summaryUri = (task: string, span: DiffSpan): vscode.Uri =>
  uriOf(SUMMARY_PATH, { task, span, atMs: Date.now() });

/**
 * One side of a file in a diff. The new side is the real file where there is one, so that it can be edited. Both sides
 * share a path, or VS Code would show the file as renamed.
 */
export function sideUri(task: string, changes: RepoChanges, path: string, side: 'old' | 'new'): vscode.Uri {
  const { repo, worktree, from, to } = changes;
  const file = join(worktree ?? repo, path);
  return side === 'new' && worktree !== undefined
    ? vscode.Uri.file(file)
    : uriOf(file, { task, repo, path, revision: side === 'old' ? from : to });
}

/** Serves review URIs as read-only files, which unlike a content provider also lets VS Code show images. */
export function serveRevisions(read: (address: Address) => Promise<Uint8Array | undefined>) {
  const changed = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
  /** VS Code reads a file again only if its time has moved on. */
  let redraws = 0;
  const refuse = (uri: vscode.Uri) => {
    throw vscode.FileSystemError.NoPermissions(uri);
  };
  const provider: vscode.FileSystemProvider = {
    onDidChangeFile: changed.event,
    watch: () => new vscode.Disposable(() => undefined),
    stat: ({ path }) => ({ type: vscode.FileType.File, ctime: 0, mtime: path === SUMMARY_PATH ? redraws : 0, size: 0 }),
    async readFile(uri) {
      const bytes = await read(addressOf(uri));
      if (!bytes) throw vscode.FileSystemError.FileNotFound(uri);
      return bytes;
    },
    readDirectory: () => [],
    createDirectory: refuse,
    writeFile: refuse,
    delete: refuse,
    rename: refuse,
  };
  const registration = vscode.Disposable.from(
    changed,
    vscode.workspace.registerFileSystemProvider(REVIEW_SCHEME, provider, { isReadonly: true, isCaseSensitive: true }),
  );
  return {
    redrawSummaries(task: string): void {
      const open = vscode.workspace.textDocuments.filter(
        ({ uri }) => uri.scheme === REVIEW_SCHEME && uri.path === SUMMARY_PATH && addressOf(uri).task === task,
      );
      if (open.length === 0) return;
      redraws++;
      changed.fire(open.map(({ uri }) => ({ type: vscode.FileChangeType.Changed, uri })));
    },
    dispose: () => void registration.dispose(),
  };
}
