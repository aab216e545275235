// An agent that speaks ACP, as a session's program. This is a bundle of its own, which only such a keeper reads.
import { setImmediate } from 'node:timers/promises';
import { formatDuration, plainText } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import { RETRY_LIMIT_MS, type AcpCommand, type AcpEvent, type AcpFault, type AcpSetup } from '../../core/session/acp';
import type { Program, ProgramListener, StartProgram, Status } from '../program';
import type { Launch } from '../wire';
import { Account } from './account';
import { Client } from './client';
import { Pipes } from './pipes';
import { Updates } from './updates';

/** A first start unpacks or installs things, and has taken over a minute on a loaded machine. */
const START_LIMIT_MS = 3 * MINUTE_MS;
/** A program that has printed something else, and then nothing for this long, is not going to answer. */
const AFTER_STRAY_MS = 30_000;
const CANCEL_LIMIT_MS = 30_000;
const MAX_DRAFT = 1_000_000;

export const acpProgram =
  (setup: AcpSetup): StartProgram =>
  (launch, listener) =>
    new AcpProgram(setup, launch, listener);

/** Joins the process, the protocol and the terminal, and gives up on an agent that has gone silent. */
class AcpProgram implements Program {
  readonly exited: Promise<Status>;
  readonly backedUp = false;
  readonly #account: Account;
  readonly #updates: Updates;
  readonly #pipes: Pipes;
  readonly #client: Client;
  #exit: (status: Status) => void = () => undefined;
  #over = false;
  #failing = false;
  #timer: NodeJS.Timeout | undefined;
  /** What stderr last said of a refusal, since the agent last got anywhere. */
  #refusal: string | undefined;
  /** The line that a person is typing in the terminal. */
  #draft = '';

