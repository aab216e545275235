import { readSync, writeSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';
import type { ReadStream } from 'node:tty';
import { spawn, type IPty } from 'node-pty';
import { hasCode } from '../../base/errors';
import type { Exit } from '../../core/session/exit';
import type { Size } from '../../core/session/terminal';
import type { Launch } from '../wire';

/** A terminal holds far less than this. Reading stops here in case a grandchild is still flooding it. */
const MAX_DRAIN_BYTES = 1024 * 1024;
const MAX_UNREAD_INPUT_BYTES = 16 * 1024 * 1024;
/** A full terminal gives no sign when it has room again. A program that reads empties it within the first wait. */
const FIRST_RETRY_MS = 1;
const SLOWEST_RETRY_MS = 250;

type Status = Omit<Exit, 'cause'>;

/** What node-pty has on Unix but does not publish. Its version is pinned. */
interface UnixInternals {
  readonly fd: number;
  readonly _socket: ReadStream;
}

/** A process in a pseudo-terminal, with every byte of its output and no busy waiting on its input. */
export class Pty {
  /** Resolves after the last output. */
  readonly exited: Promise<Status>;
  readonly #pty: IPty;
  readonly #unix: UnixInternals | undefined;
  readonly #unread: Buffer[] = [];
  #unreadBytes = 0;
  #open = true;

  constructor({ command, args, cwd, env, size }: Launch, output: (data: string) => void) {
    this.#pty = spawn(command, argumentsFor(command, args), { ...size, cwd, env, name: 'xterm-256color' });
    this.exited = new Promise((resolve) => {
      // node-pty reports a death by signal as exit code 0.
      this.#pty.onExit(({ exitCode, signal }) => {
        this.#open = false;
        resolve(signal ? { signal } : { code: exitCode });
      });
    });
    if (process.platform === 'win32') {
      this.#pty.onData(output);
    } else {
      this.#unix = this.#pty as unknown as UnixInternals;
      this.#readToTheEnd(this.#unix, output);
    }
  }

  get pid(): number {
    return this.#pty.pid;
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
    if (this.#open) this.#pty.resize(cols, rows);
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

/** cmd.exe does not understand the backslashes with which node-pty would quote its command, so that goes as it is. */
function argumentsFor(command: string, args: readonly string[]): string[] | string {
  const isShellLine = process.platform === 'win32' && /(^|[\\/])cmd\.exe$/i.test(command) && args.at(-2) === '/c';
  return isShellLine ? `${args.slice(0, -1).join(' ')} "${args.at(-1) ?? ''}"` : [...args];
}

function readOrZero(fd: number, buffer: Buffer): number {
  try {
    return readSync(fd, buffer);
  } catch {
    // EIO or EAGAIN: nothing is left to read.
    return 0;
  }
}
