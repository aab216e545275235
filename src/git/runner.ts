import { createReadStream, existsSync } from 'node:fs';
import { pipeline } from 'node:stream';
import { rm } from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Environment } from '../base/environment';
import { DroverError, messageOf } from '../base/errors';
import type { Lanes } from '../base/lanes';
import type { Logger } from '../base/logger';
import { Scope, unlessAborted } from '../base/scope';
import { maskSecrets } from '../base/secrets';
import { formatDuration, oneLine, plainText, tail } from '../base/text';
import { MINUTE_MS } from '../base/time';
import { OLDEST_GIT } from '../base/versions';
import type { Output } from '../engine/ports/executor';
import type { OnBehalf, TaskScript } from '../engine/ports/git';
import { waitForExit, type Command } from '../processes/run-program';
import type { Trash } from '../processes/trash';
import { confine, sandboxedWorktree, settingsOf, type Setting } from './confinement';
import { assertNotMoved, linkedGitDir, linkOf } from './links';
import { optionsOn } from './platform';
import type { RunningCalls } from './running-calls';
import { filesForOutput, startOnPipes } from './spawn';

/** Another git, such as the user's or an agent's, rarely holds a lock for longer than these pauses add up to. */
const LOCK_PAUSES_MS = [25, 50, 100, 200, 400, 800, 1600];
/** For each task, checkpoints, the forecast and respawn repeat the same few calls in quick succession. */
const MAX_CACHED_RESULTS = 1000;
const MAX_CACHED_BYTES = 16 << 10;
/** A hook may leave a daemon that keeps git's output open. Git's own output is read within this time of its exit. */
const HOOK_DRAIN_MS = 500;
/** How long the next engine waits for a call that has no limit of its own. */
const LEFT_RUNNING_LIMIT_MS = 10 * MINUTE_MS;
/** A logout or a closing editor signals every process, git too. This is time for the engine to hear of it itself. */
const AFTER_SIGNAL_MS = 1000;
const MAX_OUTPUT_LENGTH = 4000;

const HOST_SIGNALS: readonly unknown[] = ['SIGINT', 'SIGTERM', 'SIGHUP'];
const LOCK_CONFLICT = /\.lock': File exists|could not lock config file|failed to read .*commondir/;

/** Set when Drover is started from a git hook or alias. They would point every call at that repository. */
const REPOSITORY_VARIABLE =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|NAMESPACE|OBJECT_DIRECTORY|CONFIG|CONFIG_PARAMETERS|\w+_PATHSPECS)$/;
const FIXED_VARIABLES = {
  GIT_OPTIONAL_LOCKS: '0',
  GIT_TERMINAL_PROMPT: '0',
  GIT_EDITOR: 'true',
  // Git's messages are matched in English. Unlike LC_ALL, this leaves the encoding of the user's hooks alone.
  LANGUAGE: 'en',
};

export const isObjectId = (text: string): boolean => /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(text);

export interface GitResult {
  /** -1 if git could not start, or a signal ended it. */
  readonly code: number;
  readonly stdout: Buffer;
  readonly stderr: string;
  /** For messages and the log, if it failed: the end of what git and its hooks printed, with secrets masked. */
  readonly output: string;
  /** A signal that Drover did not send ended it. */
  readonly interrupted: boolean;
}

export interface CallOptions {
  readonly input?: string | Buffer;
  /** For what may be too large to hold in memory. */
  readonly inputFile?: string;
  readonly outputFile?: string;
  readonly env?: Environment;
  /** The exit codes that do not count as a failure. By default, only 0. */
  readonly accept?: readonly number[] | 'any';
  /** For a call that runs the user's hooks or uses the network. */
  readonly limitMs?: number;
  /** Git is stopped once it has printed more than this, which is then no failure. */
  readonly maxBytes?: number;
  /** The folder, or whatever else, that it changes. It outlives the engine, and the next waits for it before using that. */
  readonly changes?: string;
  /** A ref that only Drover writes. If it is still locked after the retries, a killed git left the lock. */
  readonly ownRef?: string;
  /** Every revision that the result depends on. If all of them are object ids, the result is cached. */
  readonly cacheBy?: readonly string[];
}

