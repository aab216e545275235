import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmod, link, mkdir, mkdtemp, readdir, rm, symlink } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { DroverError, hasCode } from '../base/errors';

/** A longer socket path is cut short without an error. The least limit, on macOS, is 104 bytes with the name. */
const MAX_FOLDER_BYTES = 80;
/** How long to leave a host whose backlog is full. It is alive, but frozen or very busy. */
const BUSY_HOST_PAUSE_MS = 200;

/** The right to host the engine. It is a listening socket, so it lasts exactly as long as its process. */
export interface Lock {
  /** Passes waiting and future clients to `take`. Without it they wait, until the lock is released. */
  admit(take: ((socket: Socket) => void) | undefined): void;
  release(): void;
}

/** A connection to the host, and the lock too if the host is to be this process. */
interface ElectionResult {
  readonly socket: Socket;
  readonly lock?: Lock;
}

/** An error is always followed by `close`, which is what the socket's owner listens for. */
const quiet = (socket: Socket) => socket.on('error', () => undefined);

async function dial(path: string): Promise<Socket | 'dead' | 'missing' | 'busy'> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return quiet(socket);
  } catch (error) {
    if (hasCode(error, 'ECONNREFUSED', 'ENOTSOCK')) return 'dead';
    if (hasCode(error, 'ENOENT', 'ECONNRESET')) return 'missing';
    if (!hasCode(error, 'EAGAIN', 'ETIMEDOUT')) throw error;
    return setTimeout(BUSY_HOST_PAUSE_MS, 'busy' as const);
  }
}

async function listen(path: string): Promise<Lock> {
  const waiting: Socket[] = [];
  let taker: ((socket: Socket) => void) | undefined;
  const server = createServer((socket) => (taker ? taker(quiet(socket)) : waiting.push(quiet(socket))));
  await once(server.listen(path), 'listening');
  // Failing to accept one client, for lack of descriptors, must not end the host.
  server.on('error', () => undefined);
  return {
    admit(take) {
      taker = take;
      if (take) for (const socket of waiting.splice(0)) take(socket);
    },
    release() {
      server.close();
      for (const socket of waiting.splice(0)) socket.destroy();
    },
  };
}

/** Listens on `path`, and keeps the lock if `claim` then gives the path that clients will use. */
async function tryToHost(path: string, claim: () => Promise<string | undefined>): Promise<ElectionResult | undefined> {
  let lock;
  try {
    lock = await listen(path);
    const claimed = await claim();
    const socket = claimed === undefined ? 'missing' : await dial(claimed);
    if (typeof socket !== 'string') return { socket, lock };
  } catch (error) {
    lock?.release();
    // A rival took the name first, or won and pruned this candidate.
    if (lock ? hasCode(error, 'EEXIST', 'ENOENT') : hasCode(error, 'EADDRINUSE')) return undefined;
    throw error;
  }
  lock.release();
  return undefined;
}

async function highestTerm(folder: string): Promise<number> {
  return Math.max(0, ...(await readdir(folder)).map((name) => Number(/^engine\.(\d+)$/.exec(name)?.[1] ?? 0)));
}

/**
 * A socket's file outlives its process, and deleting it to listen again is a race. So each host has a new name,
 * `engine.N`, which `link` gives to one candidate only, and only when the host before it refuses connections.
 */
async function tryFolder(folder: string): Promise<ElectionResult | undefined> {
  const term = await highestTerm(folder);
  const host = term === 0 ? 'dead' : await dial(join(folder, `engine.${term}`));
  if (host !== 'dead') return typeof host === 'string' ? undefined : { socket: host };

  const candidate = join(folder, `new.${randomBytes(6).toString('hex')}`);
  const mine = `engine.${term + 1}`;
  return tryToHost(candidate, async () => {
    await chmod(candidate, 0o600);
    await link(candidate, join(folder, mine));
    // The name may be free only because a later host pruned it. The highest name is never pruned, so this tells.
    if ((await highestTerm(folder)) !== term + 1) return undefined;
    const stale = (await readdir(folder)).filter((name) => name !== mine);
    await Promise.all(stale.map((name) => rm(join(folder, name), { force: true })));
    return join(folder, mine);
  });
}

/** On Windows a named pipe is its own lock, and only the user who made it can write to it. */
async function tryPipe(home: string): Promise<ElectionResult | undefined> {
  const pipe = `\\\\.\\pipe\\drover-${createHash('sha256').update(home.toLowerCase()).digest('hex').slice(0, 32)}`;
  const host = await dial(pipe).catch((error: unknown) => {
    if (!hasCode(error, 'EPERM', 'EACCES')) throw error;
    const advice = 'Close that editor or command, or run this one the same way.';
    const message = `The Drover that uses ${home} runs as an administrator or as another user. ${advice}`;
    throw new DroverError('home_unusable', message, { home });
  });
  return typeof host === 'string' ? tryToHost(pipe, () => Promise.resolve(pipe)) : { socket: host };
}

/** Reaches a folder with a long path through a link. The sockets stay in it, so processes agree whatever their TMPDIR. */
async function byShortPath<Result>(folder: string, work: (folder: string) => Promise<Result>): Promise<Result> {
  if (Buffer.byteLength(folder) <= MAX_FOLDER_BYTES) return work(folder);
  const prefix = join(tmpdir(), 'drover-');
  const temporary = await mkdtemp(
    Buffer.byteLength(`${prefix}XXXXXX/run`) <= MAX_FOLDER_BYTES ? prefix : '/tmp/drover-',
  );
  try {
    await symlink(folder, join(temporary, 'run'));
    return await work(join(temporary, 'run'));
  } finally {
    await rm(temporary, { recursive: true });
  }
}

/** Connects to the process that hosts the engine for `home`, which is this one if there was no other. */
export async function elect(home: string, signal: AbortSignal): Promise<ElectionResult> {
  const folder = join(home, 'run');
  await mkdir(folder, { recursive: true, mode: 0o700 });
  for (;;) {
    signal.throwIfAborted();
    const result = await (process.platform === 'win32' ? tryPipe(home) : byShortPath(folder, tryFolder));
    if (result) return result;
  }
}
