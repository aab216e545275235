import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, lstatSync, mkdirSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { isAbsolute, join, normalize, parse, resolve, sep } from 'node:path';
import { DroverError, messageOf } from '../../base/errors';
import { fitsSocketPath, isPrivateFolder } from '../../base/socket-folder';
import { oneLine } from '../../base/text';
import type { SessionRequest } from '../../engine/ports/sessions';
import { findExecutable } from '../../processes/find-program';
import { isKeepersFile, readRecord } from '../folder/record';
import { HOOK_RUNTIME_VARIABLE, HOOK_SCRIPT_VARIABLE } from '../hook/names';
import { refusalOf, sessionEnvironment } from '../platform';
import type { Launch } from '../wire';
import { GONE, KeeperConnection } from './connection';
import { installHookCommand, installRuntime, type Runtime } from './runtime';

/** A spare can reach the end of its life just as it is needed, so one death is no reason to give up. */
const KEEPERS_TRIED = 3;
/** Wide enough that agents' menus and status lines do not wrap. */
export const DEFAULT_SIZE = { cols: 120, rows: 40 };
const DEFAULT_LOG_BYTES = 200 * 1024 * 1024;
/** A small young generation halves a keeper's memory after a flood. */
const NODE_FLAGS = ['--max-semi-space-size=1'];
/** All that Node and the process list need. The rest could hold secrets, or change how Node runs. */
const INHERITED = /^(PATH|PATHEXT|HOME|TMPDIR|TEMP|TMP|LD_LIBRARY_PATH|SystemRoot|windir|ComSpec)$/i;
const MAX_STDERR_LENGTH = 4000;

/** Starts keepers, and keeps one spare ready. */
export class Launcher {
  readonly #home: string;
  readonly #dist: string;
  #runtime: Runtime | undefined;
  #spare: Spare | undefined;

  constructor(home: string, dist: string) {
    this.#home = home;
    this.#dist = dist;
  }

