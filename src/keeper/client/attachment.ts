import { messageOf } from '../../base/errors';
import type { Logger } from '../../base/logger';
import type { Scope } from '../../base/scope';
import type { JournalEntry, Screen } from '../../core/session/terminal';
import type { Limits, Terminal, TerminalListener } from '../../engine/ports/sessions';
import { readJournal, type ExitEntry } from '../folder/journal';
import type { Call, ResultOf } from '../wire';
import { GONE, findSession, type KeeperConnection } from './connection';
import { finalScreen } from './view';

/** An engine's side of a session. It follows the keeper while there is one, and reads the rest from disk. */
export class Attachment implements Terminal {
  readonly #folder: string;
  readonly #listener: TerminalListener;
  readonly #logger: Logger;
  /** Aborted from here too, once there is nothing more to follow. */
  readonly #scope: Scope;
  #cursor: number;
  #attached = false;
  #exited = false;
  #screen: Screen | undefined;
  /** Undefined once the session is over or the engine has detached. */
  #connection: Promise<KeeperConnection | undefined>;

  constructor(folder: string, cursor: number, listener: TerminalListener, logger: Logger, scope: Scope) {
    this.#folder = folder;
    this.#cursor = cursor;
    this.#listener = listener;
    this.#logger = logger;
    this.#scope = scope;
    this.#connection = this.#follow();
  }

  async caughtUp(): Promise<void> {
    await this.#connection;
  }

  async write(id: string, data: string): Promise<boolean> {
    return (await this.#call({ method: 'write', id, data })) ?? false;
  }

  async reply(hook: number, body: unknown): Promise<boolean> {
    return (await this.#call({ method: 'reply', hook, body })) ?? false;
  }

  async screen(): Promise<Screen> {
    const screen = (await this.#call({ method: 'screen' })) ?? this.#screen;
    return screen ?? (await finalScreen(this.#folder, Date.now())).screen;
  }

  async limit(limits: Limits): Promise<void> {
    await this.#call({ method: 'limit', limits });
  }

  acknowledge(cursor: number): void {
    this.#call({ method: 'acknowledge', cursor }).catch((error: unknown) => this.#report(error));
  }

  /** Every call can safely be made twice, so one that was lost with its connection is made again. */
  async #call<Asked extends Call>(call: Asked): Promise<ResultOf<Asked['method']> | undefined> {
    for (
      let tried: KeeperConnection | undefined, connection = await this.#connection;
      connection && connection !== tried;
      connection = await this.#connection
    ) {
      const result = await connection.call(call);
      if (result !== GONE) return result;
      tried = connection;
    }
    return undefined;
  }

  async #follow(): Promise<KeeperConnection | undefined> {
    let connection: KeeperConnection | undefined;
    try {
      return (connection = await this.#connect());
    } catch (error) {
      if (this.#attached) this.#report(error);
      else throw error;
      return undefined;
    } finally {
      this.#attached = true;
      if (!connection) this.#scope.end();
    }
  }

  async #connect(): Promise<KeeperConnection | undefined> {
    while (!this.#exited) {
      const found = await findSession(this.#folder, this.#logger, this.#scope.signal);
      const { connection } = found;
      if (!connection) {
        await this.#readTheRest(found.last);
        break;
      }
      let following = false;
      connection.onPush = (push) => {
        if (push.type === 'entry') this.#deliver(push.entry);
        else if (push.type === 'screen') this.#show(push.screen);
      };
      connection.onClose = () => {
        if (following) this.#connection = this.#follow();
      };
      following =
        (await connection.call({ method: 'follow', cursor: this.#cursor })) !== GONE && connection.channel.open;
      if (following) return connection;
    }
    return undefined;
  }

  async #readTheRest(last: ExitEntry): Promise<void> {
    const { screen } = await finalScreen(this.#folder, last.atMs);
    this.#scope.signal.throwIfAborted();
    for (const entry of readJournal(this.#folder, this.#cursor)) {
      if (entry.type !== 'exit') this.#deliver(entry);
    }
    this.#show(screen);
    this.#deliver(last);
  }

  #deliver(entry: JournalEntry): void {
    if (entry.seq <= this.#cursor) return;
    this.#cursor = entry.seq;
    this.#tell(() => this.#listener.entry(entry));
    this.#exited ||= entry.type === 'exit';
  }

  #show(screen: Screen): void {
    this.#screen = screen;
    this.#tell(() => this.#listener.screen(screen));
  }

  /** A listener that throws still gets the entries that follow. */
  #tell(tell: () => void): void {
    try {
      if (!this.#exited && !this.#scope.signal.aborted) tell();
    } catch (error) {
      this.#report(error);
    }
  }

  #report(error: unknown): void {
    if (!this.#scope.signal.aborted) this.#logger.error(`While following ${this.#folder}: ${messageOf(error)}`);
  }
}
