import type { Logger } from '../../base/logger';
import type { Frame, Viewer } from '../../core/session/session';
import type { Size } from '../../core/session/terminal';
import { eventsFromEnd, type LogEvent } from '../folder/log';
import { readFinalScreen, writeFinalScreen, type FinalScreen } from '../folder/record';
import { findSession, type KeeperConnection } from './connection';
import { DEFAULT_SIZE } from './launcher';

/** Enough output to fill the scrollback or hold many repaints, and little enough to parse in a few milliseconds. */
const REPLAYED_LENGTH = 256 * 1024;

/** Shows a session until its end. If the keeper goes first, the viewer starts again from what is on disk. */
export async function view(folder: string, viewer: Viewer, logger: Logger, signal: AbortSignal): Promise<void> {
  const aborted = new Promise<void>((resolve) => signal.addEventListener('abort', () => resolve(), { once: true }));
  const show = async (frame: Frame) => {
    if (!signal.aborted) await viewer(frame);
  };
  const showAll = async () => {
    for (;;) {
      const found = await findSession(folder, logger, signal);
      if (!found.connection) {
        await show((await finalScreen(folder, found.last.atMs)).snapshot);
        return show({ type: 'end', exit: found.last.exit });
      }
      if (await relay(found.connection, show)) return;
    }
  };
  // A viewer that has gone may never settle its last frame.
  await Promise.race([aborted, showAll()]).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
}

/** Returns whether the session ended. Reading pauses while the viewer is busy, so the keeper sees that it is behind. */
async function relay(connection: KeeperConnection, show: (frame: Frame) => Promise<void>): Promise<boolean> {
  const { channel } = connection;
  const frames: Frame[] = [];
  let [closed, wake] = [false as boolean, (): void => undefined];
  connection.onPush = (push) => {
    if (push.type === 'frame') frames.push(push.frame);
    wake();
  };
  connection.onClose = () => {
    closed = true;
    wake();
  };
  try {
    await connection.call({ method: 'view' });
    while (frames.length > 0 || !closed) {
      const frame = frames.shift();
      if (frame) {
        channel.pause();
        await show(frame);
        if (frame.type === 'end') return true;
      } else {
        channel.resume();
        await new Promise<void>((resolve) => (wake = resolve));
      }
    }
    return false;
  } finally {
    channel.destroy();
  }
}

/** How an ended session's terminal looked. If its keeper could not save that, the end of the log is replayed. */
export async function finalScreen(folder: string, atMs: number): Promise<FinalScreen> {
  const saved = readFinalScreen(folder);
  if (saved) return saved;

  const events: LogEvent[] = [];
  let length = 0;
  let size: Size | undefined;
  for await (const event of eventsFromEnd(folder)) {
    if ('size' in event) size = event.size;
    else length += event.output.length;
    events.push(event);
    if (length > REPLAYED_LENGTH) break;
  }
  const { Emulator } = await import('../../terminal/emulator');
  const emulator = new Emulator(size ?? DEFAULT_SIZE);
  for (const event of events.reverse()) {
    if ('size' in event) emulator.resize(event.size.cols, event.size.rows);
    else emulator.write(event.output);
  }
  const final = { screen: emulator.screen({ atMs, outputAtMs: atMs }), snapshot: emulator.lastSnapshot() };
  emulator.dispose();
  writeFinalScreen(folder, final);
  return final;
}
