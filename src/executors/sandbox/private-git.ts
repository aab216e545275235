// In a sandbox, a worktree's `.git` leads to a git folder of the task's own, which borrows the repository's objects.
// Git is never run on that folder from outside: its files are read and written as data.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { cp, mkdir, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { unlessMissing } from '../../base/errors';
import { lastLine, parseJson } from '../../base/text';
import { BRANCHES } from '../../core/workspace/refs';
import type { Output } from '../../engine/ports/executor';
import type { Checkout, GitState } from '../../engine/ports/git';
import { filesIn, type ConfinedFiles } from './confined-files';
import { takeLargeFiles } from './large-files';
import { NOT_STARTED } from './plan';

const PACK = 'outgoing.pack';
const MERGE_FILES = ['MERGE_HEAD', 'MERGE_MSG', 'MERGE_MODE'];

interface Parts {
  /** Git outside, in the worktree. */
  readonly git: Checkout;
  readonly folder: string;
  /** A file out of the task's reach, for how both sides stood when they last agreed. */
  readonly record: string;
  readonly runInside: (script: string, stdin: string) => Promise<Output>;
  readonly keep: (commit: string) => Promise<string>;
  readonly warn: (text: string) => Promise<void>;
}

/** Where the task's own git stands. It may have broken any of this. */
interface OwnState {
  readonly head?: string;
  /** The tip of the task's branch, which HEAD may have left. */
  readonly tip?: string;
  readonly merging: readonly string[];
}

const isId = (text = ''): boolean => /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(text);
/** The repository's place is part of it, since its objects are borrowed by their path. */
const summaryOf = ({ head, branch, merging, commonDir }: GitState): string =>
  JSON.stringify([head, branch, merging, commonDir]);

/** Differs once a file in the folder has been added, removed or changed. */
async function stampOf(folder: string): Promise<string> {
  const names = (await readdir(folder, { recursive: true })).sort();
  const found = await Promise.all(names.map((name) => stat(join(folder, name)).catch(() => undefined)));
  return JSON.stringify([folder, names, found.map((stats) => stats?.ctimeMs)]);
}

export class PrivateGit {
  readonly #files: ConfinedFiles;

  constructor(private readonly parts: Parts) {
    this.#files = filesIn(parts.folder);
  }

  get exists(): boolean {
    return existsSync(this.parts.folder);
  }

