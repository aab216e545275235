import type * as z from 'zod';
import type { Environment } from '../../base/environment';
import type { AgentEntry } from '../../core/conversation/entries';
import type { ToolCall, ToolResult } from '../../core/opinions/tools';
import type { Reply } from '../../core/question/question';
import type { Reading, Trouble } from '../../core/session/reading';
import type { Bookmark } from '../../core/session/session';
import type { Settings } from '../../core/settings';
import type { TaskSpec } from '../../core/task/spec';
import type { TimelineNote } from '../../core/task/timeline';
import type { Place } from './executor';
import type { Limits, SessionRequest } from './sessions';

export type AgentOptions = Pick<
  TaskSpec,
  'model' | 'permissions' | 'sandbox' | 'executor' | 'instructions' | 'allowTools' | 'denyTools' | 'args' | 'delegate'
>;

export interface LaunchRequest {
  readonly session: string;
  readonly cwd: string;
  readonly env: Environment;
  readonly options: AgentOptions;
  /** Drover's own standing guidance. It goes in the system prompt, or before the first prompt where there is none. */
  readonly guidance?: string;
  /** Other folders that the agent may read and write: further worktrees, and the task's notes and results. */
  readonly folders: readonly string[];
  /** For each worktree among `cwd` and `folders`, the user's checkout of its repository. */
  readonly checkouts?: Readonly<Record<string, string>>;
  /** Shell commands that need no permission, such as the check. */
  readonly allowCommands: readonly string[];
  /** Drover made `cwd`, so a CLI may be given settings there. Otherwise it is the user's own folder. */
  readonly ownsFolder?: boolean;
  /** The conversation to resume. */
  readonly resume?: string;
  /** Its `Reading.conversationUsd` when it last ran. */
  readonly conversationUsd?: number;
  readonly prompt?: string;
}

export interface Launch extends Pick<SessionRequest, 'command' | 'args' | 'env' | 'files' | 'access' | 'acp'> {
  /** Whether the prompt went on the command line. If not, it has to be sent. */
  readonly tookPrompt: boolean;
}

export type Input = { readonly id: string } &
  /** With `duringBackground` it need not wait for the agent's shells and sub-agents to end. */
  (
    | { readonly kind: 'prompt'; readonly text: string; readonly duringBackground?: boolean }
    | { readonly kind: 'clear' | 'init' | 'compact' }
  );

export interface Update {
  readonly reading: Reading;
  readonly bookmark: Bookmark;
  /** Tool calls, and prompts that the user typed, since the last update. Each has an id. */
  readonly notes: readonly (TimelineNote & { readonly atMs: number })[];
}

export interface FollowRequest {
  readonly session: string;
  readonly bookmark?: Bookmark;
  /** The id of the prompt that went on the command line, to be reported as `taken`. */
  readonly launchedWith?: string;
  /** Called when the reading changes or there are notes. Catching up gives one call, not one for each entry. */
  readonly onUpdate: (update: Update) => void;
  /**
   * Takes what the agent says and does, for the task's conversation. It commits nothing, so call it as often as there is
   * news, with no `onUpdate`, but always before the `onUpdate` whose bookmark has passed that news.
   *
   * - An entry whose id came before updates that one in place. Fields that are left out or `undefined` stay as they were,
   *   so a tool call's update needs only `kind`, `id`, `atMs` and what changed. Giving an entry twice does no harm.
   * - Text is always whole. For streamed chunks, give all of the message so far under one id, such as the number of its
   *   first chunk in the journal, and keep that id and text in the bookmark while the message is open.
   * - Leave out the history that a resume replays, and what the engine knows already: the inputs that it sent, and asks
   *   with their answers. The tool call that a permission is about does belong here.
   * - The engine masks secrets, cuts long texts, and translates an executor's paths and clock.
   *
   * A session that gives no entries is shown by its `notes` and its final messages.
   */
  readonly onEntries?: (entries: readonly AgentEntry[]) => void;
  /** Answers a call of the tools that `delegate` gives it. The same call may come again. */
  readonly onToolCall?: (call: ToolCall) => Promise<ToolResult>;
  readonly signal: AbortSignal;
}

