import type { Size } from '../../core/session/terminal';
import { eventsFromEnd, type LogEvent } from '../folder/log-tail';
import { readLastLook, writeLastLook, type LastLook } from '../folder/record';
import { DEFAULT_SIZE } from './launch';

/** Enough output to fill the scrollback or hold many repaints, and little enough to parse in a few milliseconds. */
const REPLAYED_LENGTH = 256 * 1024;

/** How an ended session's terminal looked. If its keeper could not save that, the end of the log is replayed. */
export async function lastLook(folder: string, atMs: number): Promise<LastLook> {
  const saved = readLastLook(folder);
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
  const look = { screen: emulator.screen({ atMs, outputAtMs: atMs }), snapshot: emulator.lastSnapshot() };
  emulator.dispose();
  writeLastLook(folder, look);
  return look;
}
