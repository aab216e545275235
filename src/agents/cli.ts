import * as z from 'zod';
import type { Environment } from '../base/environment';
import type { Logger } from '../base/logger';
import type { AgentEntry } from '../core/conversation/entries';
import type { Ask, Reply } from '../core/question/question';
import type { Profile } from '../core/settings';
import type { Stored } from '../core/stored';
import type { Usage } from '../core/task/usage';
import type { Agent, AgentOptions, LaunchRequest, OneShot } from '../engine/ports/agents';
import type { Place } from '../engine/ports/executor';
import type { Asking } from './asks';
import { sessionKeysSchema, type Keyboard, type SessionKeys, type Typing } from './screen/keyboard';
import type { BackgroundWork, ScreenState, View } from './screen/screen';
import type { Complaint } from './trouble';
import type { ToolServer } from './tools';

/** What a hook or a transcript says, in terms common to all CLIs. Any of them may come twice, or never. */
export type Signal =
  /** There is something to resume under this id. */
  | { readonly type: 'conversation'; readonly id: string; readonly transcript?: string }
  /** `prompt` is absent when the CLI woke itself. A transcript gives an `id`, since it repeats itself. */
  | { readonly type: 'turn-began'; readonly prompt?: string; readonly id?: string }
  /** `edits` is the absolute path of the file that it changes. */
  | { readonly type: 'tool'; readonly id: string; readonly text: string; readonly edits?: string }
  /**
   * Only from a hook that waits for a reply. A later `call-ended` with the same `call` means that it was answered in
   * the terminal. `keep` is stored for the answer in place of the hook's whole body.
   */
  | { readonly type: 'asked'; readonly ask: Asking; readonly call?: string; readonly keep?: unknown }
  | { readonly type: 'call-ended'; readonly call: string }
  /** From a transcript: `Known.asking`, with all that the screen left out. */
  | { readonly type: 'in-full'; readonly ask: Asking }
  /** With `mayAsk`, a dialog may yet follow, so `idle` is reported only once the screen has settled. */
  | {
      readonly type: 'turn-ended';
      readonly interrupted?: boolean;
      readonly background?: BackgroundWork;
      readonly mayAsk?: boolean;
    }
  /** The final message of the latest turn, or why it failed. Neither ends the turn. */
  | { readonly type: 'message'; readonly text: string }
  | { readonly type: 'complaint'; readonly complaint: Complaint }
  /** Start-up, a clear or a compaction is over. */
  | { readonly type: 'ready' | 'cleared' | 'compacted' }
  /** A little JSON for the CLI's own screen rules, as `View.memo`, until the next turn begins. */
  | { readonly type: 'memo'; readonly value: unknown }
  /** A running total. Counters are summed, each less what it showed before the session's first turn. */
  | { readonly type: 'usage'; readonly counter: string; readonly total: Usage }
  | { readonly type: 'context'; readonly percent: number }
  /** From a transcript, once each: what is new for the task's conversation. */
  | { readonly type: 'entry'; readonly entry: AgentEntry };

/** What is kept of a launch, in the session's folder, for whichever engine follows it. It holds no secrets. */
export const originSchema = z.object({
  cwd: z.string(),
  atMs: z.number(),
  resume: z.string().optional(),
  /** The session's `TZ`, for times that the CLI prints with no zone. */
  zone: z.string().optional(),
  /** Whatever the CLI's own rules need later, such as its home folder or the id that it was told to use. */
  facts: z.record(z.string(), z.string()),
  /** Commands to type, once, before the first input. */
  opening: z.array(z.string()).optional(),
  /** Text to put before the first typed prompt, where there is no system prompt to add to. */
  preface: z.string().optional(),
  keys: sessionKeysSchema.optional(),
});
export type Origin = Stored<typeof originSchema>;

export interface LaunchContext extends LaunchRequest {
  /** The session's folder, where `Invocation.files` will be written. */
  readonly folder: string;
  /** See `Sessions.hookCommand`. */
  readonly hookCommand: string;
  /** For a task that delegates. The CLI is to call its tools without asking, and to wait for as long as they take. */
  readonly tools?: ToolServer;
}