/** What every call in one engine shares. */
export interface SharedState {
  readonly logger: Logger;
  readonly lanes: Lanes;
  readonly running: RunningCalls;
  /** The folder that holds the tasks' worktrees. */
  readonly worktrees: string;
  readonly trash: Trash;
  /** By checkout: the folder that holds its repository's refs and objects. */
  readonly commonDirs: Map<string, string>;
  /** By folder and arguments, the oldest first. */
  readonly cache: Map<string, GitResult>;
}

/** Runs git in one folder. Every call goes through here, to get the same environment, errors and retries on locks. */
export class GitRunner {
  readonly environment: Environment;
  #settings: Promise<Setting[]> | undefined;

  constructor(
    readonly folder: string,
    environment: Environment,
    readonly shared: SharedState,
    readonly signal?: AbortSignal,
    private readonly task?: OnBehalf,
  ) {
    const given = Object.entries(Object.keys(environment).length > 0 ? environment : process.env);
    const kept = given.flatMap(([name, value]) =>
      value === undefined || REPOSITORY_VARIABLE.test(name) ? [] : [[name, value] as const],
    );
    this.environment = { ...Object.fromEntries(kept), ...FIXED_VARIABLES };
  }

  in(folder: string): GitRunner {
    return new GitRunner(
      folder,
      this.environment,
      this.shared,
      this.signal,
      this.task && { ...this.task, repo: undefined },
    );
  }

  /** The user's checkout, if this is a task's worktree, and else this folder. */
  get checkout(): string {
    return this.task?.repo ?? this.folder;
  }

  /** The top of the worktree that this folder is in, if a sandbox has had it. */
  get sandboxed(): string | undefined {
    return sandboxedWorktree(this.shared.worktrees, this.folder);
  }

  /** What it works on may have been written in a sandbox, so no hook may run outside. */
  get isConfined(): boolean {
    return this.task?.sandbox !== undefined || this.sandboxed !== undefined;
  }

