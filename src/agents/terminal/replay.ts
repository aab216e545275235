import * as z from 'zod';
import { DroverError, messageOf } from '../../base/errors';
import { LineSplitter } from '../../base/lines';
import { parseJson } from '../../base/text';
import type { Activity } from '../../core/session/reading';
import type { Files } from '../../engine/ports/executor';
import type { Cli } from '../cli';
import { Detector } from './detector';

/** Output this close together is one frame, which a keeper's throttle would not split either. */
const FRAME_MS = 15;
/** Under unbroken output the screen is still read this often. */
const READ_EVERY_MS = 100;
/** A log ends with its last output, after which the screen stayed as it was. */
const AFTERMATH_MS = 1000;

const size = z.int().min(1).max(2000);
const headerSchema = z.object({
  version: z.literal(2),
  width: size,
  height: size,
  timestamp: z.number().default(0),
  env: z.object({ TZ: z.string().nullish() }).nullish(),
});
const eventSchema = z.tuple([z.number(), z.string(), z.string()]);

/** A change of activity, `t` seconds into a log. `resetsAt` is in ISO 8601. */
export interface ReplayLine {
  readonly t: number;
  readonly activity: Activity;
  readonly evidence: string;
  readonly resetsAt?: string;
}

/** Runs the detector over an asciicast v2 file, in the file's own time. Gives a line for each change. */
export async function* replayWith(cli: Cli, files: Files, file: string): AsyncGenerator<ReplayLine> {
  const refusal = (reason: string) => new DroverError('bad_recording', `Cannot replay ${file}: ${reason}.`);
  const { Emulator } = await import('../../terminal/emulator');
  const lines = linesOf(files, file, refusal);
  const header = headerSchema.safeParse(parseJson((await lines.next()).value ?? '')).data;
  if (!header) {
    await lines.return();
    throw refusal('it is not in the asciicast v2 format');
  }

  const startMs = header.timestamp * 1000;
  const detector = new Detector(cli, { cwd: '', atMs: startMs, zone: header.env?.TZ ?? undefined, facts: {} });
  let outputAtMs = startMs;
  let unseenSinceMs: number | undefined;
  let wakeAtMs: number | undefined = startMs;
  let last = '';
  const emulator = new Emulator(
    { cols: header.width, rows: header.height },
    {
      title: (title) => detector.entry({ type: 'title', title, seq: 0, atMs: outputAtMs }),
      notification: (text) => detector.entry({ type: 'notification', text, seq: 0, atMs: outputAtMs }),
    },
  );

  function* runUntil(untilMs: number): Generator<ReplayLine> {
    if (unseenSinceMs !== undefined) {
      if (untilMs - outputAtMs < FRAME_MS && untilMs - unseenSinceMs < READ_EVERY_MS) return;
      detector.screen(emulator.screen({ atMs: outputAtMs, outputAtMs }));
      unseenSinceMs = undefined;
      wakeAtMs = outputAtMs;
    }
    while (wakeAtMs !== undefined && wakeAtMs <= untilMs) {
      const t = Math.round(wakeAtMs - startMs) / 1000;
      wakeAtMs = detector.settle(wakeAtMs);
      const { activity, evidence, trouble } = detector.reading;
      const resetsAtMs = trouble?.kind === 'limit' ? trouble.resetsAtMs : undefined;
      const state = `${activity} ${resetsAtMs ?? ''}`;
      if (state !== last)
        yield { t, activity, evidence, ...(resetsAtMs && { resetsAt: new Date(resetsAtMs).toISOString() }) };
      last = state;
    }
  }

  try {
    let atMs = startMs;
    for await (const line of lines) {
      // A log that was cut off ends in half a line.
      const [seconds, type, data] = eventSchema.safeParse(parseJson(line)).data ?? [0, '', ''];
      atMs = Math.max(atMs, startMs + Math.round(seconds * 1000));
      yield* runUntil(atMs);
      const [cols, rows] = type === 'r' ? data.split('x').map((part) => size.safeParse(Number(part)).data) : [];
      if (cols && rows) emulator.resize(cols, rows);
      if (type !== 'o') continue;
      outputAtMs = atMs;
      unseenSinceMs ??= atMs;
      emulator.write(data);
    }
    yield* runUntil(atMs + AFTERMATH_MS + (cli.quietMs ?? 0));
  } finally {
    emulator.dispose();
    await lines.return();
  }
}

async function* linesOf(files: Files, file: string, refusal: (reason: string) => Error): AsyncGenerator<string, void> {
  const splitter = new LineSplitter();
  try {
    for await (const chunk of files.readFrom(file, 0)) yield* [...splitter.push(chunk)].map(String);
  } catch (error) {
    throw refusal(messageOf(error));
  }
  // The last line may have no line feed of its own.
  yield* [...splitter.push(Buffer.from('\n'))].map(String);
}