export interface Invocation {
  readonly args: readonly string[];
  /** Added to the environment; `undefined` removes a variable. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly files?: Readonly<Record<string, string>>;
}

export interface CliLaunch extends Invocation, Partial<Pick<Origin, 'facts' | 'opening' | 'preface'>> {
  readonly tookPrompt: boolean;
}

/** What the detector knows when a transcript is read. */
export interface Known {
  readonly conversation?: string;
  readonly transcript?: string;
  /** When the latest turn began, and when the latest clear was typed. What is older belongs to neither. */
  readonly turnAtMs?: number;
  readonly clearedAtMs?: number;
  /** When the input that is yet to be confirmed was submitted. */
  readonly submittedAtMs?: number;
  readonly title?: string;
  /** What the screen is asking now. */
  readonly asking?: Asking;
}

/** Gives the state of things at each call: `conversation`, `usage`, `context`, `tool`, `entry`, `message` or `complaint`. */
export type TranscriptReader = (known: Known) => Promise<readonly Signal[]>;

interface OneShotContext extends Pick<OneShot<unknown>, 'prompt' | 'model' | 'env'> {
  /** A JSON Schema. With none, the call only tries the account: any text will do, and a failure should come quickly. */
  readonly schema?: object;
  /** Where the program will run. It is empty but for `Invocation.files`. */
  readonly folder: string;
}
type OneShotCall = Invocation & { readonly stdin: string };

/** How to ask the CLI's model one thing, with no terminal and no tools. */
export interface OneShotMode {
  invoke(request: OneShotContext, place: Place): OneShotCall | Promise<OneShotCall>;
  /** The answer, yet to be validated. Throws the CLI's own error if it reported one. */
  answer(output: { stdout: string; stderr: string }): unknown;
  /** Removes what the CLI has kept of the call outside `folder`, however the call ended. */
  tidy?(folder: string, env: Environment, place: Place): Promise<void>;
}

interface SandboxContext {
  readonly env: Environment;
  /** The folders that it will work in. */
  readonly folders: readonly string[];
  /** A folder of the task's, to be its home. */
  readonly folder: string;
}

/** What a CLI needs in a sandbox. Files are named from its settings folder. */
export interface SandboxNeeds {
  readonly usersFolder: string;
  /** What takes that folder's place, unless it is `folder` itself. */
  readonly ownFolder?: string;
  /** Variables to set, and the user's to pass on. */
  readonly env: Environment;
  readonly variables: readonly (string | RegExp)[];
  /** Its model and where it refreshes its login, as hosts or URLs. */
  readonly endpoints: readonly string[];
  readonly needlessHosts?: readonly string[];
  /** Written at each launch. What the CLI changes in them stays in the sandbox. */
  readonly files: Readonly<Record<string, string>>;
  readonly read: readonly string[];
  /** The only files whose changes go back to the user's folder. */
  readonly logins: readonly string[];
}

/** What the user's own settings for a CLI mean for Drover, where no launch option can put them aside. */
export interface UserSettings {
  readonly keys: SessionKeys;
  /** A sentence, with its cure, for a setting with which no task can run. */
  readonly fatal?: string;
  /** The same, for each setting that takes something away. */
  readonly hindrances: readonly string[];
}

/** What is known of an agent's program, whether it is driven in a terminal or through ACP. */
export interface Product extends Pick<Agent, 'title' | 'testedVersion' | 'initFiles' | 'toolFiles' | 'keyVariables'> {
  /** The program's name on PATH. */
  readonly program: string;
  /** The command that installs it. */
  readonly install?: string;
  /** See `Agent.models`. */
  readonly models?: readonly string[];
  /** Further variables that decide whose account it uses. */
  readonly accountVariables: readonly string[];
  sandbox?: (context: SandboxContext, outside: Place) => Promise<SandboxNeeds>;
}

/** A CLI, with what the user's settings say about it. */
export interface Definition<Rules extends Product = Product> extends Pick<Profile, 'args' | 'env' | 'model'> {
  readonly name: string;
  readonly cli: Rules;
  readonly command: string;
}

export interface AgentServices {
  readonly place: Place;
  readonly logger: Logger;
  /** Reads the bundle of the MCP server for a task that delegates. */
  readonly toolScript: () => Promise<string>;
}

/** All that is particular to one agent CLI. It reaches files only through the `Place` that it is handed. */
export interface Cli extends Product {
  readonly can: Readonly<Record<'resume' | 'reportCost' | 'countTokens', boolean>>;
  refusals(options: AgentOptions, env: Environment, place: Place): readonly string[];
  launch(start: LaunchContext, place: Place): CliLaunch | Promise<CliLaunch>;
  /** `cwd` is given for a session, whose project may have settings too. */
  userSettings?(env: Environment, place: Place, cwd?: string): Promise<UserSettings>;

  /** The rules for the title and the screen. */
  readScreen(view: View): ScreenState;
  /** Set if it does not repaint as it works: output alone then means `working`, until this long after it. */
  readonly quietMs?: number;
  readonly hooks?: {
    /** `body` comes from outside: validate it, and give nothing for what is not understood. */
    read(channel: string, body: unknown, origin: Origin): readonly Signal[];
    /** The reply to the waiting hook that had this body. */
    answer(body: unknown, reply: Reply): unknown;
  };
  /**
   * Makes a reader of the CLI's transcripts, for what hooks do not tell. The reader is called now and then during a
   * turn, before the engine is told of an end that no hook announced, and shortly after every end.
   */
  transcriptReader?(origin: Origin, place: Place): TranscriptReader;

  readonly typing: Typing;
  /** Answers a `ScreenState.ask`. A `dialog` with a `menu` and one answer needs no code here: its label is chosen. */
  answerOnScreen(ask: Ask, reply: Reply, keyboard: Keyboard): Promise<void>;
  readonly oneShot?: OneShotMode;
}
