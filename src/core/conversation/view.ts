import { decides } from '../question/answers';
import type { Answer, Ask, Question } from '../question/question';
import type { TimelineEntry } from '../task/timeline';
import type { AgentEntry, Edit, Todo } from './entries';

/** One thing in a task's conversation, whether its agent, Drover or the user said it. */
export interface ConversationEntry {
  readonly id: string;
  readonly kind: AgentEntry['kind'] | Exclude<TimelineEntry['kind'], 'message'>;
  readonly atMs: number;
  /** Orders the entries of one millisecond. */
  readonly order: number;
  readonly attempt: number;
  readonly session?: string;
  /** Whose words or work it is, if an agent's. */
  readonly agent?: string;
  /** The whole of a prompt, a reply or a thought, and one line of anything else. */
  readonly text: string;
  /** A tool's whole input, a plan, the command or diff that is asked about, or what a decision rests on. */
  readonly detail?: string;
  readonly status?: 'running' | 'done' | 'failed';
  readonly output?: string;
  /** Paths in the task's main worktree are relative to it. */
  readonly edits?: readonly Edit[];
  readonly todos?: readonly Todo[];
  readonly question?: Pick<Question, 'id' | 'kind' | 'state' | 'parts'> & {
    readonly format?: NonNullable<Ask['detail']>['format'];
    readonly answer?: string;
    readonly by?: Answer['by'];
  };
  /** What the detector saw, or a routine change of state. It is shown only when asked for. */
  readonly evidence?: boolean;
}

export interface WaitingFollowUp {
  readonly id: string;
  readonly text: string;
}

/** What has changed in a conversation since a cursor. */
export interface ConversationNews {
  readonly cursor: string;
  /** It starts from nothing, so drop what came before. */
  readonly reset: boolean;
  /** There is more already, so ask again with `cursor`. The latest entries come first. */
  readonly more: boolean;
  /** Each replaces the one with its id. */
  readonly entries: readonly ConversationEntry[];
  readonly removed: readonly string[];
  /** All that wait for the agent, in the order in which they will be sent. */
  readonly waiting: readonly WaitingFollowUp[];
  /** The task is queued, running or waiting. */
  readonly active: boolean;
}

type Place = Pick<ConversationEntry, 'atMs' | 'order'>;

export const inOrder = (one: Place, other: Place): number => one.atMs - other.atMs || one.order - other.order;

/** A client's copy of a conversation. */
export class ConversationCopy {
  readonly #entries = new Map<string, ConversationEntry>();

  take({ reset, entries, removed }: ConversationNews): void {
    if (reset) this.#entries.clear();
    for (const id of removed) this.#entries.delete(id);
    for (const entry of entries) this.#entries.set(entry.id, entry);
  }

  /** Oldest first. */
  entries(): ConversationEntry[] {
    return [...this.#entries.values()].sort(inOrder);
  }
}

/** How a question was settled, or nothing while it is open. */
export function answerWords(question: NonNullable<ConversationEntry['question']>): string | undefined {
  const { state, parts, answer = '', by } = question;
  if (state === 'open') return undefined;
  if (state === 'withdrawn') return 'No longer asked';
  if (by === 'deadline') return `At its deadline: ${answer}`;
  const isReason =
    decides(question) && !parts[0]?.options.some(({ label }) => answer === label || answer.startsWith(`${label}, `));
  return isReason ? `Refused: ${answer}` : answer;
}