  settings(checkout = this.checkout): Promise<Setting[]> {
    return (this.#settings ??= settingsOf(checkout, this.environment));
  }

  /** Gives nothing if the task has no worktree to run it in. */
  async inSandbox(script: TaskScript): Promise<Output | undefined> {
    const ran = await this.task?.sandbox?.run?.(script);
    return ran && { ...ran, stderr: maskSecrets(plainText(ran.stderr), this.task?.secrets ?? []) };
  }

  /** Where a linked worktree's index and HEAD are. For a task's, the repository says, since the task can rewrite `.git`. */
  async link(): Promise<{ gitDir: string; intact: boolean } | undefined> {
    const { folder, task } = this;
    if (task?.repo !== undefined) assertNotMoved(task.repo);
    if (task?.repo === undefined || task.repo === folder) {
      const gitDir = task?.repo === undefined ? await linkedGitDir(folder) : undefined;
      return gitDir === undefined ? undefined : { gitDir, intact: true };
    }
    const link = await linkOf(await this.in(task.repo).commonDir(), folder);
    if (link || !existsSync(folder)) return link;
    const repair = 'Repair the workspace to build it again from the work that was last saved.';
    const message = `${folder} is no longer a worktree of ${task.repo}. ${repair}`;
    throw new DroverError('workspace_reuse_unsafe', message, {
      task: task.id,
      repo: task.repo,
      problem: 'disagrees',
      repair,
    });
  }

  async call(args: readonly string[], options: CallOptions = {}): Promise<GitResult> {
    if (!options.cacheBy?.every(isObjectId)) return this.#callWithRetries(args, options);
    const { cache } = this.shared;
    const key = [this.folder, ...args].join('\0');
    const result = cache.get(key) ?? (await this.#callWithRetries(args, options));
    if (result.code === 0 && result.stdout.length <= MAX_CACHED_BYTES) cache.set(key, result);
    const [oldest = ''] = cache.keys();
    if (cache.size > MAX_CACHED_RESULTS) cache.delete(oldest);
    return result;
  }

  /** The output, without its last line break. */
  async text(args: readonly string[], options?: CallOptions): Promise<string> {
    return (await this.call(args, options)).stdout.toString().replace(/\r?\n$/, '');
  }

  async lines(args: readonly string[], options?: CallOptions): Promise<string[]> {
    return (await this.text(args, options)).split('\n').filter(Boolean);
  }

  /** The output of a call with `-z`. */
  async fields(args: readonly string[], options?: CallOptions): Promise<string[]> {
    return (await this.call(args, options)).stdout.toString().split('\0').slice(0, -1);
  }

  /** The folder that holds what the repository's worktrees share. */
  async commonDir(): Promise<string> {
    const { commonDirs } = this.shared;
    const commonDir =
      commonDirs.get(this.folder) ?? (await this.text(['rev-parse', '--path-format=absolute', '--git-common-dir']));
    commonDirs.set(this.folder, commonDir);
    return commonDir;
  }

  /** Jobs that write what a repository's worktrees share, such as refs, run one at a time. */
  async exclusively<Result>(job: () => Promise<Result>): Promise<Result> {
    return this.shared.lanes.run(await this.commonDir(), job);
  }

  write(args: readonly string[], options?: CallOptions): Promise<GitResult> {
    return this.exclusively(() => this.call(args, options));
  }

  async #callWithRetries(args: readonly string[], options: CallOptions): Promise<GitResult> {
    const { accept = [0] } = options;
    let result = await this.#spawn(args, options);
    if (result.interrupted) {
      await sleep(AFTER_SIGNAL_MS, undefined, { signal: this.signal });
      result = await this.#spawn(args, options);
    }
    for (const pauseMs of LOCK_PAUSES_MS) {
      if (result.code === 0 || !LOCK_CONFLICT.test(result.stderr)) break;
      await sleep(pauseMs, undefined, { signal: this.signal });
      result = await this.#spawn(args, options);
    }
    const lock = /Unable to create '(.*)': File exists/.exec(result.stderr)?.[1];
    if (options.ownRef !== undefined && lock?.endsWith(`/${options.ownRef}.lock`)) {
      await rm(resolve(this.folder, lock), { force: true });
      result = await this.#spawn(args, options);
    }
    if (accept === 'any' || accept.includes(result.code)) return result;
    this.shared.logger.warn(`git ${oneLine(args.join(' '), 200)} in ${this.folder}: ${oneLine(result.output, 500)}`);
    throw gitError(args, this.folder, result);
  }

  async #confined(command: Command, known: string | undefined): Promise<Command> {
    const top = this.sandboxed;
    if (top === undefined) return confine(command, { checkout: this.checkout, readSettings: () => this.settings() });
    // No sandbox can change the worktree's own `.git`.
    const gitDir = known ?? (await linkedGitDir(top));
    if (gitDir === undefined) throw new DroverError('not_a_repository', `${top} is no longer a linked worktree.`);
    const commonDir = resolve(gitDir, '..', '..');
    const main = basename(commonDir) === '.git' ? dirname(commonDir) : commonDir;
    const checkout = this.checkout === this.folder ? main : this.checkout;
    const worktree = { top, gitDir, commonDir };
    return confine(command, { checkout, readSettings: () => this.settings(checkout), worktree });
  }

  async #spawn(args: readonly string[], options: CallOptions): Promise<GitResult> {
    const { input, inputFile, env, limitMs, maxBytes, changes } = options;
    const { running } = this.shared;
    for (const subject of new Set([this.folder, changes ?? this.folder]))
      await running.afterEarlier(subject, this.signal);
    const link = this.task?.repo === undefined ? undefined : await this.link();
    const own = link?.intact === false && { GIT_DIR: link.gitDir, GIT_WORK_TREE: this.folder };
    this.signal?.throwIfAborted();
    if (!existsSync(this.folder)) throw new DroverError('folder_missing', `The folder ${this.folder} does not exist.`);

