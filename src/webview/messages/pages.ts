import type { ConversationNews } from '../../core/conversation/view';
import type { Compared } from '../../core/opinions/wording';
import type { Sheet } from '../../core/question/answer-sheet';
import type { Report } from '../../core/report/report';
import type { Frame } from '../../core/session/session';
import type { TaskDetail } from '../../core/task/view';

/** All that a panel may ask the editor to do with a task. A page can name no command but these. */
export const pageActions = {
  answer: { command: 'drover.answerQuestion', label: 'Answer', icon: 'comment-discussion' },
  send: { command: 'drover.sendFollowUp', label: 'Follow Up', icon: 'reply' },
  resume: { command: 'drover.resumeRespawn', label: 'Resume Respawn', icon: 'debug-continue' },
  stop: { command: 'drover.stopRespawn', label: 'Stop Respawn', icon: 'sync-ignored' },
  review: { command: 'drover.showChanges', label: 'Show Changes', icon: 'diff-multiple' },
  compare: { command: 'drover.compareCandidates', label: 'Compare', icon: 'layout' },
  pick: { command: 'drover.pickCandidate', label: 'Pick', icon: 'check' },
  restore: { command: 'drover.restoreTask', label: 'Restore', icon: 'history' },
  land: { command: 'drover.land', label: 'Land', icon: 'git-merge' },
  landUnchecked: { command: 'drover.landUnchecked', label: 'Land Without Check', icon: 'git-merge' },
  address: { command: 'drover.addressPullRequest', label: 'Send Feedback to Agent', icon: 'comment-discussion' },
  push: { command: 'drover.pushToPullRequest', label: 'Push to Pull Request', icon: 'repo-push' },
  browse: { command: 'drover.openPullRequest', label: 'Open Pull Request', icon: 'link-external' },
  done: { command: 'drover.markDone', label: 'Mark Done', icon: 'check' },
  retry: { command: 'drover.retry', label: 'Retry', icon: 'debug-restart' },
  check: { command: 'drover.runCheck', label: 'Run Check', icon: 'beaker' },
  allow: { command: 'drover.allowHosts', label: 'Allow Blocked Hosts', icon: 'unlock' },
  release: { command: 'drover.releaseHolds', label: 'Try Now', icon: 'debug-continue' },
  watch: { command: 'drover.showLog', label: 'Show Log', icon: 'output' },
  interrupt: { command: 'drover.interrupt', label: 'Interrupt', icon: 'debug-pause' },
  finish: { command: 'drover.finish', label: 'Finish', icon: 'check' },
  cancel: { command: 'drover.cancel', label: 'Cancel', icon: 'debug-stop' },
  terminal: { command: 'drover.openInTerminal', label: 'Open in Terminal', icon: 'terminal' },
} as const;

export type PageAction = keyof typeof pageActions;

/** The user's settings for VS Code's own terminal, which the panel's follows. */
export interface TerminalLook {
  readonly fontFamily: string;
  readonly fontSize: number;
  readonly lineHeight: number;
  readonly screenReader: boolean;
}

export type ToTaskPage =
  | { readonly type: 'task'; readonly task: TaskDetail }
  | { readonly type: 'conversation'; readonly news: ConversationNews }
  /** Those of the paths that the page asked about that are files. */
  | { readonly type: 'files'; readonly paths: readonly string[] }
  /** The end of an answer or a withdrawal, by the id of its question or follow-up. */
  | { readonly type: 'settled'; readonly id: string; readonly problem?: string }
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
  | { readonly type: 'withdraw'; readonly id: string }
  | { readonly type: 'answer'; readonly id: string; readonly answer: string | Sheet }
  | { readonly type: 'files'; readonly paths: readonly string[] }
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
  /** Whether the user wants the terminal shown. Until they say, the task decides. */
  readonly terminal?: boolean;
  readonly evidence?: boolean;
  readonly search?: string;
  /** The entry at the top of the conversation, unless the page follows its end. */
  readonly reading?: string;
  /** An answer that is half given. */
  readonly answering?: { readonly id: string; readonly sheet: Sheet };
}

export interface ReportScope {
  readonly hours: number;
  /** Every repository, not only those of this window. */
  readonly everywhere: boolean;
}

export type ToReportPage =
  | { readonly type: 'report'; readonly report: Report }
  | { readonly type: 'copied' }
  | { readonly type: 'problem'; readonly text: string };

export type FromReportPage =
  | { readonly type: 'load'; readonly scope: ReportScope }
  | { readonly type: 'copy' }
  | { readonly type: 'act'; readonly action: PageAction; readonly task: string };

export type ToComparePage =
  | { readonly type: 'candidates'; readonly candidates: readonly Compared[] }
  | { readonly type: 'problem'; readonly text: string };

export type FromComparePage =
  | { readonly type: 'act'; readonly action: PageAction; readonly task: string }
  | { readonly type: 'diff'; readonly task: string; readonly against: string };