  /** Makes it ready for a process that is about to start. */
  async prepare(): Promise<void> {
    if (!this.exists) {
      await Promise.all([this.parts.record, this.#settingsRecord].map((path) => rm(path, { force: true })));
      await mkdir(this.parts.folder);
    }
    await this.#giveSettings();
    await this.#clearStaleLocks();
  }

  get #settingsRecord(): string {
    return `${this.parts.record}-settings`;
  }

  /** Each of the user's settings is given again when the user has changed it. Until then the task's own changes stand. */
  async #giveSettings(): Promise<void> {
    const { config, hooks, ignored } = await this.parts.git.settingsForSandbox();
    const now = { config, ignored, hooks: hooks ? await stampOf(hooks) : '' };
    const before = await readFile(this.#settingsRecord, 'utf8').catch(() => '');
    if (before === JSON.stringify(now)) return;
    const given = (parseJson(before) ?? {}) as Partial<typeof now>;
    if (given.config !== config) await this.#write('config', config);
    if (given.ignored !== ignored) await this.#write('info/exclude', ignored);
    if (given.hooks !== now.hooks) await this.#replaceHooks(hooks);
    await writeFile(this.#settingsRecord, JSON.stringify(now));
  }

  /** The copy is made out of the task's reach. The old hooks are only renamed, which follows none of its links. */
  async #replaceHooks(users: string | undefined): Promise<void> {
    const { folder } = this.parts;
    const [draft, own] = [`${folder}.${randomUUID()}`, join(folder, 'hooks')];
    const filter = (path: string) => !path.endsWith('.sample') && existsSync(path);
    await (users ? cp(users, draft, { recursive: true, dereference: true, filter }) : mkdir(draft));
    await unlessMissing(rename(own, `${own}.${randomUUID()}`));
    await rename(draft, own);
  }

  /** Carries a change on either side to the other. If both have changed, the worktree's own branch stands. */
  async sync(): Promise<void> {
    const { git, record } = this.parts;
    const real = await git.state();
    const own = await this.#ownState(real);
    const agreed = parseJson(await readFile(record, 'utf8').catch(() => '')) as string[] | undefined;
    const [insideMoved, outsideMoved] = [agreed?.[0] !== JSON.stringify(own), agreed?.[1] !== summaryOf(real)];
    if (!insideMoved && !outsideMoved) return;

    const taken = agreed && insideMoved ? await this.#bringOut(own, real, outsideMoved) : undefined;
    const given = taken ? undefined : await this.#bringIn(real);
    await writeFile(`${record}.new`, JSON.stringify([JSON.stringify(given ?? own), summaryOf(taken ?? real)]));
    await rename(`${record}.new`, record);
  }

  /** A git that was killed leaves locks that would stop every later one. */
  async #clearStaleLocks(): Promise<void> {
    const { git, folder } = this.parts;
    const ref = /^ref: (refs\/heads\/.+)/.exec(await this.#text('HEAD'))?.[1] ?? 'HEAD';
    const locks = ['index', 'HEAD', 'packed-refs', ref].map((name) => join(folder, `${name}.lock`));
    const found = await Promise.all(locks.map((lock) => this.#files.exists(lock)));
    if (!found.includes(true) || (await git.isInUse())) return;
    await Promise.allSettled(locks.map((lock) => this.#files.remove(lock)));
  }

  /** Returns how the worktree then stands, or nothing if the task's commits were not taken. */
  async #bringOut(own: OwnState, real: GitState, outsideMoved: boolean): Promise<GitState | undefined> {
    const { git, keep, warn } = this.parts;
    const { head, tip = real.head, merging } = own;
    if (head === undefined) return undefined;
    const fault = await this.#takeCommits([head, tip, ...merging], real.head);
    if (fault !== undefined) {
      await warn(`The commits made in the sandbox were not taken, though their files are kept: ${fault}`);
      return undefined;
    }
    await takeLargeFiles(this.parts.folder, real.commonDir);
    // Agents like to make a branch of their own. It counts if it only adds commits.
    const wanted = (await git.isAncestor(tip, head)) ? { head, merging } : { head: tip, merging: [] };
    if (!outsideMoved || (wanted.head !== real.head && (await git.isAncestor(real.head, wanted.head)))) {
      const next = { ...real, ...wanted };
      if (summaryOf(next) !== summaryOf(real)) await git.setState(real.head, wanted);
      return next;
    }
    if (!(await git.isAncestor(wanted.head, real.head)))
      await warn(
        `Its branch moved while it made commits in the sandbox. Those are kept as ${await keep(wanted.head)}, and their changes are still in its files.`,
      );
    return undefined;
  }

  /** Returns why not, if they cannot be taken. */
  async #takeCommits(commits: readonly string[], known: string): Promise<string | undefined> {
    const { git, folder, runInside } = this.parts;
    const wanted = [...new Set(commits)].filter((commit) => commit !== known);
    if (wanted.length === 0) return undefined;
    const script = `git pack-objects --quiet --revs --local --stdout > "$(git rev-parse --git-dir)/${PACK}"`;
    const { code, stderr } = await runInside(script, [...wanted, `^${known}`, ''].join('\n'));
    // That the sandbox did not start, or was killed, says nothing of the commits.
    if (code === null || code === NOT_STARTED || code > 128 || stderr.startsWith('bwrap:'))
      throw new Error(`The task's commits could not be fetched from its sandbox. ${lastLine(stderr)}`);
    const path = join(folder, PACK);
    const pack = code === 0 ? await this.#files.read(path).catch(() => undefined) : undefined;
    await this.#files.remove(path).catch(() => undefined);
    return pack ? git.takeCommits(pack, wanted) : lastLine(stderr) || 'git could not pack them.';
  }

  async #bringIn({ head, branch, merging, gitDir, commonDir }: GitState): Promise<OwnState> {
    const refs = new Map([...(await this.#packedRefs()), ...(await this.parts.git.sharedRefs())]);
    await this.#files.makeFolder(join(this.parts.folder, 'refs'));
    await Promise.all([
      this.#write('objects/info/alternates', `${join(commonDir, 'objects')}\n`),
      this.#write('packed-refs', [...refs].map(([name, id]) => `${id} ${name}\n`).join('')),
      this.#copy(commonDir, 'shallow'),
      ...['index', ...MERGE_FILES].map((name) => this.#copy(gitDir, name)),
    ]);
    if (branch !== undefined) await this.#write(BRANCHES + branch, `${head}\n`);
    await this.#write('HEAD', branch === undefined ? `${head}\n` : `ref: ${BRANCHES}${branch}\n`);
    return { head, tip: branch === undefined ? undefined : head, merging };
  }

  async #ownState({ branch }: GitState): Promise<OwnState> {
    const commitOf = async (ref: string) => {
      const commit = (await this.#text(ref)) || (await this.#packedRefs()).get(ref);
      return isId(commit) ? commit : undefined;
    };
    const head = await commitOf(/^ref: (.+)/.exec(await this.#text('HEAD'))?.[1] ?? 'HEAD');
    const tip = branch === undefined ? undefined : await commitOf(BRANCHES + branch);
    return { head, tip, merging: (await this.#text('MERGE_HEAD')).split('\n').filter((line) => isId(line)) };
  }

  async #packedRefs(): Promise<Map<string, string>> {
    const lines = (await this.#text('packed-refs')).matchAll(/^([0-9a-f]+) (\S+)$/gm);
    return new Map([...lines].map(([, id = '', name = '']) => [name, id]));
  }

  #text(name: string): Promise<string> {
    return this.#files.read(join(this.parts.folder, name)).then(
      (content) => String(content).trim(),
      () => '',
    );
  }

  async #write(name: string, content: string | Buffer): Promise<void> {
    const path = join(this.parts.folder, name);
    await this.#files.makeFolder(dirname(path));
    await this.#files.write(path, content);
  }

  async #copy(from: string, name: string): Promise<void> {
    const content = await unlessMissing(readFile(join(from, name)));
    await (content ? this.#write(name, content) : this.#files.remove(join(this.parts.folder, name)));
  }
}
