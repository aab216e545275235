// Finds out what `copy` and `setup` have put in a worktree, for `left-out.ts`.
import { installedFolders, within } from '../core/workspace/installed';
import type { Exclusions } from '../engine/ports/git';
import { entries } from './entries';
import { amendLeftOut, baseIn, readLeftOut } from './left-out';
import { ignored } from './local-files';
import { position } from './refs';
import type { GitRunner } from './runner';
import { scan } from './snapshots';

const union = (...lists: readonly string[][]): string[] => [...new Set(lists.flat())];

/** Those of `folders` that a tree does not have. In one that it has, a new file may well be the task's. */
async function newFolders(git: GitRunner, tree: string, folders: readonly string[]): Promise<string[]> {
  if (folders.length === 0) return [];
  const held = await git.fields(['ls-tree', '-r', '-d', '-z', '--name-only', tree]);
  const known = new Set(held.map((folder) => `${folder}/`));
  return folders.filter((folder) => !known.has(folder));
}

async function leaveOutForGood(git: GitRunner, folders: string[], files: string[] = []): Promise<void> {
  const skipped = await ignored(git, folders);
  const read = folders.filter((folder) => !skipped.includes(folder));
  await amendLeftOut(git, ({ always, unread }) => ({
    always: union(always, folders, files),
    unread: union(unread, read),
  }));
}

export async function leaveOutCopies(git: GitRunner, copied: readonly string[]): Promise<void> {
  if (copied.length === 0) return;
  const folders = await newFolders(git, 'HEAD', installedFolders(copied));
  const isInFolder = within(folders);
  const files = copied.filter((path) => !isInFolder(path));
  await leaveOutForGood(git, folders, files);
}

async function statusByMark(git: GitRunner) {
  const flags = ['--untracked-files=all', '--ignored=matching', '--ignore-submodules=all', '--no-renames'];
  const status = await git.fields(['status', '--porcelain', '-z', ...flags]);
  return (wanted: (mark: string) => boolean) =>
    status.flatMap((line) => (wanted(line.slice(0, 2)) ? line.slice(3) : []));
}

export async function uncommitted(git: GitRunner): Promise<{ ignored: string[]; others: string[] }> {
  const marked = await statusByMark(git);
  const paths = (isIgnored: boolean) =>
    marked((mark) => (mark === '!!') === isIgnored).map((path) => path.replace(/\/$/, ''));
  return { ignored: paths(true), others: paths(false) };
}

export async function beforeSetup(git: GitRunner, key: string, exclusions: Exclusions): Promise<void> {
  const { setup } = await readLeftOut((await position(git)).gitDir);
  if (setup?.key === key) return;
  // What a run that was cut short has written is setup's too.
  const before = setup?.before ?? (await scan(git, exclusions)).tree;
  await amendLeftOut(git, () => ({ setup: { key, before } }));
}

export async function afterSetup(git: GitRunner, exclusions: Exclusions): Promise<string[]> {
  const { setup } = await readLeftOut((await position(git)).gitDir);
  if (setup?.before === undefined) return [];
  const marked = await statusByMark(git);
  const [untracked, overlooked] = [marked((mark) => mark === '??'), marked((mark) => mark === '!!')];
  // Git names a folder here only if it is a repository.
  const clones = untracked.filter((path) => path.endsWith('/'));
  const folders = await newFolders(git, setup.before, union(installedFolders([...untracked, ...overlooked]), clones));
  await leaveOutForGood(git, folders);

  const [{ tree }, base] = await Promise.all([scan(git, exclusions), baseIn(git, exclusions)]);
  const [bySetup, sinceBase] = await Promise.all([entries(git, setup.before, tree), entries(git, base, tree)]);
  const inBase = new Map(sinceBase.map(({ path, before }) => [path, before]));
  const files = new Map(bySetup.map((file) => [file.path, { ...file, inBase: inBase.get(file.path) }]));
  await amendLeftOut(git, ({ written }) => ({
    written: [...written.filter(({ path }) => !files.has(path)), ...files.values()],
    ignored: overlooked,
    ignoredAtMs: Date.now(),
    setup: { key: setup.key },
  }));
  return [...folders.filter((folder) => untracked.some((path) => path.startsWith(folder))), ...files.keys()];
}
