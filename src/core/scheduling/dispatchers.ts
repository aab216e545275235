// Queued tasks start only while some client wants that. Such a client is a dispatcher.
import * as z from 'zod';
import type { Finding } from '../report/diagnosis';

export const dispatcherSchema = z.object({
  /** `background` is `drover serve --detach`. Release 0.1.0 does not say what it is, so that is `other`. */
  kind: z.enum(['window', 'run', 'serve', 'background', 'other']).catch('other'),
  pid: z.int().optional(),
  /** It goes once nothing is left to do. */
  untilEmpty: z.boolean().optional(),
});
export type DispatcherInfo = z.output<typeof dispatcherSchema>;

export interface DispatcherView extends DispatcherInfo {
  readonly version: string;
}

interface Dispatching {
  readonly dispatching: boolean;
  readonly dispatchers?: readonly DispatcherView[];
}

export const isServer = ({ kind }: DispatcherInfo): boolean => kind === 'serve' || kind === 'background';

const NAMES = {
  window: 'an editor window',
  run: '`drover run`',
  serve: '`drover serve`',
  background: 'Drover in the background',
  other: 'another Drover process',
};

export const dispatcherName = ({ kind, pid }: DispatcherInfo): string =>
  pid === undefined || kind === 'window' ? NAMES[kind] : `${NAMES[kind]} (process ${pid})`;

const NOTHING_DISPATCHES = 'Nothing is keeping the queue moving.';

/** Who keeps the queue moving, as a sentence. An engine of 0.1.0 says only whether anything does. */
export function dispatchersText({ dispatching, dispatchers = [] }: Dispatching) {
  if (!dispatching) return NOTHING_DISPATCHES;
  const windows = dispatchers.filter(({ kind }) => kind === 'window').length;
  const names = dispatchers.map((each) =>
    each.kind === 'window' && windows > 1 ? `${windows} editor windows` : dispatcherName(each),
  );
  return `The queue is kept moving by ${[...new Set(names)].join(' and ') || NAMES.other}.`;
}

/** Whether the queue would go on through a night with the editor and the terminal closed. */
export function queueFinding(queue: Dispatching & { readonly paused: boolean }): Finding {
  const subject = 'Queue';
  const staysUp = queue.dispatchers?.some((each) => isServer(each) && !each.untilEmpty);
  const cure = '`drover serve --detach`, or Keep Queue Moving in the editor, needs no window or terminal.';
  if (queue.paused) return { subject, level: 'warning', text: 'It is paused, so nothing starts. Run `drover resume`.' };
  if (staysUp) return { subject, level: 'ok', text: dispatchersText(queue) };
  return { subject, level: queue.dispatching ? 'ok' : 'warning', text: `${dispatchersText(queue)} ${cure}` };
}
