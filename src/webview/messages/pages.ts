import type { QuestionView } from '../../core/question/question';
import type { Frame } from '../../core/session/session';
import type { TimelineEntry } from '../../core/task/timeline';
import type { TaskDetail } from '../../core/task/view';
import type { PageAction } from './actions';

/** The user's settings for VS Code's own terminal, which the panel's follows. */
export interface TerminalLook {
  readonly fontFamily: string;
  readonly fontSize: number;
  readonly lineHeight: number;
  readonly screenReader: boolean;
}

export interface TaskPicture {
  readonly task: TaskDetail;
  readonly questions: readonly QuestionView[];
  readonly timeline: readonly TimelineEntry[];
  /** The timeline has entries before these. */
  readonly earlier: boolean;
  /** Those of the paths named in the timeline that are files. */
  readonly files: readonly string[];
}

export type ToTaskPage =
  | ({ readonly type: 'picture' } & TaskPicture)
  | { readonly type: 'look'; readonly look: TerminalLook }
  | { readonly type: 'select'; readonly session: string }
  /** `view` is the number that the page gave when it asked, so that it can drop frames from before a switch. */
  | { readonly type: 'frame'; readonly view: number; readonly frame: Frame }
  | { readonly type: 'sent'; readonly problem?: string }
  | { readonly type: 'problem'; readonly text: string };

export type FromTaskPage =
  | { readonly type: 'view'; readonly view: number; readonly session: string }
  | { readonly type: 'drawn'; readonly view: number }
  | { readonly type: 'keys'; readonly data: string }
  | { readonly type: 'resize'; readonly cols: number; readonly rows: number }
  | { readonly type: 'send'; readonly text: string }
  | { readonly type: 'earlier' }
  | { readonly type: 'open'; readonly path: string; readonly line?: number }
  | { readonly type: 'browse'; readonly url: string }
  | { readonly type: 'act'; readonly action: PageAction };

/** What VS Code keeps for the page while it is hidden, and across a reload. */
export interface TaskPageState {
  readonly task: string;
  /** The session that the user picked. Without one, the page follows the task. */
  readonly session?: string;
  readonly draft?: string;
  readonly sidePercent?: number;
}
