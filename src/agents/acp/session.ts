import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { DroverError } from '../../base/errors';
import { Scope, unlessAborted } from '../../base/scope';
import { plainText } from '../../base/text';
import type { Reply } from '../../core/question/question';
import type { AcpCommand } from '../../core/session/acp';
import type { Reading } from '../../core/session/reading';
import type { JournalEntry, Screen } from '../../core/session/terminal';
import type { AgentSession, FollowRequest, Input } from '../../engine/ports/agents';
import type { Limits, Sessions, Terminal } from '../../engine/ports/sessions';
import { denial } from '../asks';
import type { Reader } from './reader';
import type { AcpRules } from './rules';

/** Agents mostly stop within a second, and took 3.5 s at worst. */
const INTERRUPT_WAIT_MS = 20_000;
/** The bookmark has to move now and then even if the reading does not, or the keeper could forget nothing. */
const ENTRIES_FOR_BOOKMARK = 500;

const APPROVAL = 'The plan is approved, and you may now change files. Carry it out.';

const isAtRest = ({ activity }: Reading): boolean => ['idle', 'limit', 'error'].includes(activity);

/** A running ACP agent, as the engine uses it. Its keeper does the talking, and takes each command once. */
export class AcpSession implements AgentSession {
  /** The reading that the engine was last told. */
  reading: Reading;
  #terminal!: Terminal;
  #screen: Screen | undefined;
  #cursor: number;
  #bookmarked: number;
  #catchingUp = true;
  #wake = (): void => undefined;
  #news = this.#nextNews();

  private constructor(
    private readonly rules: AcpRules,
    private readonly reader: Reader,
    private readonly request: FollowRequest,
  ) {
    this.reading = reader.memory.reading;
    this.#cursor = this.#bookmarked = request.bookmark?.cursor ?? 0;
  }

  static async follow(sessions: Sessions, rules: AcpRules, reader: Reader, request: FollowRequest) {
    const session = new AcpSession(rules, reader, request);
    const listener = {
      entry: (entry: JournalEntry) => session.#entry(entry),
      screen: (screen: Screen) => void (session.#screen = screen),
      catchUp(replay: () => void) {
        session.#catchingUp = true;
        replay();
        session.#caughtUp();
      },
    };
    session.#terminal = await sessions.attach(request.session, session.#cursor, listener, request.signal);
    session.#caughtUp();
    return session;
  }

  get acceptsInput(): boolean {
    return isAtRest(this.reading);
  }

  async send(input: Input, signal: AbortSignal): Promise<void> {
    const sent = () => this.reader.memory.inputs.includes(input.id);
    await this.#until(() => sent() || this.acceptsInput, signal);
    await this.#command(input.id, this.#commandFor(input));
    const { inputs } = this.reader.memory;
    const overtaken = sent() && inputs.indexOf(this.reading.taken ?? '') > inputs.indexOf(input.id);
    await this.#until(() => overtaken || this.reading.taken === input.id, signal);
  }

  async answer(key: string, reply: Reply, signal: AbortSignal): Promise<void> {
    if (this.reading.exit) throw this.#exited();
    const ask = this.reading.asks.find((each) => each.key === key);
    if (!ask) return;
    const reason = reply.kind === 'deny' ? reply.message : '';
    const approved = reply.kind === 'allow';
    const command: AcpCommand = key.startsWith('plan-')
      ? { kind: 'verdict', approved, text: approved ? APPROVAL : `The plan is not approved. Revise it.\n\n${reason}` }
      : { kind: 'answer', key, reply, refusal: denial(ask, reason) };
    await this.#command(`answer:${key}`, command);
    await this.#until(() => !this.reading.asks.some((each) => each.key === key), signal);
  }

  async interrupt(): Promise<boolean> {
    const { turns } = this.reading;
    const stopped = ({ reading } = this) =>
      isAtRest(reading) || !!reading.exit || reading.activity === 'starting' || reading.turns !== turns;
    await this.#command(randomUUID(), { kind: 'cancel' });
    const timeout = AbortSignal.timeout(INTERRUPT_WAIT_MS);
    await this.#until(stopped, timeout).catch((error: unknown) => {
      if (!timeout.aborted) throw error;
    });
    return stopped();
  }

  screenTail(): { text: string; outputAtMs: number } {
    return { text: this.#screen?.lines.join('\n').trimEnd() ?? '', outputAtMs: this.#screen?.outputAtMs ?? 0 };
  }

  judged(): void {
    // Its activity is never `unknown`, so no judge is asked.
  }

  limit(limits: Limits): Promise<void> {
    return this.#terminal.limit(limits);
  }

  acknowledge(cursor: number): void {
    this.#terminal.acknowledge(cursor);
  }

  #commandFor(input: Input): AcpCommand {
    if (input.kind === 'prompt') return { kind: 'prompt', text: plainText(input.text) };
    if (input.kind === 'clear') return { kind: 'clear' };
    const text = this.rules.commands[input.kind];
    if (text !== undefined) return { kind: input.kind, text };
    throw new DroverError('input_not_taken', `${this.rules.title} has no command for ${input.kind}.`);
  }

  #command(id: string, command: AcpCommand): Promise<boolean> {
    return this.#terminal.write(id, JSON.stringify(command));
  }

  #exited(): DroverError {
    return new DroverError('session_exited', `${this.rules.title} has exited.`);
  }

  #nextNews(): Promise<void> {
    return new Promise((resolve) => (this.#wake = resolve));
  }

  async #until(condition: () => boolean, signal: AbortSignal): Promise<void> {
    const scope = new Scope(signal, this.request.signal);
    try {
      while (!condition()) {
        if (this.reading.exit) throw this.#exited();
        await unlessAborted(this.#news, scope.signal);
      }
    } finally {
      scope.end();
    }
  }

  #entry(entry: JournalEntry): void {
    this.#cursor = entry.seq;
    this.reader.entry(entry);
    if (!this.#catchingUp) this.#publish();
  }

  #caughtUp(): void {
    this.#catchingUp = false;
    this.#publish();
  }

  #publish(): void {
    const { session, onEntries, onUpdate, signal } = this.request;
    if (signal.aborted) return;
    const { memory } = this.reader;
    const { reading } = memory;
    const { notes, entries } = this.reader.drain();
    if (entries.length > 0) onEntries?.(entries);
    const wait = reading.activity === 'retrying' && memory.longWait;
    // If this does not get there, the keeper gives up by itself a little later.
    if (wait) this.#command(`wait:${wait.id}`, { kind: 'cancel', because: wait.text }).catch(() => undefined);
    const wake = this.#wake;
    this.#news = this.#nextNews();
    wake();
    const isDue = this.#cursor - this.#bookmarked >= ENTRIES_FOR_BOOKMARK;
    if (!isDue && notes.length === 0 && isDeepStrictEqual(reading, this.reading)) return;
    [this.reading, this.#bookmarked] = [reading, this.#cursor];
    onUpdate({
      reading,
      notes: notes.map((note) => ({ ...note, id: `${session}-${note.id ?? ''}` })),
      bookmark: { cursor: this.#cursor, memory },
    });
  }
}
