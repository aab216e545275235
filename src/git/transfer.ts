// Carries a repository to another machine, and objects between the two, with no remote and no network of git's own.
import { existsSync } from 'node:fs';
import { mkdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { BRANCHES } from '../core/workspace/refs';
import type { RepositoryTraits } from '../engine/ports/mirroring';
import { replaceFile } from '../processes/replace-file';
import { readLeftOut } from './left-out';
import { textOf } from './links';
import { position } from './refs';
import type { GitRunner } from './runner';
import { settingsForSandbox } from './sandboxed';
import { worktrees } from './worktrees';

const CONFIG = 'drover-config';
/** These describe the disk, and so are the other machine's to find out. */
const DISK_SETTING = /^\t(filemode|symlinks|ignorecase|repositoryformatversion|objectformat) = .*\n/gm;
/** A pack for each checkpoint would slow a repository down, and so would the files of a long history. */
const UNPACKED_BYTES = 1 << 20;

export async function whyNotMirrored(git: GitRunner, commit: string): Promise<string | undefined> {
  const matching = (pattern: string, path: string) =>
    git.lines(['grep', '-h', '-E', pattern, commit, '--', `:(glob)${path}`], { accept: [0, 1], cacheBy: [commit] });
  const [modules, attributes] = await Promise.all([
    matching('^[[:space:]]*path[[:space:]]*=', '.gitmodules'),
    matching('^[^#]*[[:space:]]filter=', '**/.gitattributes'),
  ]);
  if (modules.length > 0) return 'it has submodules';
  const filter = /\sfilter=(\S+)/.exec(attributes[0] ?? '')?.[1];
  if (filter === undefined) return undefined;
  return filter === 'lfs' ? 'it keeps files in Git LFS' : `it passes files through the filter "${filter}"`;
}

export async function traits(git: GitRunner): Promise<RepositoryTraits & { hooks?: string }> {
  const [{ config, ...others }, objectFormat, commonDir] = await Promise.all([
    settingsForSandbox(git),
    git.text(['rev-parse', '--show-object-format']),
    git.commonDir(),
  ]);
  const shallow = await textOf(join(commonDir, 'shallow'));
  return { ...others, objectFormat, shallow, config: config.replace(DISK_SETTING, '') };
}

export async function initMirror(git: GitRunner, { objectFormat, config, ignored, shallow }: RepositoryTraits) {
  const gitDir = join(git.folder, '.git');
  if (!existsSync(join(gitDir, CONFIG))) {
    await git.call([
      'init',
      '--quiet',
      '--template=',
      '--initial-branch=drover-none',
      `--object-format=${objectFormat}`,
    ]);
    await git.call(['config', 'include.path', CONFIG]);
    await mkdir(join(gitDir, 'info'), { recursive: true });
  }
  await replaceFile(join(gitDir, 'info', 'exclude'), ignored);
  const stops = new Set(`${await textOf(join(gitDir, 'shallow'))}\n${shallow}`.split('\n').filter(Boolean));
  if (stops.size > 0) await replaceFile(join(gitDir, 'shallow'), `${[...stops].join('\n')}\n`);
  // What that machine's own account ignores would never come home.
  await replaceFile(join(gitDir, CONFIG), `${config}[core]\n\texcludesFile = /dev/null\n`);
}

export const copies = async (git: GitRunner): Promise<string[]> =>
  (await readLeftOut((await position(git)).gitDir)).always;

export async function tagsBefore(git: GitRunner, commit: string): Promise<[string, string][]> {
  const lines = await git.lines(['for-each-ref', '--format=%(refname) %(objectname)', '--merged', commit, 'refs/tags']);
  return lines.map((line) => line.split(' ') as [string, string]);
}

export async function mirrorRefs(git: GitRunner, refs: readonly (readonly [string, string])[]): Promise<void> {
  const inUse = new Set((await worktrees(git)).map(({ branch = '' }) => BRANCHES + branch));
  const input = refs.flatMap(([ref, id]) => (inUse.has(ref) ? [] : `update ${ref} ${id}\n`)).join('');
  // A name may have become the folder of another. Such a ref is only a convenience.
  await git.write(['update-ref', '--stdin'], { input, accept: 'any' });
}

export async function present(git: GitRunner, ids: readonly string[]): Promise<string[]> {
  if (ids.length === 0) return [];
  // A partial clone would fetch what it lacks.
  const options = { input: `${ids.join('\n')}\n`, env: { GIT_NO_LAZY_FETCH: '1' } };
  return (await git.lines(['cat-file', '--batch-check=%(objectname)'], options)).filter((line) => !line.includes(' '));
}

export async function writePack(git: GitRunner, file: string, wanted: readonly string[], known: readonly string[]) {
  const input = [...wanted, ...known.map((id) => `^${id}`), ''].join('\n');
  const args = ['pack-objects', '--quiet', '--revs', '--thin', '--delta-base-offset', '--stdout'];
  await git.call(args, { input, outputFile: file });
}

export async function readPack(git: GitRunner, file: string, from: 'user' | 'task'): Promise<void> {
  const isSmall = (await stat(file)).size < UNPACKED_BYTES;
  const args = isSmall ? ['unpack-objects', '-q'] : ['index-pack', '--stdin', '--fix-thin'];
  await git.call([...args, ...(from === 'task' ? ['--strict'] : [])], { inputFile: file });
}
