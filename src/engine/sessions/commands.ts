import { variable, type Environment } from '../../base/environment';
import { shared } from '../../base/lanes';
import { scoped, unlessAborted } from '../../base/scope';
import { describeExit, type Exit } from '../../core/session/exit';
import type { Session } from '../../core/session/session';
import type { JournalEntry } from '../../core/session/terminal';
import type { Place } from '../ports/executor';
import type { Places } from './places';
import { sessionId } from '../state/ids';
import type { Run } from '../state/run';
import type { State } from '../state/state';
import type { TaskSessions } from './task-sessions';

/** Enough for any failure report. The log has the rest. */
const MAX_OUTPUT_BYTES = 256_000;

/** A terminal makes these tools wait for a key that nobody will press. */
const UNATTENDED = { PAGER: 'cat', GIT_PAGER: 'cat', GIT_TERMINAL_PROMPT: '0' };

interface Command {
  /** Unique within the task. The same key never starts a second process: it finds the first, running or ended. */
  readonly key: string;
  readonly kind: Exclude<Session['kind'], 'agent'>;
  /** Shell syntax, as the user wrote it. A `shell` session has none. */
  readonly command?: string;
  /** A script's name. */
  readonly name?: string;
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

interface Parts extends Pick<State, 'tasks' | 'background' | 'environments'> {
  readonly places: Places;
  readonly sessions: TaskSessions;
}

type SessionName = Pick<Session, 'id' | 'task'>;

/** A command that was cut off from outside, as by a reboot, says nothing about itself, so it gets further tries. */
const MAX_TRIES = 3;
/** A cluster may take its pods back more often than a machine restarts. */
export const MAX_PLACES = 10;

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
    const session = await this.start(task, command, signal);
    return this.#resultOf(session, await unlessAborted(this.exitOf(session), signal));
  }

  /** The same for a task's run, which is parked while it waits. */
  async runFor(run: Run, command: Command): Promise<CommandResult> {
    const session = await this.start(run.id, command, run.signal);
    return this.#resultOf(session, await run.park(unlessAborted(this.exitOf(session), run.signal)));
  }

  /** For a command that is safe to repeat: it is run again if its session is lost. */
  async runToEnd(task: string, command: Command, signal: AbortSignal): Promise<CommandResult> {
    for (let tries = 1; ; tries++) {
      const result = await this.run(task, { ...command, key: `${command.key}:${tries}` }, signal);
      if (result.exit.cause !== 'lost' || tries === (result.exit.placeGone ? MAX_PLACES : MAX_TRIES)) return result;
    }
  }

  async start(task: string, command: Command, signal: AbortSignal): Promise<SessionName> {
    const { places, sessions } = this.parts;
    const id = sessionId(task, command.key);
    if (await (await sessions.keepersOf(task)).wasStarted(id)) return { id, task };
    const isSetup = command.kind === 'setup';
    return places.use(task, signal, (place) => this.#startIn(place, { id, task }, command), { isSetup });
  }

  async #startIn(
    place: Place,
    { id, task }: SessionName,
    { kind, command, name, cwd, env: added, deadlineAtMs }: Command,
  ) {
    const { tasks, background, environments, sessions } = this.parts;
    const owner = kind === 'script' || kind === 'shell' ? 'user' : 'task';
    const env: Environment = {
      // Without CI, test runners that see a terminal start watching and never exit.
      ...(kind === 'check' && { CI: 'true' }),
      ...place.environment(await environments.of(tasks.get(task))),
      ...(owner === 'task' && UNATTENDED),
      ...added,
    };
    const label = command ?? 'shell';
    const row = { id, kind, owner, label, name, activity: 'working', evidence: 'its process is running' } as const;
    const program = { ...shellFor(place.platform, command, env), cwd, env };
    const note = { kind: 'activity', text: `Running ${label}`, lane: 'working', session: id } as const;
    const intent = () => ({ notes: owner === 'task' ? [note] : [] });
    const session = await sessions.start(task, { place, row, program, deadlineAtMs, intent }, this.signal);
    background.run(this.exitOf(session));
    return session;
  }

  /** Ends the task's running commands of one kind. */
  async end(task: string, kind: Command['kind']): Promise<void> {
    const { sessions } = this.parts;
    for (const session of sessions.of(task).filter((row) => row.kind === kind && !row.exit)) {
      await sessions.end(session);
      await this.exitOf(session);
    }
  }

  /** Follows a session to its end, and records that. */
  exitOf(session: SessionName): Promise<Exit> {
    return shared(this.#following, session.id, () => this.#follow(session));
  }

  /** Follows a command that the last engine left. Resolves once its row says whether it has ended meanwhile. */
  async takeUp(session: SessionName): Promise<void> {
    const { background, sessions } = this.parts;
    const record = (exit: Exit, atMs: number) => background.run(sessions.recordExit(session.id, exit, atMs));
    await scoped(this.signal, ({ signal }) => this.#listenForExit(session, record, signal));
    background.run(this.exitOf(session));
  }

  async #follow(session: SessionName): Promise<Exit> {
    const { sessions } = this.parts;
    const recorded = sessions.find(session.id)?.exit;
    if (recorded) return recorded;
    const exit = await scoped(this.signal, ({ signal }) => {
      const ended = new Promise<Exit>((resolve, reject) => {
        this.#listenForExit(session, resolve, signal).catch(reject);
      });
      return unlessAborted(ended, signal);
    });
    await sessions.recordExit(session.id, exit);
    return exit;
  }

  async #listenForExit({ id, task }: SessionName, hear: (exit: Exit, atMs: number) => void, signal: AbortSignal) {
    const keepers = await this.parts.sessions.keepersOf(task);
    const entry = (each: JournalEntry) => each.type === 'exit' && hear(each.exit, each.atMs);
    await keepers.attach(id, 0, { entry, screen: () => undefined }, signal);
  }

  async #resultOf(session: SessionName, exit: Exit): Promise<CommandResult> {
    const { text } = await this.parts.sessions.output(session, MAX_OUTPUT_BYTES);
    const ok = exit.cause === 'exited' && exit.code === 0 && !exit.signal;
    return { session: session.id, ok, exit, ending: describeExit(exit), output: text.trimEnd() };
  }
}

export function shellFor(
  platform: Place['platform'],
  command: string | undefined,
  env: Environment,
): { command: string; args: string[] } {
  if (platform === 'win32') {
    const cmd = variable(platform, env, 'ComSpec') ?? 'cmd.exe';
    return { command: cmd, args: command === undefined ? [] : ['/d', '/s', '/c', command] };
  }
  return command === undefined
    ? { command: env.SHELL ?? '/bin/sh', args: [] }
    : { command: '/bin/sh', args: ['-c', command] };
}
