export interface StepResult {
  readonly index: number;
  readonly kind: 'prompt' | 'run' | 'mcp';
  readonly name: string;
  readonly outcome: 'completed' | 'failed' | 'skipped';
  /** The end of the output, if `outputFile` holds the whole of a long one. */
  readonly output: string;
  readonly outputFile?: string;
  readonly durationMs: number;
  readonly exitCode?: number;
  /** The session that holds its log. */
  readonly session?: string;
}

/** An agent, and who pays for it. */
export interface Assignment {
  readonly name: string;
  readonly model?: string;
  readonly account: string;
}

/** The step at hand. Its index is the number of results before it. */
export interface StepProgress {
  /** The attempt's running time when the step began. */
  readonly startedAfterMs: number;
  /** How many times it has asked for input and been answered. */
  readonly round: number;
  readonly answer?: string;
  /** An MCP call has no keeper, so this is all that tells a later engine that it may have happened. */
  readonly called?: boolean;
  /** What an MCP call returned, kept while its request for input waits. */
  readonly output?: string;
  readonly skip?: boolean;
  /** The task's own agent, while a step that names another has taken its place. */
  readonly ownAgent?: Assignment;
}

export type TurnInput =
  /** An `opening` prompt makes sense to an agent that remembers nothing. */
  | { readonly kind: 'prompt'; readonly text: string; readonly opening?: boolean; readonly duringBackground?: boolean }
  | { readonly kind: 'clear' | 'init' | 'compact' }
  /** Nothing to type: the user prompts the agent in its terminal. */
  | { readonly kind: 'watch' };

export type TurnEnd =
  | { readonly outcome: 'completed'; readonly message: string; readonly changed: boolean }
  | { readonly outcome: 'failed' | 'skipped'; readonly message: string };

/** How a turn ended, before its work has been looked at. */
export type Ending = Pick<TurnEnd, 'outcome' | 'message'>;

/** The agent's turn at hand. Answers, follow-ups and restarts give it new input under the same key. */
export interface Turn {
  readonly key: string;
  readonly input: TurnInput;
  readonly inputId: string;
  /** Respawn's own business with the agent, during which no plan is accepted unseen. */
  readonly housekeeping?: boolean;
  /** The fingerprint of the trees before the input. */
  readonly tree?: string;
  /** The session that the input was given to. */
  readonly session?: string;
  /** What was typed before the input became a bare "carry on", in case the conversation is lost. */
  readonly original?: string;
  /** The user's follow-up that it is carrying out, which the next attempt gets if this one does not finish it. */
  readonly followUp?: string;
  readonly restarts: number;
  /** It was cut short by a usage limit, or by an account that needed a person. */
  readonly held?: boolean;
  /** The agent has been asked about its background shells. */
  readonly nudged?: boolean;
  /** How many times the user has been asked what the session is doing. */
  readonly doubts: number;
  readonly end?: TurnEnd;
}

export interface Conversation {
  readonly agent: string;
  readonly model?: string;
  /** Its latest session, which may have ended. */
  readonly session: string;
  /** The id to resume it by. */
  readonly id?: string;
}

/** Where an attempt stands. An engine needs nothing else to carry it on. */
export interface Progress {
  readonly prepared: boolean;
  /** What the workspace has to tell the agent first, such as a conflict left for it. */
  readonly briefing?: string;
  readonly results: readonly StepResult[];
  readonly step?: StepProgress;
  readonly turn?: Turn;
  readonly conversations: readonly Conversation[];
  /** A plan was approved, so a resumed agent must not go back to planning. */
  readonly planApproved?: boolean;
  /** The user said to take the work to review as it stands: it is checked, but not sent for repair. */
  readonly finishing?: boolean;
  /** The check that is running, and the trees that it tests. */
  readonly checking?: { readonly key: string; readonly tree: string };
  readonly repairs: number;
  /** Makes the ids of this attempt's inputs and sessions unique. */
  readonly serial: number;
  /** Running time so far, and since when it has been growing. */
  readonly clock: { readonly spentMs: number; readonly sinceMs?: number };
}

export const freshProgress: Progress = {
  prepared: false,
  results: [],
  conversations: [],
  repairs: 0,
  serial: 0,
  clock: { spentMs: 0 },
};

/** Time spent running in this attempt. Waiting, being queued and sitting out a limit do not count. */
export const runningMs = ({ clock }: Progress, nowMs: number): number =>
  clock.spentMs + (clock.sinceMs === undefined ? 0 : Math.max(0, nowMs - clock.sinceMs));
