// In a sandbox, a worktree's `.git` leads to a git folder of the task's own, which borrows the repository's objects.
// Git is never run on that folder from outside: its files are read and written as data.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { cp, mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { unlessMissing } from '../../base/errors';
import { lastLine, parseJson } from '../../base/text';
import { BRANCHES } from '../../core/workspace/refs';
import type { Output } from '../../engine/ports/executor';
import type { Checkout, GitState } from '../../engine/ports/git';
import { filesIn, type ConfinedFiles } from './confined-files';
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

export class PrivateGit {
  readonly #files: ConfinedFiles;

  constructor(private readonly parts: Parts) {
    this.#files = filesIn(parts.folder);
  }

  get exists(): boolean {
    return existsSync(this.parts.folder);
  }

  /** It gets its name only when it is whole, so no sandbox has seen it while it is written. */
  async create(): Promise<void> {
    const { git, folder } = this.parts;
    const { config, hooks, ignored } = await git.settingsForSandbox();
    const draft = `${folder}.${randomUUID()}`;
    await mkdir(join(draft, 'info'), { recursive: true });
    await Promise.all([writeFile(join(draft, 'config'), config), writeFile(join(draft, 'info', 'exclude'), ignored)]);
    const filter = (path: string) => !path.endsWith('.sample') && existsSync(path);
    if (hooks) await cp(hooks, join(draft, 'hooks'), { recursive: true, dereference: true, filter });
    await rm(this.parts.record, { force: true });
    await rename(draft, folder);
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
  async clearStaleLocks(): Promise<void> {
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
    // Agents like to make a branch of their own. It counts if it only adds commits.
    const wanted = (await git.isAncestor(tip, head)) ? { head, merging } : { head: tip, merging: [] };
    if (!outsideMoved || (wanted.head !== real.head && (await git.isAncestor(real.head, wanted.head)))) {
      const next = { ...real, ...wanted };
      if (summaryOf(next) !== summaryOf(real)) await git.setState(real.head, wanted);
      return next;
    }
    if (!(await git.isAncestor(wanted.head, real.head)))
      await warn(
        `Its branch moved while it made commits in the sandbox. Those are kept as ${await keep(wanted.head)}.`,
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
