import type { Duplex } from 'node:stream';
import {
  AbstractMessageReader,
  AbstractMessageWriter,
  createMessageConnection,
  type DataCallback,
  type Message,
  type MessageConnection,
} from 'vscode-jsonrpc/node';
import { DroverError } from '../base/errors';
import { LineSplitter } from '../base/lines';
import { toWire } from './protocol';

/** Room for the largest task file or piece of a log, however it is escaped. */
export const MAX_MESSAGE_BYTES = 64 << 20;
/** A peer with this much unread is frozen. It is dropped, and catches up when it connects again. */
const MAX_UNREAD_BYTES = MAX_MESSAGE_BYTES + (16 << 20);

export const tooLarge = (what: string) =>
  new DroverError(
    'too_large',
    `${what} is over ${MAX_MESSAGE_BYTES >> 20} MB, which is more than Drover passes at once.`,
  );

/** One message per line. The library's own framing has no limit on a message's size. */
class LineReader extends AbstractMessageReader {
  constructor(private readonly socket: Duplex) {
    super();
  }

  listen(take: DataCallback) {
    const lines = new LineSplitter(MAX_MESSAGE_BYTES);
    const onData = (chunk: Buffer) => {
      try {
        for (const line of lines.push(chunk)) {
          const message = JSON.parse(line.toString()) as Message;
          if (message.jsonrpc !== '2.0') throw new Error('Not JSON-RPC');
          take(message);
        }
      } catch {
        this.socket.destroy();
      }
    };
    this.socket.on('data', onData);
    return { dispose: () => this.socket.off('data', onData) };
  }
}

class LineWriter extends AbstractMessageWriter {
  constructor(private readonly socket: Duplex) {
    super();
  }

  write(message: Message): Promise<void> {
    let line = Buffer.from(`${JSON.stringify(message)}\n`);
    if (line.length > MAX_MESSAGE_BYTES && 'result' in message) {
      const error = toWire(tooLarge('The answer')).toJson();
      line = Buffer.from(`${JSON.stringify({ ...message, result: undefined, error })}\n`);
    }
    if (this.socket.writableLength > MAX_UNREAD_BYTES) this.socket.destroy();
    else if (this.socket.writable) this.socket.write(line);
    return Promise.resolve();
  }

  end(): void {
    this.socket.end();
  }
}

/** JSON-RPC on a socket. `closed` aborts when the socket goes, and the requests in flight then reject. */
export interface Wire {
  readonly rpc: MessageConnection;
  readonly closed: AbortSignal;
}

export function openWire(socket: Duplex): Wire {
  const rpc = createMessageConnection(new LineReader(socket), new LineWriter(socket));
  const closed = new AbortController();
  const close = () => {
    closed.abort();
    rpc.dispose();
  };
  // An error is always followed by `close`, and both sides treat every loss alike.
  socket.on('error', () => undefined);
  if (socket.closed) queueMicrotask(close);
  else socket.once('close', close);
  return { rpc, closed: closed.signal };
}
