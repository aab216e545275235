import type { Environment } from '../../base/environment';
import { shared } from '../../base/lanes';
import { scoped, unlessAborted } from '../../base/scope';
import type { Exit } from '../../core/session/exit';
import type { Session } from '../../core/session/session';
import type { Settings } from '../../core/settings';
import type { Sessions, TerminalListener } from '../ports/sessions';
import type { Environments } from '../state/environments';
import { sessionId } from '../state/ids';
import type { Ledger } from '../state/ledger';
import { activityChange, deadlineOf, describeExit, newSession } from './task-sessions';

/** Enough for any failure report. The log has the rest. */
const MAX_OUTPUT_BYTES = 256_000;

/** A terminal makes these tools wait for a key that nobody will press. */
const UNATTENDED = { PAGER: 'cat', GIT_PAGER: 'cat', GIT_TERMINAL_PROMPT: '0' };

export interface Command {
  /** Unique within the task. The same key never starts a second process: it finds the first, running or ended. */
  readonly key: string;
  readonly kind: Exclude<Session['kind'], 'agent'>;
  /** Shell syntax, as the user wrote it. A `shell` session has none. */
  readonly command?: string;
  readonly cwd: string;
  /** Added to the task's environment. */
  readonly env?: Environment;
  readonly deadlineAtMs?: number;
}

export interface CommandResult {
  readonly session: string;
  readonly ok: boolean;
  readonly exit: Exit;
  /** How it ended, as a phrase: "exited with code 2". */
  readonly ending: string;
  /** The end of its output, as plain text. */
  readonly output: string;
}

interface Parts {
  readonly ledger: Ledger;
  readonly sessions: Sessions;
  readonly environments: Environments;
  readonly settings: () => Settings;
}

/** Shell commands, each in a session that outlives the engine. */
export class Commands {
  readonly #following = new Map<string, Promise<Exit>>();

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {}

  /** Aborting only stops the waiting. The process goes on until it, or its task, is stopped. */
  async run(task: string, command: Command, signal: AbortSignal): Promise<CommandResult> {
    signal.throwIfAborted();
    const session = await this.start(task, command);
    const exit = await unlessAborted(this.exitOf(session), signal);
    const { text } = await this.parts.sessions.output(session, MAX_OUTPUT_BYTES);
    const ok = exit.cause === 'exited' && exit.code === 0 && !exit.signal;
    return { session, ok, exit, ending: describeExit(exit), output: text.trimEnd() };
  }

  /** Returns the session's id. */
  async start(taskId: string, { key, kind, command, cwd, env, deadlineAtMs }: Command): Promise<string> {
    const { ledger, sessions, environments, settings } = this.parts;
    const id = sessionId(taskId, key);
    if (await sessions.wasStarted(id)) return id;

    const task = ledger.task(taskId);
    const owner = kind === 'script' || kind === 'shell' ? 'user' : 'task';
    const environment: Environment = {
      // Without CI, test runners that see a terminal start watching and never exit.
      ...(kind === 'check' && { CI: 'true' }),
      ...(await environments.of(task)),
      ...(owner === 'task' && UNATTENDED),
      ...env,
    };
    const row = newSession(task, { id, kind, owner, label: command ?? 'shell' });
    sessions.expect(id);
    await ledger.commit(taskId, {
      sessions: [{ ...row, activity: 'working', evidence: 'its process is running' }],
      notes: owner === 'task' ? [{ kind: 'activity', text: `Running ${row.label}`, lane: 'working', session: id }] : [],
    });
    try {
      await sessions.start({
        id,
        ...shell(command, environment),
        cwd,
        env: environment,
        secrets: await environments.secrets(taskId),
        limits: { deadlineAtMs: deadlineAtMs ?? (owner === 'task' ? deadlineOf(task) : undefined) },
        maxLogBytes: settings().logSessionMegabytes * 1e6,
      });
    } catch (error) {
      await this.recordExit(id, { cause: 'lost' });
      throw error;
    }
    ledger.background(this.exitOf(id));
    return id;
  }

  /** Ends the task's running commands of one kind. */
  async end(task: string, kind: Command['kind']): Promise<void> {
    const { ledger, sessions } = this.parts;
    for (const { id } of ledger.store.sessions({ task }).filter((row) => row.kind === kind && !row.exit)) {
      await sessions.end(id);
      await this.exitOf(id);
    }
  }

  /** Follows a session to its end, and records that. */
  exitOf(id: string): Promise<Exit> {
    return shared(this.#following, id, () => this.#follow(id));
  }

  /** Follows a command that the last engine left. Resolves once its row says whether it has ended meanwhile. */
  async takeUp(id: string): Promise<void> {
    const { ledger, sessions } = this.parts;
    const entry: TerminalListener['entry'] = (each) =>
      each.type === 'exit' && ledger.background(this.recordExit(id, each.exit, each.atMs));
    await scoped(this.signal, ({ signal }) => sessions.attach(id, 0, { entry, screen: () => undefined }, signal));
    ledger.background(this.exitOf(id));
  }

  async #follow(id: string): Promise<Exit> {
    const { ledger, sessions } = this.parts;
    const recorded = ledger.store.session(id)?.exit;
    if (recorded) return recorded;
    const exit = await scoped(this.signal, ({ signal }) => {
      const ended = new Promise<Exit>((resolve, reject) => {
        const entry: TerminalListener['entry'] = (each) => each.type === 'exit' && resolve(each.exit);
        sessions.attach(id, 0, { entry, screen: () => undefined }, signal).catch(reject);
      });
      return unlessAborted(ended, signal);
    });
    await this.recordExit(id, exit);
    return exit;
  }

  async recordExit(id: string, exit: Exit, atMs?: number): Promise<void> {
    const { ledger } = this.parts;
    const row = ledger.store.session(id);
    if (!row || row.exit) return;
    await ledger.commit(
      row.task,
      activityChange(row, { activity: 'exited', evidence: `it ${describeExit(exit)}`, exit }, atMs),
    );
  }
}

function shell(command: string | undefined, env: Environment): { command: string; args: string[] } {
  if (process.platform === 'win32') {
    return { command: env.ComSpec ?? 'cmd.exe', args: command === undefined ? [] : ['/d', '/s', '/c', command] };
  }
  return command === undefined
    ? { command: env.SHELL ?? '/bin/sh', args: [] }
    : { command: '/bin/sh', args: ['-c', command] };
}