  /** Installs what keepers and hooks run, again if it has been deleted. */
  async runtime(): Promise<Runtime> {
    await installHookCommand(this.#home);
    if (!this.#runtime || !existsSync(this.#runtime.keeper))
      this.#runtime = await installRuntime(this.#home, this.#dist);
    return this.#runtime;
  }

  warm(): void {
    if (this.#runtime && !this.#spare?.usable) this.#spare = new Spare(this.#runtime);
  }

  async start(request: SessionRequest, folder: string): Promise<void> {
    try {
      if (!readRecord(folder)) await this.#launch(request, folder);
    } catch (error) {
      const reason = error instanceof DroverError ? String(error.data.reason) : messageOf(error);
      throw new DroverError('session_not_started', `Cannot start ${request.command}: ${reason}.`);
    }
  }

  async close(): Promise<void> {
    await this.#takeSpare()?.dismiss();
  }

  async #launch(request: SessionRequest, folder: string): Promise<void> {
    const runtime = await this.runtime();
    const launch = await toLaunch(request, this.#home, runtime);
    for (let tried = 1; ; tried++) {
      const address = newAddress(this.#home);
      const failure = await (this.#takeSpare() ?? new Spare(runtime)).start({ ...launch, folder, address });
      // With a record the process may have run, so the session counts as started, and lost.
      if (!failure || readRecord(folder)) return;
      if (tried === KEEPERS_TRIED) throw new Error(`its keeper stopped at once (${failure.died})`);
    }
  }

  #takeSpare(): Spare | undefined {
    const spare = this.#spare;
    this.#spare = undefined;
    return spare?.usable ? spare : undefined;
  }
}

/** Fills in a request's defaults, and rejects mistakes that would otherwise show only as an exit code. */
async function toLaunch(
  request: SessionRequest,
  home: string,
  runtime: Runtime,
): Promise<Omit<Launch, 'folder' | 'address'>> {
  const { args, cwd, acp, files = {}, secrets = [], limits = {} } = request;
  const { size = DEFAULT_SIZE, maxLogBytes = DEFAULT_LOG_BYTES } = request;
  const env = {
    ...sessionEnvironment(process.platform, request.env, home),
    [HOOK_RUNTIME_VARIABLE]: runtime.node,
    [HOOK_SCRIPT_VARIABLE]: runtime.hook,
  };

  // The system would silently drop whatever follows a NUL.
  if ([request.command, ...args, ...Object.entries(env).flat()].some((text) => text.includes('\0'))) {
    throw new Error('its command or environment holds a NUL character');
  }
  const refusal = refusalOf(process.platform, request.command, args);
  if (refusal) throw new Error(refusal);
  const misplaced = Object.keys(files).find(
    (name) => isAbsolute(name) || normalize(name).split(sep)[0] === '..' || isKeepersFile(normalize(name)),
  );
  if (misplaced !== undefined) throw new Error(`"${misplaced}" cannot be written to its folder`);
  if (!(await stat(cwd).catch(() => undefined))?.isDirectory()) throw new Error(`the folder ${cwd} does not exist`);

  return { command: findProgram(request), args, cwd, env, files, secrets, acp, size, limits, maxLogBytes };
}

function findProgram({ command, cwd, env }: SessionRequest): string {
  const isPath = command.includes('/') || command.includes(sep);
  const found = findExecutable(isPath ? resolve(cwd, command) : command, env);
  if (found) return found;
  throw new Error(isPath ? 'there is no such program, or it may not be run' : 'it is not on PATH');
}

/** Where a new keeper can listen: in a folder that only this user can enter, and whose path is short enough. */
function newAddress(home: string): string {
  const name = randomBytes(8).toString('hex');
  const uid = process.getuid?.();
  if (uid === undefined) return String.raw`\\.\pipe\drover-keeper-${name}`;

  const folders = [join(home, 'keepers'), ...[tmpdir(), '/tmp'].map((temp) => join(temp, `drover-keepers-${uid}`))];
  const folder = folders.find((candidate) => fitsSocketPath(join(candidate, name)) && makePrivate(candidate, uid));
  if (folder) return join(folder, name);
  throw new Error(`none of ${folders.join(', ')} is both private to you and short enough for a socket`);
}

function makePrivate(folder: string, uid: number): boolean {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return isPrivateFolder(lstatSync(folder), uid);
}

/** A keeper that has no session yet. It ends by itself if this process goes, or leaves it unused. */
class Spare {
  readonly #connection: KeeperConnection;
  readonly #pipes: readonly Socket[];
  readonly #closed: Promise<unknown>;
  readonly #refChild: () => void;
  #stderr = '';

  constructor({ node, keeper: script }: Runtime) {
    const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
    const child = spawn(node, [...NODE_FLAGS, script], {
      // Anywhere else, it would keep a folder from being removed or unmounted.
      cwd: parse(script).root,
      env: { ...Object.fromEntries(inherited), ELECTRON_RUN_AS_NODE: '1' },
      detached: true,
      windowsHide: true,
    });
    const addStderr = (text: string) => (this.#stderr = (this.#stderr + text).slice(-MAX_STDERR_LENGTH));
    child.on('error', (error) => addStderr(error.message));
    child.stderr.on('data', (chunk: Buffer) => addStderr(chunk.toString()));
    child.on('exit', (code, signal) => (this.#stderr ||= signal ? `killed by ${signal}` : `exit code ${code ?? 0}`));
    this.#closed = new Promise((resolve) => child.once('close', resolve));
    this.#connection = new KeeperConnection(child.stdout, child.stdin);
    this.#pipes = [child.stdin, child.stdout, child.stderr].filter((pipe) => pipe instanceof Socket);
    this.#refChild = () => child.ref();
    for (const handle of [child, ...this.#pipes]) handle.unref();
  }

  get usable(): boolean {
    return this.#connection.channel.open;
  }

  /** Gives it a session. If it died first, returns what it said. */
  async start(launch: Launch): Promise<{ died: string } | undefined> {
    for (const pipe of this.#pipes) pipe.ref();
    try {
      if ((await this.#connection.call({ method: 'start', launch })) !== GONE) return undefined;
      await this.dismiss();
      return { died: oneLine(/^\w*Error.*/m.exec(this.#stderr)?.[0] ?? this.#stderr, 500) };
    } finally {
      for (const pipe of this.#pipes) pipe.destroy();
    }
  }

  async dismiss(): Promise<void> {
    this.#refChild();
    this.#connection.channel.destroy();
    await this.#closed;
  }
}
