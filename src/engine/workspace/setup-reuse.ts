import { messageOf } from '../../base/errors';
import { unlessAborted } from '../../base/scope';
import { nameFiles, oneLine } from '../../base/text';
import type { SetupEntry } from '../../core/task/spec';
import { installVariables, runtimesOf, TOOL_SETTINGS, wordsOf } from '../../core/workspace/setup-key';
import type { Files } from '../ports/executor';
import type { Checkout } from '../ports/git';
import type { CachedSetup, SetupCache } from '../ports/setup-cache';
import type { Places } from '../sessions/places';
import { derivedId } from '../state/ids';
import type { State } from '../state/state';

const VERSION_LIMIT_MS = 20_000;

export interface ReuseParts extends Pick<State, 'tasks' | 'ledger' | 'environments'> {
  readonly setupCache: SetupCache;
  readonly localFiles: Files;
  readonly places: Places;
}

/** A worktree that has just been checked out, so that nothing but its setup has run in it. */
export interface NewWorktree {
  readonly task: string;
  readonly repo: string;
  readonly folder: string;
  readonly git: Checkout;
  /** No agent has had a hand in its files, so what setup makes here may be given to others. */
  readonly isPristine: boolean;
}

type Outcome = 'reused' | 'passed' | 'failed';

/** Takes one new worktree through its setup entries, copying in what is known and keeping what is new. */
export class SetupReuse {
  /** Stands for all the entries so far, since each may build on those before it. */
  #key = '';
  /** What those with `inputs` have made. */
  readonly #made = new Set<string>();

  constructor(
    private readonly parts: ReuseParts,
    /** By key: the commands that are being run to fill the cache. */
    private readonly filling: Map<string, Promise<unknown>>,
    private readonly worktree: NewWorktree,
    private readonly signal: AbortSignal,
  ) {}

