import type { Environment } from '../base/environment';
import type { Ask, Reply } from '../core/question/question';
import type { Activity, Trouble } from '../core/session/reading';
import type { Screen } from '../core/session/terminal';
import type { Usage } from '../core/task/usage';
import type { AgentOptions, LaunchRequest } from '../engine/ports/agents';

/** An ask before the detector has given it a key. */
export type Asking = Omit<Ask, 'key'>;

/** An error or a limit in the CLI's own words. Whatever is left out is worked out from the text. */
export interface Complaint {
  readonly text: string;
  readonly kind?: Trouble['kind'];
  readonly resetsAtMs?: number;
  readonly resumesItself?: boolean;
}

export interface Background {
  readonly shells: number;
  readonly agents: number;
}

/** What a hook or a transcript says, in terms common to all CLIs. Any of them may come twice, or never. */
export type Signal =
  /** There is something to resume under this id. */
  | { readonly type: 'conversation'; readonly id: string; readonly transcript?: string }
  /** `prompt` is absent when the CLI woke itself. Records give an `id`, since they tell of the same turn each time. */
  | { readonly type: 'turn-began'; readonly prompt?: string; readonly id?: string }
  /** `edits` is the absolute path of the file that it changes. */
  | { readonly type: 'tool'; readonly id: string; readonly text: string; readonly edits?: string }
  /**
   * From a held hook only. `call` is matched against `call-ended`, for an ask that was answered in the terminal.
   * `keep` is remembered for the answer in place of the whole body.
   */
  | { readonly type: 'asked'; readonly ask: Asking; readonly call?: string; readonly keep?: unknown }
  | { readonly type: 'call-ended'; readonly call: string }
  /** From records: `Known.asking`, with all that the screen left out. */
  | { readonly type: 'in-full'; readonly ask: Asking }
  /** With `mayAsk`, a dialog may yet follow, so `idle` is held back as it is on the screen alone. */
  | {
      readonly type: 'turn-ended';
      readonly interrupted?: boolean;
      readonly background?: Background;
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
  | { readonly type: 'context'; readonly percent: number };

/** The terminal as a person sees it. While catching up there are titles but no lines. */
export interface View extends Pick<Screen, 'cols' | 'lines' | 'brightLines' | 'cursor' | 'bracketedPaste'> {
  readonly title: string;
  /** The latest OSC 9 or 777 since the CLI was last seen to start work. */
  readonly notification?: string;
  readonly memo?: unknown;
}

export interface Menu {
  readonly labels: readonly string[];
  /** The index of the row that Enter would take. */
  readonly selected: number;
}

/** What one view shows. It knows nothing of time: the detector holds back whatever might be a flash. */
export interface Sight {
  /** `unknown` for whatever is not positively recognised, a blank screen included. */
  readonly activity: Exclude<Activity, 'exited'>;
  readonly evidence: string;
  /** The text in the input box, less any placeholder. Absent unless keys would go to that box. */
  readonly input?: string;
  /** With `permission`, `plan`, `question` and `dialog`. It must not change as the selection moves. */
  readonly ask?: Asking;
  readonly menu?: Menu;
  /** With `limit` and `error`. */
  readonly complaint?: Complaint;
  /** With a `limit` or `error` that sits in a menu: the label that leads back to the prompt at no cost. */
  readonly dismiss?: string;
  /** With `idle`: start-up may not be over, so it is held back for longer. */
  readonly doubtful?: boolean;
  readonly background?: Background;
  /** The last thing shown is that the turn was cut short. */
  readonly interrupted?: boolean;
  /** The last thing shown is that this command is over, or had nothing to do. For `clear`: an empty conversation. */
  readonly finished?: 'clear' | 'init' | 'compact';
  /** The agent's last message, for when neither a hook nor a transcript gives it. */
  readonly message?: string;
  readonly doing?: string;
  readonly contextPercent?: number;
  readonly conversationMissing?: boolean;
}

export interface Typing {
  /** The keys that put a prompt in the box as mere text, whatever it starts or ends with. No Enter. */
  prompt(text: string): string;
  /** Typed as they are, then Enter. */
  readonly commands: Readonly<Partial<Record<'clear' | 'init' | 'compact', string>>>;
  /** If set, Enter waits until the text shows and this long has passed. If not, it goes in the same write. */
  readonly enterAfterMs?: number;
  readonly interrupt: string;
  /** Keys that take some text out of the box. They are repeated until it is empty. */
  readonly erase?: string;
  /** Keys that put a person's draft aside until the next prompt is sent. Without them, input waits. */
  readonly stash?: string;
}

/** The means to answer what is on the screen. Each call rejects with `answer_not_taken` rather than guess. */
export interface Keyboard {
  look(): Promise<Sight & { readonly view: View }>;
  /** Resolves once the screen has changed and settled. */
  press(keys: string): Promise<void>;
  /** Waits until the screen shows this. On a busy machine a key can take effect well after some other change. */
  expect(holds: (sight: Sight & { readonly view: View }) => boolean): Promise<void>;
  /** Moves to the row of `Sight.menu` with this label, by arrow keys, and sees that it is selected. */
  select(label: string | RegExp): Promise<void>;
  /** `select`, then Enter. */
  choose(label: string | RegExp): Promise<void>;
  /** Waits for the empty input box and sends a prompt. The engine sees no end of a turn in between. */
  prompt(text: string): Promise<void>;
}

/** What is kept of a launch, in the session's folder, for whichever engine follows it. No secrets. */
export interface Origin {
  readonly cwd: string;
  readonly atMs: number;
  readonly resume?: string;
  /** The session's `TZ`, for times that the CLI prints with no zone. */
  readonly zone?: string;
  /** Whatever the CLI's own rules need later, such as its home folder or the id that it was told to use. */
  readonly facts: Readonly<Record<string, string>>;
  /** Commands to type, once, before the first input. */
  readonly opening?: readonly string[];
  /** Text to put before the first typed prompt, where there is no system prompt to add to. */
  readonly preface?: string;
}

export interface Start extends LaunchRequest {
  /** The session's folder, where `files` will be. */
  readonly folder: string;
  /** See `Sessions.hookCommand`. */
  readonly hookCommand: string;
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

/** What the detector knows when a CLI's own records are read. */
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

export interface OneShotMode {
  /** It runs in `folder`, which is empty but for `files`, with `stdin` on a pipe. `schema` is a JSON Schema. */
  invoke(request: {
    prompt: string;
    schema: object;
    model?: string;
    folder: string;
    env: Environment;
  }): Invocation & { readonly stdin: string };
  /** The answer, yet to be validated. Throws the CLI's own error if it reported one. */
  answer(output: { stdout: string; stderr: string }): unknown;
  /** Removes what the CLI has kept of the call outside `folder`, however the call ended. */
  tidy?(folder: string, env: Environment): Promise<void>;
}

/** All that is particular to one agent CLI. Only `launch`, `records` and `answerOnScreen` may do I/O. */
export interface Cli {
  readonly title: string;
  /** The program's name on PATH. */
  readonly program: string;
  /** The command that installs it. */
  readonly install?: string;
  readonly testedVersion?: string;
  readonly can: Readonly<Record<'resume' | 'reportCost' | 'countTokens', boolean>>;
  /** See `Agent.models`. */
  readonly models?: readonly string[];
  readonly initFiles: readonly string[];
  readonly keyVariables: readonly string[];
  /** Further variables that decide whose account it uses. */
  readonly accountVariables: readonly string[];
  refusals(options: AgentOptions, env: Environment): readonly string[];
  launch(start: Start): CliLaunch | Promise<CliLaunch>;

  /** The rules for the title and the screen. */
  look(view: View): Sight;
  /** Set if it does not repaint as it works: output alone then means `working`, until this long after it. */
  readonly quietMs?: number;
  readonly hooks?: {
    /** `body` comes from outside: validate it, and give nothing for what is not understood. */
    read(channel: string, body: unknown, origin: Origin): readonly Signal[];
    /** The reply to the held hook that had this body. */
    answer(body: unknown, reply: Reply): unknown;
  };
  /**
   * Makes a reader of the CLI's own files, for what hooks do not tell. It is called now and then during a turn, before
   * an end that no hook announced is reported, and shortly after every end. It gives the state of things each time:
   * `conversation`, `usage`, `context`, `tool`, and the `message` or `complaint` of the latest turn.
   */
  records?(origin: Origin): (known: Known) => Promise<readonly Signal[]>;

  readonly typing: Typing;
  /** Answers a `Sight.ask`. A `dialog` with a `menu` needs no code here: its label is chosen. */
  answerOnScreen(ask: Ask, reply: Reply, keyboard: Keyboard): Promise<void>;
  readonly oneShot?: OneShotMode;
}
