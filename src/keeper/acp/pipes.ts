import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { constants } from 'node:os';
import type { AnyMessage, Stream } from '@agentclientprotocol/sdk';
import { LineSplitter } from '../../base/lines';
import { maskSecrets } from '../../base/secrets';
import { head, parseJson, plainText, tail } from '../../base/text';
import { startProgram } from '../../processes/run-program';
import type { Status } from '../program';
import type { Launch } from '../wire';

/** A message can carry a file that a tool has read or written, twice over. */
const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;
/** Some agents print a banner or a stray log line, and are none the worse. This many in a row is another program. */
const MAX_STRAY_LINES = 200;
const MAX_LINE = 20_000;
const SHOWN_LINE = 400;
const KEPT_STDERR = 1200;
/** A server that the agent has started can keep the pipes open for ever. */
const DRAIN_MS = 1000;

interface PipeListener {
  message(): void;
  stderr(line: string): void;
  /** A line on stdout that is no message. */
  stray(line: string): void;
  /** Stdout is past understanding. */
  garbled(): void;
}

/** An agent's process. The SDK's own reader would drop what is not JSON, which is the best clue to a wrong program. */
export class Pipes {
  /** It never closes: the process's exit is what ends a session. */
  readonly stream: Stream;
  readonly exited: Promise<Status>;
  /** The end of its stderr, and the first of the stray lines since its last message. */
  stderr = '';
  stray: string | undefined;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #listener: PipeListener;
  readonly #secrets: readonly string[];
  #strayLines = 0;
  #partialStderr = '';

  constructor(launch: Launch, listener: PipeListener) {
    const child = (this.#child = startProgram(launch));
    this.#listener = listener;
    this.#secrets = launch.secrets;
    child.stderr.setEncoding('utf8').on('data', (text: string) => this.#readStderr(text));
    this.stream = {
      readable: new ReadableStream({ start: (queue) => this.#readStdout((message) => queue.enqueue(message)) }),
      writable: new WritableStream({ write: (message) => void child.stdin.write(`${JSON.stringify(message)}\n`) }),
    };
    this.exited = new Promise<Status>((resolve) => {
      child.on('error', (error) => {
        this.#readStderr(error.message);
        resolve({ code: 126 });
      });
      child.once('exit', (code, signal) => {
        const done = () => resolve(signal ? { signal: constants.signals[signal] } : { code: code ?? 0 });
        child.once('close', done);
        setTimeout(done, DRAIN_MS);
      });
    }).finally(() => this.#readStderr('\n'));
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  #readStdout(deliver: (message: AnyMessage) => void): void {
    const lines = new LineSplitter(MAX_MESSAGE_BYTES);
    this.#child.stdout.on('data', (chunk: Buffer) => {
      try {
        for (const line of lines.push(chunk)) this.#readLine(line.toString(), deliver);
      } catch {
        this.stray ??= `a line of more than ${MAX_MESSAGE_BYTES / 1024 / 1024} MB`;
        this.#child.stdout.pause();
        this.#listener.garbled();
      }
    });
  }

  #readLine(line: string, deliver: (message: AnyMessage) => void): void {
    const message = parseJson(line);
    if (typeof message === 'object' && message !== null && 'jsonrpc' in message) {
      [this.stray, this.#strayLines] = [undefined, 0];
      this.#listener.message();
      return deliver(message as AnyMessage);
    }
    const text = head(this.#readable(line), SHOWN_LINE);
    if (text === '') return;
    this.stray ??= text;
    if (++this.#strayLines > MAX_STRAY_LINES) throw new RangeError('It writes no messages.');
    this.#listener.stray(text);
  }

  #readStderr(text: string): void {
    const lines = (this.#partialStderr + text).split('\n');
    this.#partialStderr = (lines.pop() ?? '').slice(0, MAX_LINE);
    for (const line of lines.map((each) => this.#readable(each)).filter(Boolean)) {
      this.stderr = tail(`${this.stderr}\n${head(line, SHOWN_LINE)}`.trimStart(), KEPT_STDERR);
      this.#listener.stderr(line);
    }
  }

  /** Secrets are masked before a line is cut, since half of one would not be known again. */
  #readable(line: string): string {
    return maskSecrets(plainText(line.slice(0, MAX_LINE)), this.#secrets).trimEnd();
  }
}
