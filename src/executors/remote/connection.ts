import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { Duplex } from 'node:stream';
import { CancellationTokenSource, ResponseError } from 'vscode-jsonrpc/node';
import { openWire, type Wire } from '../../api/wire';
import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import { Scope, unlessAborted } from '../../base/scope';
import { oneLine, tail } from '../../base/text';
import type { Command } from '../../engine/ports/executor';
import { closePipes, startProgram } from '../../processes/run-program';
import { BEAT_MS, fromFault, type Machine } from './protocol';
import { MARK, type Runtime } from './runtime';
import type { WorkerCalls } from './worker/calls';

/** The link is taken for cut after this many heartbeats with nothing heard. They are counted, since a laptop can sleep. */
const MISSED_BEATS = 5;
/** Sending the runtime over a slow link, or to a busy machine, takes a while. */
const START_LIMIT_MS = 90_000;
/** Clocks that differ by less are taken for the same. */
const SAME_CLOCK_MS = 100;
/** What a program said as it exited is read within this. A shared connection of ssh's may keep the pipe open. */
const LAST_WORDS_MS = 100;
const MAX_STDERR = 2000;

export type CallName = keyof WorkerCalls;
export type ParamsOf<Name extends CallName> = Parameters<WorkerCalls[Name]>[0];
export type ResultOf<Name extends CallName> = Awaited<ReturnType<WorkerCalls[Name]>>;

export interface CallOptions {
  readonly signal?: AbortSignal;
  readonly onItem?: (item: never) => unknown;
}

/** How to get a shell on the far side, and Drover's folder there. */
export interface Route {
  readonly command: Command;
  readonly folder: string;
}

/** `data.lasting` says that trying again will not help. */
const cut = (reason: string, lasting = false) => new DroverError('out_of_reach', reason, { lasting });

/** One run of `ssh` or `kubectl exec`, with a worker at its far end. A call that it is lost under rejects with `out_of_reach`. */
export class Connection {
  /** Its reason is the error that says why. */
  readonly closed: AbortSignal;
  machine!: Machine;
  /** The variables of the account there. They may hold its logins. */
  environment: Environment = {};
  /** How far that machine's clock is ahead of this one's. */
  aheadMs = 0;
  /** It ended in silence, and not by the program's exit. */
  wentSilent = false;

  readonly #child: ChildProcessWithoutNullStreams;
  readonly #scope: Scope;
  readonly #listeners = new Map<number, NonNullable<CallOptions['onItem']>>();
  #wire: Wire | undefined;
  #lastRef = 0;

  private constructor({ command }: Route, signal: AbortSignal) {
    const child = (this.#child = startProgram(command));
    const scope = (this.#scope = new Scope(signal));
    this.closed = scope.signal;
    let stderr = '';
    child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr = tail(stderr + text, MAX_STDERR)));
    const end = () => scope.end(cut(oneLine(stderr, 400) || `${command.command} ended`));
    child.once('close', end).once('exit', () => setTimeout(end, LAST_WORDS_MS));
    child.once('error', () => scope.end(cut(`${command.command} is not installed, or not on PATH`, true)));
    scope.signal.addEventListener('abort', () => {
      closePipes(child);
      child.kill('SIGKILL');
    });
  }

  static async open(route: Route, runtime: Runtime, signal: AbortSignal): Promise<Connection> {
    const script = await runtime.script(route.folder);
    signal.throwIfAborted();
    const connection = new Connection(route, signal);
    const limit = setTimeout(() => connection.#scope.end(cut('it did not answer')), START_LIMIT_MS);
    try {
      await unlessAborted(connection.#startWorker(script, runtime), connection.closed);
      await connection.#greet();
      return connection;
    } catch (error) {
      connection.#scope.end(error);
      throw error;
    } finally {
      clearTimeout(limit);
    }
  }

  async call<Name extends CallName>(
    name: Name,
    params: ParamsOf<Name>,
    { signal, onItem }: CallOptions = {},
  ): Promise<ResultOf<Name>> {
    const [ref, scope, cancellation] = [++this.#lastRef, new Scope(signal, this.closed), new CancellationTokenSource()];
    if (onItem) this.#listeners.set(ref, onItem);
    try {
      scope.signal.throwIfAborted();
      const answer = this.#wire?.rpc.sendRequest('call', { ref, name, params }, cancellation.token);
      return ((await unlessAborted(Promise.resolve(answer), scope.signal)) ?? undefined) as ResultOf<Name>;
    } catch (error) {
      if (!this.closed.aborted && signal?.aborted) cancellation.cancel();
      scope.signal.throwIfAborted();
      if (error instanceof ResponseError && !this.#wire?.closed.aborted) throw fromFault(error as ResponseError<never>);
      // The stream has ended, and the program's exit will say why.
      return await unlessAborted(new Promise<never>(() => undefined), scope.signal);
    } finally {
      this.#listeners.delete(ref);
      scope.end();
    }
  }

  close(): void {
    this.#scope.end(cut('Drover closed the connection'));
  }

  #startWorker(script: string, runtime: Runtime): Promise<void> {
    const { stdin, stdout } = this.#child;
    stdin.write(script);
    return new Promise((resolve, reject) => {
      let heard = '';
      const hear = (chunk: Buffer) => {
        const lines = (tail(heard, MAX_STDERR) + chunk.toString()).split('\n');
        heard = lines.pop() ?? '';
        for (const [, word, ...rest] of lines.map((line) => line.split(' ')).filter(([first]) => first === MARK)) {
          const text = oneLine(rest.join(' '), 300);
          if (word === 'fault') reject(cut(text, true));
          else if (word === 'ready') resolve(void stdout.off('data', hear));
          else
            runtime.parcel(text).then((parcel) => {
              if (parcel) stdin.write(parcel);
              else reject(cut(`Drover has no runtime for ${text}`, true));
            }, reject);
        }
      };
      stdout.on('data', hear);
    });
  }

  async #greet(): Promise<void> {
    const { stdin, stdout } = this.#child;
    const { rpc, closed } = (this.#wire = openWire(Duplex.from({ readable: stdout, writable: stdin })));
    closed.addEventListener('abort', () => setTimeout(() => this.#scope.end(cut('the link broke')), 5 * LAST_WORDS_MS));
    rpc.onRequest('item', async ({ ref, item }: { ref: number; item: never }) => {
      await this.#listeners.get(ref)?.(item);
    });
    rpc.listen();
    ({ machine: this.machine, environment: this.environment } = await this.call('hello', {}));
    await this.#compareClocks();

    let missed = 0;
    stdout.on('data', () => (missed = 0));
    const beat = setInterval(() => {
      if (++missed <= MISSED_BEATS) return void this.#compareClocks().catch(() => undefined);
      this.wentSilent = true;
      this.#scope.end(cut('it stopped answering'));
    }, BEAT_MS);
    this.closed.addEventListener('abort', () => clearInterval(beat));
  }

  /** Its time was read somewhere between asking and hearing, so the estimate moves only as far as it must to fit that. */
  async #compareClocks(): Promise<void> {
    const askedAtMs = Date.now();
    const farMs = await this.call('now', {});
    const [least, most] = [farMs - Date.now(), farMs - askedAtMs];
    if (this.aheadMs < least - SAME_CLOCK_MS) this.aheadMs = least;
    if (this.aheadMs > most + SAME_CLOCK_MS) this.aheadMs = most;
  }
}
