import type { DispatcherView } from '../core/scheduling/dispatchers';
import type { Viewer } from '../core/session/session';
import type { DroverEvent } from '../core/task/events';
import type { QueueView, TaskView } from '../core/task/view';
import type { Calls, Handlers } from './method';
import { machineMethods } from './methods/machine';
import { opinionMethods } from './methods/opinions';
import { reviewMethods } from './methods/review';
import { sessionMethods } from './methods/sessions';
import { taskMethods } from './methods/tasks';

export const methods = { ...taskMethods, ...sessionMethods, ...reviewMethods, ...opinionMethods, ...machineMethods };

export interface Subscription {
  dispose(): void;
}

/** What a display needs to stay current. Unlike events, changes are merged and not stored. */
export interface Changes {
  readonly tasks: readonly TaskView[];
  readonly queue: QueueView;
  /** Changes may have been missed, as after a hand-over, so read everything again. */
  readonly reset: boolean;
}

interface Streams {
  /** Each event once and in order, after it is stored: from `afterSeq`, or else from now. */
  subscribe(listener: (event: DroverEvent) => void, afterSeq?: number): Subscription;
  watch(listener: (changes: Changes) => void): Subscription;
  /** A session's terminal, live or ended, starting from a snapshot. */
  view(session: string, viewer: Viewer): Subscription;
}

/** All that Drover can do, for the editor, the command and other extensions. Every value is plain JSON. */
export type Api = Calls<typeof methods> & Streams;

/** The engine's side of the Api. */
export interface Service extends Streams {
  readonly handlers: Handlers<typeof methods>;
  /** The number of the latest event that has been stored. */
  readonly lastSeq: number;
}

/** A client that wants queued tasks started, as the engine holds it. */
export interface DispatchingClient {
  readonly view: DispatcherView;
  askToStop(): void;
}

/** The engine builds its handlers in groups. */
export type SomeHandlers = Partial<Service['handlers']>;