/** A running agent, followed by its detector and typed to through the gate. */
export interface AgentSession {
  readonly reading: Reading;
  /**
   * Waits for an empty prompt at which nobody is typing, types the input, and resolves once it is `taken`. A prompt is
   * also accepted after an `error` or a `limit` that has left the CLI at its prompt. Calling again with the same id,
   * from any engine, types nothing twice. Rejects with `input_not_taken` or `session_exited`.
   */
  send(input: Input, signal: AbortSignal): Promise<void>;
  /**
   * Answers by hook or by label, and resolves once the ask is gone. Does nothing if it is gone already. Rejects with
   * `answer_not_taken` or `session_exited`.
   */
  answer(key: string, reply: Reply, signal: AbortSignal): Promise<void>;
  /** Resolves to whether the agent was seen to stop. */
  interrupt(): Promise<boolean>;
  /** The end of the screen, and when it last changed, for a judge. */
  screenTail(): { readonly text: string; readonly outputAtMs: number };
  /** Takes a verdict on an `unknown` screen. It lasts until there is more output, and does not by itself allow typing. */
  judged(activity: 'idle' | 'plan', evidence: string): void;
  /** Whether `send` could type now. After a judge's verdict, the profile's ready pattern has to match as well. */
  readonly acceptsInput: boolean;
  limit(limits: Limits): Promise<void>;
  acknowledge(cursor: number): void;
}

export interface OneShot<Answer> {
  readonly prompt: string;
  readonly schema: z.ZodType<Answer>;
  readonly model?: string;
  readonly env: Environment;
  readonly timeoutMs: number;
}

export type Trial = Pick<OneShot<unknown>, 'env' | 'model' | 'timeoutMs'>;

export interface Agent {
  readonly name: string;
  /** The product's name, for messages. */
  readonly title: string;
  readonly testedVersion?: string;
  /** It has no terminal to show, so its tasks open on their conversation. */
  readonly screenless?: boolean;
  readonly can: Readonly<
    Record<'resume' | 'clear' | 'init' | 'compact' | 'reportCost' | 'countTokens' | 'askOnce', boolean>
  >;
  /** Names of models, smallest first, that stay valid from version to version. `agent: auto` picks among them. */
  readonly models: readonly string[];
  /** Files that its init writes, relative to the worktree. */
  readonly initFiles: readonly string[];
  /** Files that `delegate` has to write for it in the folder that it works in. */
  readonly toolFiles?: readonly string[];
  /** Variables that make it bill an API key instead of a login. */
  readonly keyVariables: readonly string[];
  /** The same for all sessions that share a usage limit. It holds no secret. With no key in `env`, an executor has its own. */
  account(env: Environment, executor?: string): string;
  /** A sentence for each option that it cannot honour. */
  refusals(options: AgentOptions, env?: Environment): readonly string[];
  /** The program's path. Rejects with `agent_missing`, naming the way out. */
  locate(env: Environment): Promise<string>;
  version(env: Environment): Promise<string>;
  /**
   * A sentence, with its cure, for each of the user's own settings for it that takes something away. Rejects with
   * `input_not_taken`, as `launch` does, for one with which no task can run.
   */
  hindrances(env: Environment): Promise<readonly string[]>;
  launch(request: LaunchRequest): Promise<Launch>;
  /** Resolves once caught up with the session's journal. */
  follow(request: FollowRequest): Promise<AgentSession>;
  /** Runs its one-shot JSON mode with no tools. */
  askOnce<Answer>(request: OneShot<Answer>, signal: AbortSignal): Promise<Answer>;
  /**
   * Makes the smallest request that it can, in its sandbox if it has one. Any answer from the model `works`, and a
   * time-out is `api` trouble. A CLI with no one-shot mode is `untried`.
   */
  tryAccount(request: Trial, signal: AbortSignal): Promise<Trouble | 'works' | 'untried'>;
}

/** The built-in agents and the user's profiles. */
export interface Agents {
  names(settings: Settings): readonly string[];
  /** The agent as it runs in `place`, or else on this machine. Throws `agent_unknown`, naming those that exist. */
  get(name: string, settings: Settings, place?: Place): Agent;
}
