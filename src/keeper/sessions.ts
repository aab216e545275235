import { mkdirSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { DroverError, messageOf } from '../base/errors';
import { shared } from '../base/lanes';
import type { Logger } from '../base/logger';
import { Scope } from '../base/scope';
import type { Exit } from '../core/session/exit';
import type { Viewer } from '../core/session/session';
import type { SessionRequest, Sessions, Terminal, TerminalListener } from '../engine/ports/sessions';
import { ExpectedSessions } from '../processes/expected-sessions';
import { Attachment } from './client/attachment';
import { findSession, type KeeperConnection } from './client/connection';
import { end } from './client/end';
import { Launcher } from './client/launcher';
import { prune } from './client/prune';
import { hookCommand } from './client/runtime';
import { view } from './client/view';
import { tailText } from './folder/log';
import { readExit, writeExit } from './folder/journal';
import { PROTOCOL } from './wire';
import { claim, readRecord } from './folder/record';

interface SessionsOptions {
  readonly home: string;
  /** Holds keeper.cjs, hook.cjs, acp.cjs and node-pty. */
  readonly dist: string;
  readonly logger: Logger;
}

export async function openSessions({ home, dist, logger }: SessionsOptions): Promise<Sessions> {
  const launcher = new Launcher(resolve(home), dist);
  // On a full disk, running sessions must still be followed and ended. Starting one tries again, and says why not.
  await launcher.runtime().catch((error: unknown) => logger.error(`Cannot install the keeper: ${messageOf(error)}`));
  return new KeptSessions(resolve(home), launcher, logger);
}

class KeptSessions implements Sessions {
  readonly hookCommand: string;
  readonly #root: string;
  readonly #launcher: Launcher;
  readonly #logger: Logger;
  readonly #closing = new Scope();
  readonly #expected = new ExpectedSessions();
  readonly #starting = new Map<string, Promise<void>>();
  readonly #ending = new Map<string, Promise<Exit>>();
  /** One connection for each session that a person types in, so that keys stay in order. */
  readonly #keyboards = new Map<string, Promise<KeeperConnection | undefined>>();

  constructor(home: string, launcher: Launcher, logger: Logger) {
    this.hookCommand = hookCommand(home);
    this.#root = join(home, 'sessions');
    this.#launcher = launcher;
    this.#logger = logger;
  }

  folder(id: string): string {
    if (/^[\w-][\w.-]{0,199}$/.test(id)) return join(this.#root, id);
    throw new DroverError('session_unknown', `${JSON.stringify(id)} is not a session's id.`);
  }

  warm(): void {
    if (!this.#closing.signal.aborted) this.#launcher.warm();
  }

  expect(id: string): void {
    this.#expected.add(id);
  }

  start(request: SessionRequest): Promise<void> {
    const { id } = request;
    const started = shared(this.#starting, id, async () => this.#launcher.start(request, this.folder(id)));
    this.#expected.settle(id);
    return started;
  }

  async wasStarted(id: string): Promise<boolean> {
    return readRecord(await this.#settled(id)) !== undefined;
  }

  async attach(id: string, cursor: number, listener: TerminalListener, signal: AbortSignal): Promise<Terminal> {
    const folder = await this.#settled(id);
    const scope = new Scope(signal, this.#closing.signal);
    const attachment = new Attachment(folder, cursor, listener, this.#logger, scope);
    await attachment.caughtUp();
    return attachment;
  }

  end(id: string): Promise<Exit> {
    const ended = shared(this.#ending, id, async () => end(await this.#settled(id), this.#logger));
    return ended.finally(() => this.#expected.settle(id));
  }

  async view(id: string, viewer: Viewer, signal: AbortSignal): Promise<void> {
    await this.#expected.arrival(id);
    const folder = await this.#settled(id);
    const scope = new Scope(signal, this.#closing.signal);
    await view(folder, viewer, this.#logger, scope.signal).finally(() => scope.end());
  }

  async type(id: string, data: string): Promise<void> {
    await (await this.#keyboard(id))?.call({ method: 'type', data });
  }

  async resize(id: string, cols: number, rows: number): Promise<void> {
    await (await this.#keyboard(id))?.call({ method: 'resize', size: { cols, rows } });
  }

  async output(id: string, maxBytes: number): ReturnType<Sessions['output']> {
    return tailText(this.folder(id), maxBytes);
  }

  adopt(id: string, exit: Exit): void {
    const folder = this.folder(id);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    if (!readExit(folder)) writeExit(folder, exit);
    claim(folder, { protocol: PROTOCOL });
  }

  forget(id: string): Promise<void> {
    return rm(this.folder(id), { recursive: true, force: true, maxRetries: 3 });
  }

  async prune(limits: { maxAgeMs: number; maxTotalBytes: number }, keep: ReadonlySet<string>): Promise<void> {
    // Pruning is the cure for a full disk, so it must not depend on an installation.
    const runtime = await this.#launcher.runtime().catch(() => undefined);
    await prune(
      { ...limits, keep, sessions: this.#root, runtime: runtime?.folder },
      this.#logger,
      this.#closing.signal,
    );
  }

  /** Detaches from every session, and leaves them running. */
  async close(): Promise<void> {
    this.#closing.end();
    this.#expected.settleAll();
    await Promise.allSettled([...this.#starting.values(), ...this.#ending.values(), this.#launcher.close()]);
  }

  /** The session's folder, once any start that is under way is over. */
  async #settled(id: string): Promise<string> {
    await this.#starting.get(id)?.catch(() => undefined);
    return this.folder(id);
  }

  #keyboard(id: string): Promise<KeeperConnection | undefined> {
    const open = async () => {
      await this.#expected.arrival(id);
      return (await findSession(await this.#settled(id), this.#logger, this.#closing.signal)).connection;
    };
    let keyboard = this.#keyboards.get(id);
    if (!keyboard) {
      this.#keyboards.set(id, (keyboard = open()));
      const forget = () => this.#keyboards.delete(id);
      keyboard.then((connection) => connection?.channel.closed).then(forget, forget);
    }
    return keyboard;
  }
}
