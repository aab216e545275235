import { join } from 'node:path';
import { DroverError, hasCode, messageOf } from '../../base/errors';
import { shared } from '../../base/lanes';
import type { Logger } from '../../base/logger';
import { Scope } from '../../base/scope';
import { mapTexts } from '../../base/text';
import type { Exit } from '../../core/session/exit';
import type { Frame, Viewer } from '../../core/session/session';
import type { Limits, SessionRequest, Sessions, Terminal, TerminalListener } from '../../engine/ports/sessions';
import { ExpectedSessions } from '../../processes/expected-sessions';
import type { Connection } from './connection';
import { placeGone, type FarSide } from './far-side';
import type { RecordFile } from './record';
import { RemoteTerminal } from './terminal';

interface Parts {
  readonly task: string;
  readonly far: FarSide;
  readonly record: RecordFile;
  /** This machine's. A session that has ended is theirs, so its log outlasts its place. */
  readonly keepers: Sessions;
  readonly there: (text: string) => string;
  readonly folder: () => string;
  /** Brings the files home, and with them this session. */
  readonly pull: (ended: string) => Promise<void>;
  readonly logger: Logger;
}

/** A task's sessions on the far side. None is told to have ended until its files and its log are home. */
export class RemoteSessions implements Sessions {
  readonly #expected = new ExpectedSessions();
  readonly #comingHome = new Map<string, Promise<void>>();

  constructor(private readonly parts: Parts) {}

  get hookCommand(): string {
    return this.parts.record.machine?.hookCommand ?? '';
  }

  folder(id: string): string {
    return join(this.parts.folder(), id);
  }

  warm(): void {
    this.parts.far.connection?.call('warm', {}).catch(() => undefined);
  }

  expect(id: string): void {
    this.#expected.add(id);
  }

  async start(request: SessionRequest): Promise<void> {
    const { task, far, record, keepers, there } = this.parts;
    const { id, cwd, env, limits = {} } = request;
    try {
      if (!far.place) throw placeGone('its place on the executor has gone');
      await record.amend(({ sessions }) => ({ sessions: [...new Set([...sessions, id])] }));
      // It was ended before it was on record.
      if (await keepers.wasStarted(id)) return await this.#drop(id);
      const translated = { cwd: there(cwd), env: mapTexts(env, there), limits: this.#onItsClock(limits) };
      await far.call('start', { task, request: { ...request, ...translated } }).catch(async (error: unknown) => {
        // It may have started, so it has ended as lost.
        if (hasCode(error, 'place_gone')) return;
        if (hasCode(error, 'session_not_started')) await this.#drop(id);
        throw error;
      });
    } finally {
      this.#expected.settle(id);
    }
  }

  wasStarted(id: string): Promise<boolean> {
    return this.#thereOrHere(
      id,
      async () => (await this.parts.far.call('wasStarted', { id })) || (await this.#drop(id), false),
      (keepers) => keepers.wasStarted(id),
    );
  }

  attach(id: string, cursor: number, listener: TerminalListener, signal: AbortSignal): Promise<Terminal> {
    const { far, keepers, logger } = this.parts;
    if (!this.#isThere(id)) return keepers.attach(id, cursor, listener, signal);
    return RemoteTerminal.attach(
      {
        ...{ id, far, listener, signal },
        onItsClock: (limits) => this.#onItsClock(limits),
        ended: (from) => this.#bringHome(id).then(() => keepers.attach(id, from, listener, signal)),
        report: (error) => logger.error(`While following session ${id}: ${messageOf(error)}`),
      },
      cursor,
    );
  }

  async end(id: string): Promise<Exit> {
    const endThere = () => this.parts.far.call('end', { id }).then(() => this.#bringHome(id));
    await this.#thereOrHere(id, endThere, () => Promise.resolve());
    return this.parts.keepers.end(id);
  }

  async view(id: string, viewer: Viewer, parent: AbortSignal): Promise<void> {
    await this.#expected.arrival(id);
    let shown = Promise.resolve();
    const onItem = (frame: Frame) => (shown = shown.then(() => (parent.aborted ? undefined : viewer(frame))));
    const scope = new Scope(parent);
    await this.#thereOrHere(
      id,
      () => this.parts.far.call('view', { id }, { signal: scope.signal, onItem }),
      (keepers) => keepers.view(id, viewer, parent),
    )
      .catch((error: unknown) => {
        if (!parent.aborted) throw error;
      })
      .finally(() => scope.end());
  }

  async type(id: string, data: string): Promise<void> {
    if (!(await this.#ifConnected(id, (connection) => connection.call('type', { id, data }))))
      throw new DroverError('out_of_reach', 'What you typed was not sent, since its executor is out of reach.');
  }

  async resize(id: string, cols: number, rows: number): Promise<void> {
    await this.#ifConnected(id, (connection) => connection.call('resize', { id, cols, rows }));
  }

  output(id: string, maxBytes: number): ReturnType<Sessions['output']> {
    return this.#thereOrHere(
      id,
      async () => ({ ...(await this.parts.far.call('output', { id, maxBytes })), files: [] }),
      (keepers) => keepers.output(id, maxBytes),
    );
  }

  adopt(id: string, exit: Exit): void {
    this.parts.keepers.adopt(id, exit);
  }

  forget(id: string): Promise<void> {
    return this.parts.keepers.forget(id);
  }

  prune(...call: Parameters<Sessions['prune']>): Promise<void> {
    return this.parts.keepers.prune(...call);
  }

  close(): Promise<void> {
    return this.parts.keepers.close();
  }

  #isThere(id: string): boolean {
    return this.parts.far.place?.sessions.includes(id) ?? false;
  }

  async #thereOrHere<Result>(id: string, there: () => Promise<Result>, here: (keepers: Sessions) => Promise<Result>) {
    try {
      if (this.#isThere(id)) return await there();
    } catch (error) {
      if (!hasCode(error, 'place_gone')) throw error;
    }
    return here(this.parts.keepers);
  }

  /** A person's keys are meant for the screen that they see, so they are never kept for later. False if the link is cut. */
  async #ifConnected(id: string, send: (connection: Connection) => Promise<void>): Promise<boolean> {
    await this.#expected.arrival(id);
    const { connection } = this.parts.far;
    if (!this.#isThere(id)) return true;
    try {
      if (connection) await send(connection);
    } catch (error) {
      if (!connection?.closed.aborted) throw error;
    }
    return connection?.closed.aborted === false;
  }

  #bringHome(id: string): Promise<void> {
    return shared(this.#comingHome, id, async () => {
      if (this.#isThere(id)) await this.parts.pull(id);
    });
  }

  #drop(id: string): Promise<void> {
    return this.parts.record.amend(({ sessions }) => ({ sessions: sessions.filter((each) => each !== id) }));
  }

  #onItsClock(limits: Limits): Limits {
    const { deadlineAtMs } = limits;
    return { ...limits, deadlineAtMs: deadlineAtMs && deadlineAtMs + (this.parts.far.connection?.aheadMs ?? 0) };
  }
}
