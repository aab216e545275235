import type { Readable, Writable } from 'node:stream';
import { messageOf } from '../../base/errors';
import { Channel, MAX_MESSAGE_BYTES } from '../wire/channel';
import { callSchema, PROTOCOL, requestSchema, type Call, type Launch, type Message } from '../wire/protocol';
import type { Follower } from './follower';
import type { Session } from './session';
import { isToken } from './token';

/** Until a peer has shown the token, it may send only a greeting's worth. */
const MAX_GREETING_BYTES = 1024;

export interface Keeper {
  readonly token: string;
  readonly session: Session | undefined;
  start(launch: Launch): Promise<void>;
}

/** One client's conversation with the keeper. */
export class Peer {
  readonly channel: Channel<Message>;
  readonly #keeper: Keeper;
  #admitted: boolean;
  #follower: Follower | undefined;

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
        this.#follower ??= session.follow(this.channel, call.cursor);
        return this.#follower.caughtUp();
      case 'view':
        return session.view(this.channel);
      case 'screen':
        return Promise.resolve(this.#follower?.caughtUp()).then(() => session.screen());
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
