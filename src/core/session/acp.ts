// What the engine and a keeper tell each other about an agent that speaks the Agent Client Protocol.
import { oneLine } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import type { Edit, Todo } from '../conversation/entries';
import type { Part, Reply } from '../question/question';

/** All that a keeper needs to see the agent's turns through with no engine. */
export interface AcpSetup {
  readonly title: string;
  /** The folders that it may work in, its own first. */
  readonly folders: readonly string[];
  /** What is allowed without asking. With `none`, every request is refused. */
  readonly permissions: 'none' | 'ask' | 'edits' | 'plan' | 'bypass';
  readonly allowCommands: readonly string[];
  /** The agent's own names for the mode that it works in, and for the one that it plans in. */
  readonly mode?: string;
  readonly planMode?: string;
  readonly model?: string;
  readonly resume?: string;
  /** Goes before the first prompt of each conversation. */
  readonly preface?: string;
  readonly prompt?: string;
  /** A turn is given up after this long with no message, no tool running and nothing asked. */
  readonly silenceMs: number;
  /** Matches a line on stderr which says that its model has refused it, and that it will wait and try again. The first group is the reason. */
  readonly retryPattern?: string;
  /** A piece of its reply that starts with this is a note of the program's own. */
  readonly noticePrefix?: string;
  /** It gives a command only as the title of its tool call. */
  readonly commandInTitle?: boolean;
}

/** Sent as JSON, in place of keys. */
export type AcpCommand =
  /** An `init` or a `compact` is one of the agent's own commands, and need not get a reply. */
  | { readonly kind: 'prompt' | 'init' | 'compact'; readonly text: string }
  | { readonly kind: 'clear' }
  /** The turn ends as interrupted, or with `because` as its error. */
  | { readonly kind: 'cancel'; readonly because?: string }
  | { readonly kind: 'answer'; readonly key: string; readonly reply: Reply; readonly refusal: string }
  /** The verdict on a plan that a turn ended with. It carries that turn on. */
  | { readonly kind: 'verdict'; readonly approved: boolean; readonly text: string };

/** All that is known so far of one tool call. */
export interface AcpCall {
  /** Unique in the session, which the agent's own ids need not be. */
  readonly id: string;
  readonly kind: string;
  readonly title: string;
  readonly status: 'pending' | 'running' | 'done' | 'failed';
  /** Only if it is known in full. */
  readonly command?: string;
  readonly paths: readonly string[];
  readonly edits: readonly Edit[];
  readonly input?: string;
  readonly output?: string;
}

export interface AcpFault {
  readonly text: string;
  /** The agent asked for a login by the protocol's own code. */
  readonly login?: boolean;
  /** The agent gave no cause: it fell silent, or exited. */
  readonly unexplained?: boolean;
  /** The end of its stderr. */
  readonly stderr?: string;
}

export interface AcpTurnEnd {
  readonly kind: 'ended';
  readonly interrupted: boolean;
  readonly fault?: AcpFault;
  /** The last piece of its text. Some agents put an error there. */
  readonly lastChunk?: string;
  readonly planning: boolean;
}

export type AcpEvent =
  /** A conversation is ready: at the start, or for the clear with this `input` id. */
  | { readonly kind: 'opened'; readonly conversation: string; readonly resumed: boolean; readonly input?: string }
  /** The keeper ends the session after this. `missing` says that the conversation could not be resumed. */
  | { readonly kind: 'failed'; readonly fault: AcpFault; readonly missing?: boolean }
  | { readonly kind: 'began'; readonly as: 'launch' | 'verdict' }
  | { readonly kind: 'began'; readonly as: 'prompt' | 'init' | 'compact'; readonly input: string }
  | { readonly kind: 'began'; readonly as: 'typed'; readonly text: string }
  /** The turn goes on with a further prompt of the keeper's, such as the reason for a refusal. */
  | { readonly kind: 'continued' }
  | { readonly kind: 'reply' | 'thought' | 'notice' | 'retrying' | 'model'; readonly text: string }
  | { readonly kind: 'tool'; readonly call: AcpCall }
  | { readonly kind: 'todos'; readonly todos: readonly Todo[] }
  /** The cost is a running total. */
  | { readonly kind: 'context'; readonly percent?: number; readonly costUsd?: number }
  /** As the agent gave them with its answer to a prompt. What they cover differs from agent to agent. */
  | { readonly kind: 'tokens'; readonly input: number; readonly output: number }
  | { readonly kind: 'permission'; readonly key: string; readonly call: AcpCall }
  | { readonly kind: 'question'; readonly key: string; readonly parts: readonly Part[] }
  | { readonly kind: 'settled'; readonly key: string }
  | AcpTurnEnd;

/** An agent's own retries of a passing refusal are over within this. A longer wait is a limit. */
export const RETRY_LIMIT_MS = 2 * MINUTE_MS;

export const changesFiles = ({ kind }: AcpCall): boolean => ['edit', 'delete', 'move'].includes(kind);

const VERBS: Readonly<Record<string, string>> = { edit: 'Edit', delete: 'Delete', move: 'Move', read: 'Read' };

/** One line for a tool call, with paths given from `cwd`. */
export function callText({ kind, title, command, paths }: AcpCall, cwd: string): string {
  if (kind === 'execute') return oneLine(`Run ${command ?? title}`, 300);
  const names = paths.map((path) => (path.startsWith(cwd) ? path.slice(cwd.length).replace(/^[\\/]|^$/, '') : path));
  return oneLine(VERBS[kind] && names.some(Boolean) ? `${VERBS[kind]} ${names.join(', ')}` : title || kind, 300);
}

export const faultText = ({ text, stderr }: AcpFault): string =>
  stderr ? `${text}\n\nIts stderr ended:\n${stderr}` : text;
