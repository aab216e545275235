// The worker's end of a connection. It keeps nothing that the next worker would need, so it may go at any moment.
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Duplex } from 'node:stream';
import type { CancellationToken } from 'vscode-jsonrpc/node';
import { openWire } from '../../../api/wire';
import { Scope } from '../../../base/scope';
import { BEAT_MS, HEARTBEAT_FILE, toFault, type CallContext, type Request } from '../protocol';
import type { WorkerCalls } from './calls';

/** After a silent cut nothing closes its input, so it leaves after this many heartbeats with nothing heard. */
const MISSED_BEATS = 30;

/** Answers calls on standard input and output until the engine goes, or has started another worker here. */
export async function serveCalls(root: string, calls: WorkerCalls): Promise<void> {
  const { rpc, closed } = openWire(Duplex.from({ readable: process.stdin, writable: process.stdout }));
  const life = new Scope(closed);
  process.stdin.once('end', () => life.end());
  const [token, tokenFile] = [randomUUID(), join(root, 'worker')];

  /** A call that was held up in a cut link must not be carried out once the engine has gone on without it. */
  function isSuperseded(): boolean {
    try {
      return readFileSync(tokenFile, 'utf8') !== token;
    } catch {
      return true;
    }
  }

  rpc.onRequest('call', async ({ ref, name, params }: Request, cancellation: CancellationToken) => {
    if (name === 'hello') writeFileSync(tokenFile, token);
    else if (isSuperseded()) life.end();
    const scope = new Scope(life.signal);
    if (scope.signal.aborted) return new Promise(() => undefined);
    if (cancellation.isCancellationRequested) scope.end();
    cancellation.onCancellationRequested(() => scope.end());
    const emit = async (item: unknown) => {
      if (!life.signal.aborted) await rpc.sendRequest('item', { ref, item }).catch(() => undefined);
    };
    try {
      const handlers = calls as Record<string, (params: never, context: CallContext) => unknown>;
      return (await handlers[name]?.(params as never, { signal: scope.signal, emit })) ?? null;
    } catch (error) {
      // The engine is to take what was cut short for a lost link, and ask again.
      return life.signal.aborted ? await new Promise(() => undefined) : toFault(error);
    } finally {
      scope.end();
    }
  });

  let missed = 0;
  process.stdin.on('data', () => (missed = 0)).resume();
  const beat = setInterval(() => {
    if (++missed > MISSED_BEATS) return life.end();
    rpc.sendNotification('beat').catch(() => undefined);
    writeFile(join(root, HEARTBEAT_FILE), '').catch(() => undefined);
  }, BEAT_MS);
  rpc.listen();
  await new Promise((resolve) => life.signal.addEventListener('abort', resolve));
  clearInterval(beat);
}
