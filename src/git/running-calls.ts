import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { identify, isAlive, sendSignal } from '../processes/process-table';

const LOOK_MS = 100;
/** How long git gets to remove its locks after SIGTERM. */
const GRACE_MS = 5000;

const recordSchema = z.object({ pid: z.int().min(2), start: z.string(), subject: z.string(), untilMs: z.number() });
type Call = z.output<typeof recordSchema>;

/** A git that changes things can outlive the engine that started it. A file for each tells the next engine to wait. */
export class RunningCalls {
  /** The engine is closing, and leaves these calls to finish. */
  lettingGo = false;
  readonly #earlier: Promise<Set<Call>>;

  constructor(private readonly folder: string) {
    this.#earlier = this.#read();
  }

  /** Keeps a call on record until it has ended. On a full disk it runs all the same. */
  async keep(pid: number, subject: string, untilMs: number, ended: Promise<unknown>): Promise<void> {
    const file = join(this.folder, String(pid));
    const [process] = await Promise.all([identify(pid), this.#earlier]);
    if (process) await writeFile(file, JSON.stringify({ ...process, subject, untilMs })).catch(() => undefined);
    await ended;
    await rm(file, { force: true });
  }

  /** Waits for what earlier engines left running on `subject`. An abort or the call's own time limit ends it. */
  async afterEarlier(subject: string, signal?: AbortSignal): Promise<void> {
    const earlier = await this.#earlier;
    for (const call of [...earlier].filter((each) => each.subject === subject)) {
      let stoppedAtMs: number | undefined;
      while (await isAlive(call)) {
        if (this.lettingGo) throw new DOMException('The engine is closing.', 'AbortError');
        if (stoppedAtMs === undefined && (signal?.aborted || Date.now() > call.untilMs)) {
          stoppedAtMs = Date.now();
          sendSignal(-call.pid, 'SIGTERM');
        } else if (Date.now() > (stoppedAtMs ?? Infinity) + GRACE_MS) sendSignal(-call.pid, 'SIGKILL');
        await sleep(LOOK_MS);
      }
      earlier.delete(call);
    }
  }

  async #read(): Promise<Set<Call>> {
    const calls = new Set<Call>();
    await mkdir(this.folder, { recursive: true, mode: 0o700 }).catch(() => undefined);
    for (const name of await readdir(this.folder).catch(() => [])) {
      const file = join(this.folder, name);
      const call = await readFile(file, 'utf8')
        .then((text) => recordSchema.parse(JSON.parse(text)))
        .catch(() => undefined);
      if (call && (await isAlive(call))) calls.add(call);
      else await rm(file, { force: true }).catch(() => undefined);
    }
    return calls;
  }
}