  constructor(
    private readonly setup: AcpSetup,
    launch: Launch,
    private readonly listener: ProgramListener,
  ) {
    this.#account = new Account(launch.cwd, listener.output);
    this.#updates = new Updates(setup, launch.secrets, (event) => this.#record(event));
    this.#pipes = new Pipes(launch, {
      message: () => this.#watchSoon(),
      stderr: (line) => this.#stderr(line),
      stray: (line) => this.#stray(line),
      garbled: () => this.#fail({ text: this.#notAcp() }),
    });
    this.#client = new Client(setup, this.#pipes.stream, this.#updates, (...fault) => this.#fail(...fault));
    this.exited = new Promise((resolve) => (this.#exit = resolve));
    void this.#pipes.exited.then((status) => this.#ended(status));
    listener.ending.addEventListener('abort', () => this.#close());
    this.#watch();
  }

  pid = () => Promise.resolve(this.#pipes.pid);
  hasRoomFor = (data: string) => this.#draft === '' || this.#draft.length + data.length < MAX_DRAFT;
  resize = () => undefined;

  write(data: string, id?: string): void {
    if (this.#over) return;
    if (id === undefined) return this.#keys(data);
    const command = JSON.parse(data) as AcpCommand;
    this.#account.command(command);
    this.#client.take(command, id);
    this.#watchSoon();
  }

  /** A person can type a prompt and send it with Enter, and interrupt with Esc or Ctrl+C. */
  #keys(data: string): void {
    const { output } = this.listener;
    const erase = (count: number) => output('\b \b'.repeat(count));
    if (data === '\x1b' || data === '\x03') {
      erase(this.#draft.length);
      this.#draft = '';
      return this.#client.stop('interrupted');
    }
    if (data === '\x7f' || data === '\b') {
      if (this.#draft !== '') erase(1);
      this.#draft = this.#draft.replace(/.$/su, '');
      return;
    }
    // That is how an arrow or a function key can begin.
    if (data.startsWith('\x1bO')) return;
    const typed = plainText(data.replace(/\r$/, ''));
    this.#draft += typed;
    output(typed.replaceAll('\n', '\r\n'));
    if (!data.endsWith('\r') || this.#draft.trim() === '') return;
    const text = this.#draft;
    this.#draft = '';
    output('\r\x1b[K');
    this.#account.prompt(text);
    this.#client.prompt({ kind: 'began', as: 'typed', text }, text);
    this.#watchSoon();
  }

  #record(given: AcpEvent): void {
    if (this.#over) return;
    const { stderr } = this.#pipes;
    const needsClue = given.kind === 'failed' || (given.kind === 'ended' && given.fault?.unexplained);
    const event = needsClue && given.fault ? { ...given, fault: { ...given.fault, stderr } } : given;
    if (event.kind === 'began' && event.as === 'launch') this.#account.prompt(this.setup.prompt ?? '');
    // What it said at its start or in another turn explains nothing in this one.
    if (event.kind === 'began') this.#pipes.stderr = '';
    if (event.kind !== 'retrying' && event.kind !== 'context') this.#refusal = undefined;
    this.listener.record(event);
    this.#account.event(event);
    if (event.kind !== 'retrying') this.#watchSoon();
  }

  #stderr(line: string): void {
    if (this.#over) return;
    const { retryPattern } = this.setup;
    const refusal = retryPattern && this.#client.inTurn && new RegExp(retryPattern).exec(line)?.[1];
    if (!refusal) return this.#account.aside('stderr', line);
    const isFirst = this.#refusal === undefined;
    this.#updates.emit({ kind: 'retrying', text: refusal });
    this.#refusal = refusal;
    if (isFirst) this.#watch();
  }

  #stray(line: string): void {
    if (this.#over) return;
    this.#account.aside('stdout', line);
    if (line === this.#pipes.stray && this.#client.opening === 'initialize') this.#watch();
  }

  #notAcp(): string {
    const cure = 'Check the command and the args of its profile.';
    return `${this.setup.title} wrote something that is not ACP: ${JSON.stringify(this.#pipes.stray)}. ${cure}`;
  }

  /** The SDK takes a few ticks to hand a message on. */
  #watchSoon(): void {
    void setImmediate().then(() => this.#watch());
  }

  /** Starts the wait for the agent's next message afresh. */
  #watch(): void {
    const [client, { title, silenceMs }] = [this.#client, this.setup];
    const after = (waitMs: number, act: (waited: string) => void) =>
      (this.#timer = setTimeout(() => act(formatDuration(waitMs)), Math.min(waitMs, 2 ** 31 - 1)));
    clearTimeout(this.#timer);
    if (this.#over) return;
    if (client.opening === 'initialize' && this.#pipes.stray !== undefined)
      after(AFTER_STRAY_MS, () => this.#fail({ text: this.#notAcp() }));
    else if (client.opening !== undefined)
      after(START_LIMIT_MS, (waited) =>
        this.#fail({
          text: `${title} gave no answer to ${client.opening ?? 'Drover'} in ${waited}. Does it speak ACP?`,
        }),
      );
    else if (client.awaitsModel)
      after(this.#refusal === undefined ? silenceMs : Math.min(silenceMs, RETRY_LIMIT_MS), (waited) => {
        const silent =
          this.#pipes.stray === undefined ? `It said nothing for ${waited}, so its turn was stopped.` : this.#notAcp();
        const fault = { text: this.#refusal ?? silent, unexplained: true };
        client.stop(fault);
        after(Math.min(silenceMs, CANCEL_LIMIT_MS), () => this.#fail(fault));
      });
  }

  async #ended(status: Status): Promise<void> {
    await setImmediate();
    const { opening, inTurn } = this.#client;
    const { code } = status;
    const exited = `${this.setup.title} exited with code ${code ?? 0}`;
    // One that was killed, or that crashed at work, is resumed. Any other would only do the same again.
    if (code !== undefined && opening !== undefined) {
      const text = this.#pipes.stray === undefined ? `${exited} before it answered ${opening}.` : this.#notAcp();
      this.#fail({ text, unexplained: true }, false, code || 1);
    } else if (code === 0 && inTurn) this.#fail({ text: `${exited} in the middle of its turn.` });
    if (this.#failing) return;
    this.#close();
    this.#exit(status);
  }

  #fail(fault: AcpFault, missing = false, code = 1): void {
    if (this.#over || this.#failing) return;
    this.#failing = true;
    // Stdout can be read ahead of what went to stderr before it. Between these two turns every pipe is read again.
    void setImmediate()
      .then(() => setImmediate())
      .then(() => {
        this.#updates.emit({ kind: 'failed', fault, missing });
        this.#close();
        this.#exit({ code });
      });
  }

  #close(): void {
    this.#updates.endCalls('failed');
    this.#over = true;
    clearTimeout(this.#timer);
  }
}
