import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { messageOf } from '../../base/errors';
import { DAY_MS } from '../../base/time';
import { HOOK_URL_PLACEHOLDER } from '../../engine/ports/sessions';
import type { ProcessRef } from '../../processes/process-table';
import { claim, unclaim, writeCrash } from '../folder/record';
import {
  callSchema,
  Channel,
  isToken,
  MAX_MESSAGE_BYTES,
  newToken,
  PROTOCOL,
  requestSchema,
  type Call,
  type Launch,
  type Message,
} from '../wire';
import type { JournalFeed } from './feeds';
import type { Inbox } from './inbox';
import { inTerminal } from './pty';
import { Session } from './session';

const MAX_CLIENTS = 200;
/** On a full disk the keeper alone knows the exit, and stays until it is written or an engine has it. */
const SAVE_RETRY_MS = 1000;
const MAX_SAVE_WAIT_MS = DAY_MS;
/** A client that has not read its last messages by then finds them on disk. */
const LAST_READ_MS = 1000;
/** Until a peer has shown the token, its messages may be only this long. */
const MAX_GREETING_BYTES = 1024;

/** A keeper starts as a spare. Once given a session it serves that session's clients, and exits when it has ended. */
export class Keeper {
  readonly token = newToken();
  session: Session | undefined;
  readonly #self: ProcessRef;
  readonly #inbox: Inbox;
  readonly #done: () => void;
  readonly #peers = new Set<Peer>();
  readonly #server = createServer((socket) => void this.accept(socket, socket, false));

  constructor(self: ProcessRef, inbox: Inbox, done: () => void) {
    this.#self = self;
    this.#inbox = inbox;
    this.#done = done;
    this.#server.maxConnections = MAX_CLIENTS;
  }

  accept(input: Readable, output: Writable, admitted: boolean): Promise<void> {
    const peer = new Peer(this, input, output, admitted);
    this.#peers.add(peer);
    return peer.channel.closed.then(() => void this.#peers.delete(peer));
  }

  /** Does nothing if another keeper has the session. */
  async start(launch: Launch): Promise<void> {
    const { folder, address } = launch;
    const startProgram = launch.acp ? (await import('../acp/program')).acpProgram(launch.acp) : inTerminal;
    // Listening comes first, so that whoever finds the record can connect.
    await once(this.#server.listen(address), 'listening');
    const marker = newToken();
    const keeper = { process: this.#self, marker, address, token: this.token, script: process.argv[1] ?? '' };
    if (!claim(folder, { protocol: PROTOCOL, keeper })) return;
    try {
      for (const [name, text] of Object.entries(launch.files)) {
        const path = join(folder, name);
        mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
        writeFileSync(path, text.replaceAll(HOOK_URL_PLACEHOLDER, this.#inbox.url), { mode: 0o600 });
      }
      this.session = new Session(launch, marker, this.#inbox, startProgram);
    } catch (error) {
      unclaim(folder);
      throw error;
    }
    // Nobody reads a detached process's stderr. The engine logs this when it clears up.
    process.on('uncaughtExceptionMonitor', (error) => writeCrash(folder, error.stack ?? error.message));
    void this.#exitAfter(this.session);
  }

  /** Removes the socket's file. */
  stopListening(): void {
    this.#server.close();
  }

  async #exitAfter(session: Session): Promise<void> {
    await session.ended;
    for (let waitedMs = 0; !session.journal.save() && waitedMs < MAX_SAVE_WAIT_MS; waitedMs += SAVE_RETRY_MS) {
      await setTimeout(SAVE_RETRY_MS);
    }
    // The answer to `end` goes out first.
    await setImmediate();
    this.stopListening();
    const channels = [...this.#peers].map(({ channel }) => channel);
    for (const channel of channels) channel.end();
    await Promise.race([Promise.all(channels.map(({ closed }) => closed)), setTimeout(LAST_READ_MS)]);
    this.#done();
  }
}

/** Answers one client's calls. */
class Peer {
  readonly channel: Channel<Message>;
  readonly #keeper: Keeper;
  #admitted: boolean;
  #journalFeed: JournalFeed | undefined;

  /** Only the process that started the keeper is `admitted` without the token. */
  constructor(keeper: Keeper, input: Readable, output: Writable, admitted: boolean) {
    this.#keeper = keeper;
    this.#admitted = admitted;
    this.channel = new Channel(input, output, (message) => void this.#receive(message));
    if (!admitted) this.channel.lines.maxBytes = MAX_GREETING_BYTES;
  }

  async #receive(message: unknown): Promise<void> {
    const request = requestSchema.safeParse(message).data;
    const { data: call, error } = callSchema.safeParse(request?.call);
    if (call?.method === 'hello' && isToken(call.token, this.#keeper.token)) {
      this.#admitted = true;
      this.channel.lines.maxBytes = MAX_MESSAGE_BYTES;
    }
    if (!request || !this.#admitted) return this.channel.destroy();
    try {
      if (!call) throw new Error(`its keeper cannot accept this ${error.issues[0]?.path.join('.') ?? 'request'}`);
      this.channel.send({ type: 'result', ref: request.ref, result: await this.#answer(call) });
    } catch (failure) {
      this.channel.send({ type: 'refusal', ref: request.ref, message: messageOf(failure) });
    }
  }

  #answer(call: Call): unknown {
    if (call.method === 'hello') return { protocol: PROTOCOL };
    if (call.method === 'start') return this.#keeper.start(call.launch);
    const { session } = this.#keeper;
    if (!session) throw new Error('it has not started');
    switch (call.method) {
      case 'follow':
        this.#journalFeed ??= session.follow(this.channel, call.cursor);
        return this.#journalFeed.caughtUp();
      case 'view':
        return session.view(this.channel);
      case 'screen':
        return Promise.resolve(this.#journalFeed?.caughtUp()).then(() => session.screen());
      case 'write':
        return session.write(call.id, call.data);
      case 'reply':
        return session.reply(call.hook, call.body);
      case 'limit':
        return session.watchdog.limit(call.limits);
      case 'acknowledge':
        return session.journal.acknowledge(call.cursor);
      case 'type':
        return session.type(call.data);
      case 'resize':
        return session.resize(call.size);
      case 'end':
        session.end('ended');
        return session.ended;
    }
  }
}
