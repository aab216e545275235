import { readSync, writeSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ReadStream } from 'node:tty';
import { spawn, type IPty } from 'node-pty';
import { hasCode } from '../../base/errors';
import type { Size } from '../../core/session/terminal';
import { argumentsFor } from '../platform';
import type { Program, StartProgram, Status } from '../program';
import type { Launch } from '../wire';

/** A terminal holds far less than this. Reading stops here in case a grandchild is still flooding it. */
const MAX_DRAIN_BYTES = 1024 * 1024;
const MAX_UNREAD_INPUT_BYTES = 16 * 1024 * 1024;
/** A full terminal gives no sign when it has room again. A program that reads empties it within the first wait. */
const FIRST_RETRY_MS = 1;
const SLOWEST_RETRY_MS = 250;
/** ConPTY starts the process a moment after `spawn` returns, and no event tells of it. */
const PID_POLL_MS = 5;
const TERM = 'xterm-256color';

/**
 * What node-pty has on Unix but does not publish. Its version is pinned. Through its public interface the end of the
 * output can be lost, and unread input has no limit and keeps a core busy.
 */
interface UnixInternals {
  readonly fd: number;
  readonly _socket: ReadStream;
}

export const inTerminal: StartProgram = (launch, { output }) => new Pty(launch, output);

/** A process in a pseudo-terminal, with every byte of its output and no busy waiting on its input. */
class Pty implements Program {
  /** Resolves after the last output. */
  readonly exited: Promise<Status>;
  readonly #pty: IPty;
  readonly #unix: UnixInternals | undefined;
  readonly #firstOutput: Promise<unknown> | undefined;
  readonly #unread: Buffer[] = [];
  #unreadBytes = 0;
  #open = true;

  constructor({ command, args, cwd, env, size }: Launch, output: (data: string) => void) {
    // node-pty's `name` sets TERM on Unix alone. Without it agents draw in ASCII, and their menus read differently.
    this.#pty = spawn(command, argumentsFor(process.platform, command, args), { ...size, cwd, env: { ...env, TERM } });
    this.exited = new Promise((resolve) => {
      // node-pty reports a death by signal as exit code 0.
      this.#pty.onExit(({ exitCode, signal }) => {
        this.#open = false;
        resolve(signal ? { signal } : { code: exitCode });
      });
    });
    if (process.platform === 'win32') {
      this.#pty.onData(output);
      this.#firstOutput = new Promise((resolve) => this.#pty.onData(resolve));
    } else {
      this.#unix = this.#pty as unknown as UnixInternals;
      this.#readToTheEnd(this.#unix, output);
    }
  }

  /** Resolves once there is a process, or with nothing if Windows could not start one. */
  async pid(): Promise<number | undefined> {
    while (this.#pty.pid <= 0 && this.#open) await sleep(PID_POLL_MS);
    return this.#pty.pid > 0 ? this.#pty.pid : undefined;
  }

  /** Whether the program has read enough of its input for this much more to be kept for it. */
  hasRoomFor(data: string): boolean {
    return this.#unreadBytes + Buffer.byteLength(data) <= MAX_UNREAD_INPUT_BYTES;
  }

  /** Input is waiting for room in the terminal. */
  get backedUp(): boolean {
    return this.#unreadBytes > 0;
  }

  write(data: string): void {
    if (!this.#open || data === '') return;
    if (!this.#unix) return this.#pty.write(data);
    const bytes = Buffer.from(data);
    this.#unreadBytes += bytes.length;
    if (this.#unread.push(bytes) === 1) this.#feed(this.#unix.fd, FIRST_RETRY_MS);
  }

  resize({ cols, rows }: Size): void {
    if (!this.#open) return;
    if (!this.#firstOutput) return this.#pty.resize(cols, rows);
    // ConPTY throws once the process has exited, which it reports a second later. Before the first output node-pty
    // would put the call off, and then throw where nothing can catch it.
    this.#firstOutput.then(() => this.#pty.resize(cols, rows)).catch(() => undefined);
  }

  /** node-pty's own writer spins at full speed for as long as a program does not read. */
  #feed(fd: number, retryMs: number): void {
    for (let next = this.#unread[0]; next && this.#open; next = this.#unread[0]) {
      try {
        const written = writeSync(fd, next);
        this.#unreadBytes -= written;
        retryMs = FIRST_RETRY_MS;
        if (written < next.length) this.#unread[0] = next.subarray(written);
        else this.#unread.shift();
      } catch (error) {
        // Any other error means that the terminal has closed, and the exit follows.
        if (hasCode(error, 'EAGAIN'))
          setTimeout(() => this.#feed(fd, Math.min(retryMs * 2, SLOWEST_RETRY_MS)), retryMs);
        return;
      }
    }
  }

  /** Node takes a hang-up for the end of the stream while the terminal still holds output, so that is read by hand. */
  #readToTheEnd({ fd, _socket: socket }: UnixInternals, output: (data: string) => void): void {
    const decoder = new StringDecoder();
    // Asking node-pty for bytes would also take the terminal out of UTF-8 mode. Latin-1 gives them back unchanged.
    socket.setEncoding('latin1');
    this.#pty.onData((data) => output(decoder.write(Buffer.from(data, 'latin1'))));

    const destroy = socket.destroy.bind(socket);
    socket.destroy = (error) => {
      if (!socket.destroyed) {
        this.#open = false;
        const buffer = Buffer.allocUnsafe(64 * 1024);
        for (let total = 0, read; total < MAX_DRAIN_BYTES && (read = readOrZero(fd, buffer)) > 0; total += read) {
          output(decoder.write(buffer.subarray(0, read)));
        }
        output(decoder.end());
      }
      return destroy(error);
    };
  }
}

function readOrZero(fd: number, buffer: Buffer): number {
  try {
    return readSync(fd, buffer);
  } catch {
    // EIO or EAGAIN: nothing is left to read.
    return 0;
  }
}
