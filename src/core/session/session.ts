import type { Usage } from '../task/usage';
import type { Exit } from './exit';
import type { Activity, Reading } from './reading';

/** One process in a pseudo-terminal. */
export interface SessionView {
  readonly id: string;
  readonly task: string;
  readonly attempt: number;
  readonly kind: 'agent' | 'run' | 'setup' | 'check' | 'teardown' | 'script' | 'shell';
  /** The agent's name, or the command. */
  readonly label: string;
  /** A session that the user opened is never typed in or ended for being idle. */
  readonly owner: 'task' | 'user';
  readonly startedAtMs: number;
  readonly activity: Activity;
  readonly activitySinceMs: number;
  readonly evidence: string;
  readonly screenOnly?: boolean;
  readonly doing?: string;
  readonly contextPercent?: number;
  readonly usage?: Usage;
  readonly endedAtMs?: number;
  readonly exit?: Exit;
}

/** How far a session's journal has been read, and what the detector made of it up to there. */
export interface Bookmark {
  readonly cursor: number;
  readonly memory: unknown;
}

export interface Session extends SessionView {
  readonly model?: string;
  /** The id of the prompt that went in on the command line. */
  readonly launchedWith?: string;
  readonly bookmark?: Bookmark;
  /** When there was last news of it. */
  readonly seenAtMs?: number;
  /** The conversation that its agent last had. */
  readonly conversation?: string;
  /** Its agent's last reading, once it has ended. */
  readonly lastReading?: Reading;
}

/** What a viewer of a session receives. A `snapshot` replaces all that came before it. */
export type Frame =
  | { readonly type: 'snapshot'; readonly cols: number; readonly rows: number; readonly data: string }
  | { readonly type: 'output'; readonly data: string }
  | { readonly type: 'resize'; readonly cols: number; readonly rows: number }
  | { readonly type: 'end'; readonly exit: Exit };

/** While the promise is pending no frame is sent. A viewer that falls far behind starts again from a snapshot. */
export type Viewer = (frame: Frame) => void | Promise<void>;

export const sessionView = ({
  model,
  launchedWith,
  bookmark,
  seenAtMs,
  conversation,
  lastReading,
  ...view
}: Session): SessionView => view;

/** A step, a check, a setup or a teardown, as opposed to an agent or something that the user opened. */
export const isTaskCommand = ({ kind, owner }: Session): boolean => kind !== 'agent' && owner === 'task';
