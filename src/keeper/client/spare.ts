import { spawn } from 'node:child_process';
import { Socket } from 'node:net';
import { parse } from 'node:path';
import { oneLine } from '../../base/text';
import type { Launch } from '../wire/protocol';
import { GONE, Link } from './link';

/** A small young generation halves a keeper's memory after a flood. */
const NODE_FLAGS = ['--max-semi-space-size=1'];
/** All that Node and the process list need. The rest could hold secrets, or change how Node runs. */
const INHERITED = /^(PATH|PATHEXT|HOME|TMPDIR|TEMP|TMP|LD_LIBRARY_PATH|SystemRoot|windir|ComSpec|PSModulePath)$/i;
const MAX_COMPLAINT_LENGTH = 4000;

/** A keeper that has no session yet. It ends by itself if this process goes, or leaves it unused. */
export class Spare {
  readonly #link: Link;
  readonly #pipes: readonly Socket[];
  readonly #closed: Promise<unknown>;
  readonly #hold: () => void;
  #complaint = '';

  constructor(script: string) {
    const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
    const child = spawn(process.execPath, [...NODE_FLAGS, script], {
      // Anywhere else, it would keep a folder from being removed or unmounted.
      cwd: parse(script).root,
      env: { ...Object.fromEntries(inherited), ELECTRON_RUN_AS_NODE: '1' },
      detached: true,
      windowsHide: true,
    });
    const complain = (text: string) => (this.#complaint = (this.#complaint + text).slice(-MAX_COMPLAINT_LENGTH));
    child.on('error', (error) => complain(error.message));
    child.stderr.on('data', (chunk: Buffer) => complain(chunk.toString()));
    child.on('exit', (code, signal) => (this.#complaint ||= signal ? `killed by ${signal}` : `exit code ${code ?? 0}`));
    this.#closed = new Promise((resolve) => child.once('close', resolve));
    this.#link = new Link(child.stdout, child.stdin);
    this.#pipes = [child.stdin, child.stdout, child.stderr].filter((pipe) => pipe instanceof Socket);
    this.#hold = () => child.ref();
    for (const handle of [child, ...this.#pipes]) handle.unref();
  }

  get usable(): boolean {
    return this.#link.channel.open;
  }

  /** Gives it a session. If it died first, returns what it said. */
  async start(launch: Launch): Promise<{ died: string } | undefined> {
    for (const pipe of this.#pipes) pipe.ref();
    try {
      if ((await this.#link.call({ method: 'start', launch })) !== GONE) return undefined;
      await this.dismiss();
      return { died: oneLine(/^\w*Error.*/m.exec(this.#complaint)?.[0] ?? this.#complaint, 500) };
    } finally {
      for (const pipe of this.#pipes) pipe.destroy();
    }
  }

  async dismiss(): Promise<void> {
    this.#hold();
    this.#link.channel.destroy();
    await this.#closed;
  }
}
