import { randomUUID } from 'node:crypto';
import { hasCode } from '../../base/errors';
import { Scope, unlessAborted } from '../../base/scope';
import type { Screen } from '../../core/session/terminal';
import type { Limits, Terminal, TerminalListener } from '../../engine/ports/sessions';
import type { Connection } from './connection';
import type { FarSide } from './far-side';
import type { TerminalItem } from './protocol';

interface Parts {
  readonly id: string;
  readonly far: FarSide;
  readonly listener: TerminalListener;
  readonly signal: AbortSignal;
  readonly onItsClock: (limits: Limits) => Limits;
  /** Brings the session home, and gives the listener the rest from there. */
  readonly ended: (cursor: number) => Promise<Terminal>;
  readonly report: (error: unknown) => void;
}

/** A hold on the session through one connection. It is over when that is lost, or when the session ends. */
interface Hold {
  readonly connection: Connection;
  readonly hold: string;
  readonly over: AbortSignal;
}

/** Follows a session on the far side, and reads on from its cursor after each cut. */
export class RemoteTerminal implements Terminal {
  #cursor: number;
  #current: Promise<Hold | Terminal>;

  private constructor(
    private readonly parts: Parts,
    cursor: number,
  ) {
    this.#cursor = cursor;
    this.#current = this.#follow((replay) => replay());
  }

  static async attach(parts: Parts, cursor: number): Promise<Terminal> {
    const terminal = new RemoteTerminal(parts, cursor);
    await terminal.#current;
    return terminal;
  }

  write(id: string, data: string): Promise<boolean> {
    return this.#call('write', [id, data]);
  }

  reply(hook: number, body: unknown): Promise<boolean> {
    return this.#call('reply', [hook, body]);
  }

  screen(): Promise<Screen> {
    return this.#call('screen', []);
  }

  limit(limits: Limits): Promise<void> {
    return this.#call('limit', [this.parts.onItsClock(limits)]);
  }

  acknowledge(cursor: number): void {
    this.#call('acknowledge', [cursor]).catch((error: unknown) => this.#report(error));
  }

  async #call<Name extends keyof Terminal>(
    method: Name,
    args: Parameters<Terminal[Name]>,
  ): Promise<Awaited<ReturnType<Terminal[Name]>>> {
    type Result = Awaited<ReturnType<Terminal[Name]>>;
    for (;;) {
      const current = await this.#current;
      if (!('over' in current)) return (await Reflect.apply(current[method], current, args)) as Result;
      const { connection, hold, over } = current;
      try {
        const result = await connection.call('terminal', { hold, method, args }, { signal: over });
        if (!over.aborted) return result as Result;
      } catch (error) {
        if (!over.aborted) throw error;
      }
    }
  }

  async #follow(catchUp: (replay: () => void) => void): Promise<Hold | Terminal> {
    const { far, signal, ended } = this.parts;
    try {
      for (;;) {
        const hold = await this.#holdOn(await far.connect(signal), catchUp);
        if (hold === 'ended') break;
        if (hold) return hold;
      }
    } catch (error) {
      // If its folder has gone, bringing it home finds that out.
      if (!hasCode(error, 'place_gone', 'session_unknown')) throw error;
    }
    return unlessAborted(ended(this.#cursor), signal);
  }

  /** Gives nothing if the connection is lost before all that was missed has come. */
  #holdOn(connection: Connection, catchUp: (replay: () => void) => void): Promise<Hold | 'ended' | undefined> {
    const { id, far, listener, signal } = this.parts;
    const [hold, scope] = [randomUUID(), new Scope(signal, far.signal, connection.closed)];
    return new Promise((resolve, reject) => {
      let missed: TerminalItem[] | undefined = [];
      const onItem = (item: TerminalItem) => {
        if ('entry' in item && item.entry.type === 'exit') {
          if (missed) resolve('ended');
          scope.end();
        } else if (!missed) this.#deliver(item);
        else if (!('caughtUp' in item)) missed.push(item);
        else {
          const all = missed;
          missed = undefined;
          catchUp(() => all.forEach((each) => this.#deliver(each)));
          resolve({ connection, hold, over: scope.signal });
        }
      };
      scope.signal.addEventListener('abort', () => {
        if (missed) return resolve(undefined);
        this.#current = this.#follow((replay) => (listener.catchUp ? listener.catchUp(replay) : replay()));
        this.#current.catch((error: unknown) => this.#report(error));
      });
      connection
        .call('follow', { id, cursor: this.#cursor, hold }, { signal: scope.signal, onItem })
        .catch((error: unknown) => {
          if (scope.signal.aborted) resolve(undefined);
          else reject(error instanceof Error ? error : new Error(String(error)));
          scope.end();
        });
    });
  }

  #deliver(item: TerminalItem): void {
    const { listener, signal } = this.parts;
    try {
      if (signal.aborted) return;
      if ('screen' in item) listener.screen(item.screen);
      if (!('entry' in item) || item.entry.seq <= this.#cursor) return;
      this.#cursor = item.entry.seq;
      listener.entry(item.entry);
    } catch (error) {
      this.#report(error);
    }
  }

  #report(error: unknown): void {
    if (!this.parts.signal.aborted && !this.parts.far.signal.aborted) this.parts.report(error);
  }
}