  /** `run` runs the command, and says whether it passed. A fault in the cache only ever costs time. */
  async carryOut(entry: SetupEntry, run: () => Promise<boolean>): Promise<Outcome> {
    const plainly = async () => ((await run()) ? 'passed' : 'failed');
    const key = entry.inputs && (await this.#unlessFaulty(entry, () => this.#keyOf(entry)));
    this.#key = key ?? derivedId([this.#key, entry.run], 32);
    if (key === undefined) return plainly();

    const first = this.filling.get(key);
    if (first) await unlessAborted(first, this.signal);
    const finding = this.#unlessFaulty(entry, () => this.parts.setupCache.find(key));
    const filled = finding.then((found) =>
      found || !this.worktree.isPristine ? undefined : this.#fill(key, entry, run),
    );
    if (!first && this.worktree.isPristine)
      this.filling.set(
        key,
        filled.catch(() => undefined).finally(() => this.filling.delete(key)),
      );
    const [found, outcome] = await Promise.all([finding, filled]);
    return outcome ?? (found && (await this.#restore(key, entry, found)) ? 'reused' : plainly());
  }

  async #keyOf({ run, inputs = [] }: SetupEntry): Promise<string> {
    const { tasks, environments, places, localFiles, setupCache } = this.parts;
    const { task, repo, folder, git } = this.worktree;
    const named = await Promise.all(inputs.map((input) => git.filesMatching([input])));
    const missing = inputs.filter((_, index) => named[index]?.length === 0);
    if (missing.length > 0) throw new Error(`no file matches ${nameFiles(missing)}, under "inputs".`);

    const place = await places.of(task);
    const env = place.environment(await environments.of(tasks.get(task)));
    const find = async (names: readonly string[]) => {
      const finding = names.map((name) => localFiles.findExecutable(name, env.PATH ?? env.Path ?? '', env.PATHEXT));
      return (await Promise.all(finding)).filter((path) => path !== undefined);
    };
    const [programs, runtimes] = await Promise.all([find(wordsOf(run)), find(runtimesOf(run))]);
    // A version manager's stand-in is the same file, whichever version it leads to.
    const versions = runtimes.map((command) =>
      place.exec({ command, args: ['--version'], cwd: folder, env, timeoutMs: VERSION_LIMIT_MS }, this.signal),
    );
    const facts = [
      (await Promise.all(versions)).map(({ stdout }) => stdout),
      await setupCache.digest(folder, [...named.flat(), ...TOOL_SETTINGS], [...programs, ...runtimes]),
      Object.entries({ ...installVariables(env), ...(await environments.read(task)).env }).sort(),
      // A file that was copied in is no part of the output, and so has to be there next time too.
      tasks.get(task).workspace.inventory.find((row) => row.repo === repo)?.copied,
      // What was made in a sandbox must not be run outside it.
      tasks.get(task).spec.sandbox,
    ];
    return derivedId([this.#key, repo, run, JSON.stringify(facts)], 32);
  }

  async #restore(key: string, entry: SetupEntry, found: CachedSetup): Promise<boolean> {
    if ('refusal' in found) return (this.#noteNotReused(entry, found.refusal), false);
    const restoring = () =>
      this.parts.setupCache.restore(key, this.worktree.folder, found, this.signal).then(() => true);
    if (!(await this.#unlessFaulty(entry, restoring))) return false;
    for (const path of found.paths) this.#made.add(path);
    this.#note(`Copied ${nameFiles(found.paths, 3)} from the cache, in place of running "${oneLine(entry.run)}"`);
    return true;
  }

  async #fill(key: string, entry: SetupEntry, run: () => Promise<boolean>): Promise<Outcome> {
    const { setupCache } = this.parts;
    const { folder, git } = this.worktree;
    const before = await this.#unlessFaulty(entry, async () => {
      const { ignored, others } = await git.uncommitted();
      return setupCache.stamps(folder, [...ignored, ...others]);
    });
    if (!(await run())) return 'failed';
    if (!before) return 'passed';
    const keeping = async () => setupCache.keep(key, folder, await this.#outputSince(before), this.signal);
    const kept = await this.#unlessFaulty(entry, keeping);
    if (kept && 'refusal' in kept) this.#noteNotReused(entry, kept.refusal);
    else if (kept) {
      for (const path of kept.paths) this.#made.add(path);
      this.#note(`Kept ${nameFiles(kept.paths, 3)}, which "${oneLine(entry.run)}" made, for later tasks`);
    }
    return 'passed';
  }

  async #outputSince(before: ReadonlyMap<string, string>): Promise<CachedSetup> {
    const { folder, git } = this.worktree;
    const [{ ignored, others }, now] = await Promise.all([
      git.uncommitted(),
      this.parts.setupCache.stamps(folder, [...before.keys()]),
    ]);
    const replaces = [...before].flatMap(([path, stamp]) => (now.get(path) === stamp ? [] : path));
    const foreign = replaces.filter((path) => !this.#made.has(path) || !ignored.includes(path));
    if (foreign.length > 0) return { refusal: `it changed ${nameFiles(foreign, 3)}, which was there before it` };
    const seen = others.filter((path) => !before.has(path));
    if (seen.length > 0) return { refusal: `it wrote ${nameFiles(seen, 3)}, which git does not ignore` };
    const paths = [...ignored.filter((path) => !before.has(path)), ...replaces];
    return paths.length > 0 ? { paths, replaces } : { refusal: 'it made no ignored file in the worktree' };
  }

  async #unlessFaulty<Result>(entry: SetupEntry, work: () => Promise<Result>): Promise<Result | undefined> {
    try {
      return await work();
    } catch (error) {
      this.signal.throwIfAborted();
      this.#warn(`The cache is not used for "${oneLine(entry.run)}": ${messageOf(error)}`);
      return undefined;
    }
  }

  #noteNotReused({ run }: SetupEntry, why: string): void {
    this.#warn(`What "${oneLine(run)}" makes is not reused: ${why}`);
  }

  #note(text: string): void {
    this.parts.ledger.note(this.worktree.task, { kind: 'decision', text });
  }

  #warn(text: string): void {
    this.parts.ledger.note(this.worktree.task, { kind: 'warning', text });
  }
}