    const full = [...optionsOn(process.platform), ...args];
    const plain = { command: 'git', args: full, cwd: this.folder, env: { ...this.environment, ...own, ...env } };
    const command = this.isConfined ? await this.#confined(plain, link?.gitDir) : plain;
    const started = changes === undefined ? startOnPipes(command, options) : (await filesForOutput())(command);
    const { child } = started;
    if (inputFile === undefined) child.stdin?.end(input);
    else if (child.stdin) pipeline(createReadStream(inputFile), child.stdin, () => undefined);

    const [stop, leave] = [new Scope(), new Scope()];
    const onAbort = () => (changes !== undefined && running.lettingGo ? leave : stop).end(this.signal?.reason);
    this.signal?.addEventListener('abort', onAbort);
    const timer = limitMs === undefined ? undefined : setTimeout(() => stop.end(), limitMs);
    // On SIGTERM git removes its lock files.
    const exit = waitForExit(child, { stop: stop.signal, stopWith: 'SIGTERM', drainMs: timer && HOOK_DRAIN_MS });
    const ended = exit.then(
      async (code) => ({ code, ...(await started.output()) }),
      async (error: unknown) => ({ code: null, ...(await started.output()), stderr: messageOf(error) }),
    );
    if (this.signal?.aborted) onAbort();
    if (changes !== undefined && child.pid !== undefined) {
      const untilMs = Date.now() + (limitMs ?? LEFT_RUNNING_LIMIT_MS);
      running.keep(child.pid, changes, untilMs, ended).catch(() => undefined);
    }

    const { code, stdout, stderr } = await unlessAborted(ended, leave.signal).finally(() => {
      clearTimeout(timer);
      this.signal?.removeEventListener('abort', onAbort);
      child.unref();
    });
    if (stdout.length > (maxBytes ?? Infinity)) return { code: 0, stdout, stderr, output: '', interrupted: false };
    const stopped = code !== 0 && stop.signal.aborted;
    if (stopped) this.signal?.throwIfAborted();
    const why = stopped
      ? `It did not finish within ${formatDuration(limitMs ?? 0)}, and was stopped.`
      : child.signalCode && `It was ended by ${child.signalCode}.`;
    const printed = () => plainText(`${stdout.subarray(-16 * MAX_OUTPUT_LENGTH).toString()}\n${stderr}\n${why ?? ''}`);
    const output = code === 0 ? '' : tail(maskSecrets(printed(), this.task?.secrets ?? []).trim(), MAX_OUTPUT_LENGTH);
    const interrupted = !stopped && HOST_SIGNALS.includes(child.signalCode);
    return { code: code ?? -1, stdout, stderr, output: output || `exit code ${code ?? -1}`, interrupted };
  }
}

export function gitError(args: readonly string[], folder: string, result: GitResult): DroverError {
  if (/spawn git ENOENT/.test(result.stderr))
    return new DroverError(
      'git_missing',
      `Git was not found on PATH. Install git ${OLDEST_GIT} or later, then try again.`,
    );

  const path = /dubious ownership in repository at '(.*)'/.exec(result.stderr)?.[1];
  if (path !== undefined)
    return new DroverError(
      'dubious_ownership',
      `Git does not trust ${path}, because another user owns it. If you trust that repository, add it to git's safe.directory.`,
      { path },
    );

  if (/not a git repository|must be run in a work tree/.test(result.stderr))
    return new DroverError(
      'not_a_repository',
      `${folder} is not in a git checkout. Open a repository, or run "git init" there and make a first commit.`,
      { folder },
    );

  return new DroverError('git_failed', `git ${args[0] ?? ''} failed in ${folder}: ${result.output}`);
}
