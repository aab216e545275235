import { DroverError } from '../../../src/base/errors';
import { maskSecrets } from '../../../src/base/secrets';
import type { SessionRequest, Sessions } from '../../../src/engine/ports/sessions';

/** A process under its keeper. It lives on whether or not an engine does. */
class FakeProcess {
  output = '';
  exit;
  endedAtMs;
  /** Set by a program that reads its terminal. */
  onKeys;
  readonly #onExit = new Set<() => void>();
  #cancelDeadline;

  constructor(
    readonly request: SessionRequest,
    readonly files,
    readonly clock,
  ) {
    this.limit(request.limits ?? {});
  }

  /** Never resolves if the process ends first, which is what stops its program. */
  after(durationMs) {
    return new Promise<void>((resolve) => this.clock.setTimer(durationMs, () => this.exit || resolve()));
  }

  /** Only the deadline is kept to: a silent session is never ended. */
  limit({ deadlineAtMs }) {
    this.#cancelDeadline?.();
    if (deadlineAtMs === undefined) return;
    this.#cancelDeadline = this.clock.setTimer(deadlineAtMs - this.clock.now(), () => this.end({ cause: 'deadline' }));
  }

  whenEnded(listener) {
    if (this.exit) listener();
    else this.#onExit.add(listener);
  }

  end(exit) {
    if (this.exit) return;
    [this.exit, this.endedAtMs] = [exit, this.clock.now()];
    for (const listener of this.#onExit) listener();
  }

  kill = () => this.end({ cause: 'exited', signal: 9 });
  killKeeper = () => this.end({ cause: 'lost' });
}

export class FakeSessions implements Sessions {
  /** By session, in the order in which they started. */
  readonly processes = new Map<string, FakeProcess>();
  readonly hookCommand = 'drover-hook';
  readonly #ended = new Set();

  /** `launch(process)` runs the process's program. */
  constructor(
    private readonly files,
    private readonly clock,
    private readonly launch,
  ) {}

  find(id) {
    const process = this.processes.get(id);
    if (!process) throw new DroverError('session_unknown', `There is no session "${id}".`);
    return process;
  }

  folder = (id) => `/sessions/${id}`;
  warm() {}
  expect() {}
  async resize() {}
  async close() {}
  wasStarted = async (id) => this.processes.has(id);
  type = async (id, data) => this.find(id).onKeys?.(data);

  async start(request) {
    const { id, cwd } = request;
    if (this.processes.has(id) || this.#ended.has(id)) return;
    if (!this.files.has(cwd)) throw new DroverError('session_not_started', `The folder ${cwd} does not exist.`);
    const process = new FakeProcess(request, this.files, this.clock);
    this.processes.set(id, process);
    this.launch(process);
  }

  /** Gives no `Terminal`: the fake agent is reached through its process, and commands are only listened to. */
  async attach(id, _cursor, listener, signal) {
    const process = this.find(id);
    const tell = () => listener.entry({ type: 'exit', seq: 1, atMs: process.endedAtMs, exit: process.exit });
    process.whenEnded(() => signal.aborted || tell());
  }

  async end(id) {
    const process = this.processes.get(id);
    this.#ended.add(id);
    process?.end({ cause: 'ended' });
    return process?.exit ?? { cause: 'ended' };
  }

  async view(id, viewer, signal) {
    const process = this.find(id);
    await viewer({ type: 'snapshot', cols: 80, rows: 24, data: process.output });
    await new Promise((resolve) => {
      process.whenEnded(resolve);
      signal.addEventListener('abort', resolve);
    });
    if (!signal.aborted) await viewer({ type: 'end', exit: process.exit });
  }

  async output(id, maxBytes) {
    const { output = '', request } = this.processes.get(id) ?? {};
    const text = maskSecrets(output, request?.secrets ?? []);
    return { text: text.slice(-maxBytes), truncated: text.length > maxBytes, files: [] };
  }

  async forget(id) {
    this.processes.delete(id);
  }

  async prune({ maxAgeMs }, keep) {
    for (const [id, { endedAtMs }] of this.processes)
      if (endedAtMs < this.clock.now() - maxAgeMs && !keep.has(id)) this.processes.delete(id);
  }
}
