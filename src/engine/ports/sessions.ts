import type { Environment } from '../../base/environment';
import type { AcpSetup } from '../../core/session/acp';
import type { Exit } from '../../core/session/exit';
import type { Viewer } from '../../core/session/session';
import type { JournalEntry, Screen, Size } from '../../core/session/terminal';

/** Stands for the hook inbox's address in `SessionRequest.files`, since it is known only once the keeper is up. */
export const HOOK_URL_PLACEHOLDER = '{{DROVER_HOOK_URL}}';

export interface Limits {
  /** The keeper ends the session at this time, engine or no engine. */
  readonly deadlineAtMs?: number;
  /** With no engine or viewer attached, the keeper ends the session after this long without output. */
  readonly silenceMs?: number;
}

/** What an agent's session may use in a sandbox, beyond what all of its task's processes may. */
export interface AgentAccess {
  /** Its own, from `Sandbox.agentFolder`. */
  readonly folder?: string;
  readonly read: readonly string[];
  readonly links?: readonly { readonly path: string; readonly target: string }[];
  /** Files of the user's, each with a copy in `folder`. A refresh of either reaches the other. */
  readonly logins?: readonly { readonly original: string; readonly copy: string }[];
  readonly variables?: readonly string[];
  readonly hosts?: readonly string[];
  /** Hosts that it tries and does without. They are blocked, and not reported. */
  readonly needlessHosts?: readonly string[];
}

/**
 * The process also gets `DROVER_HOOK_URL` and `DROVER_HOOK_SECRET`. A POST of JSON, with the secret in the header
 * `x-drover-secret`, to `URL/note/CHANNEL` is journalled and answered at once; one to `URL/hold/CHANNEL` stays open
 * until `Terminal.reply`.
 */
export interface SessionRequest {
  readonly id: string;
  readonly command: string;
  readonly args: readonly string[];
  readonly cwd: string;
  readonly env: Environment;
  /** By name: written to the session's folder before the process starts. */
  readonly files?: Readonly<Record<string, string>>;
  /** Values to mask in the log. */
  readonly secrets?: readonly string[];
  readonly access?: AgentAccess;
  /** The program speaks ACP on pipes. `Terminal.write` then takes an `AcpCommand`, and the terminal shows an account. */
  readonly acp?: AcpSetup;
  readonly size?: Size;
  readonly limits?: Limits;
  readonly maxLogBytes?: number;
}

export interface TerminalListener {
  /** Every entry after the cursor, once and in order. The last is always an `exit`, even if the keeper was killed. */
  entry(entry: JournalEntry): void;
  /** The screen, throttled, and in order with the entries. */
  screen(screen: Screen): void;
  /** After a cut link. It must call `replay` at once, which gives it all that it has missed. */
  catchUp?(replay: () => void): void;
}

/** The engine's hold on one session. After the exit, calls do nothing. */
export interface Terminal {
  /** Types `data`, unless input with this id was typed before. Says whether it typed. If the session is ending, the exit comes first. */
  write(id: string, data: string): Promise<boolean>;
  /** Answers a held hook by its number. Says whether it was still open. */
  reply(hook: number, body: unknown): Promise<boolean>;
  /** The screen now, after every entry before it has been delivered. */
  screen(): Promise<Screen>;
  /** Replaces both limits. */
  limit(limits: Limits): Promise<void>;
  /** The entries up to `cursor` are stored, so the keeper may forget them. */
  acknowledge(cursor: number): void;
}

/** Processes in pseudo-terminals that outlive the engine. */
export interface Sessions {
  /** A shell command that takes `note CHANNEL` or `hold CHANNEL`, posts its stdin and prints the reply. It never varies. */
  readonly hookCommand: string;
  folder(id: string): string;
  /** Gets a keeper ready, so that the next `start` is quick. */
  warm(): void;
  /** Says that `start` will follow shortly, so that a viewer who hears of the session first waits for it. */
  expect(id: string): void;
  /** Starts the process, unless this id was started or ended before. Rejects with `session_not_started`. */
  start(request: SessionRequest): Promise<void>;
  wasStarted(id: string): Promise<boolean>;
  /**
   * Resolves once the listener has had the entries so far and the screen. Aborting detaches; the session goes on.
   * Rejects with `session_unknown` for a session that never started or has been pruned.
   */
  attach(id: string, cursor: number, listener: TerminalListener, signal: AbortSignal): Promise<Terminal>;
  /** Ends the whole process tree, with or without its keeper, and resolves when it is gone. */
  end(id: string): Promise<Exit>;

  /** Shows a live or ended session, starting from a snapshot. Resolves after the `end` frame, or once `signal` aborts. */
  view(id: string, viewer: Viewer, signal: AbortSignal): Promise<void>;
  /** Keys from a person. */
  type(id: string, data: string): Promise<void>;
  resize(id: string, cols: number, rows: number): Promise<void>;
  /** The end of the output as plain text, and the asciicast files that hold all of it, oldest first. */
  output(id: string, maxBytes: number): Promise<{ text: string; truncated: boolean; files: readonly string[] }>;
  /** Takes on a session that ran elsewhere, whose logs have been copied to its folder. `exit` stands if they have none. */
  adopt(id: string, exit: Exit): void;
  /** Deletes an ended session's folder. */
  forget(id: string): Promise<void>;
  /** Deletes ended sessions' folders, oldest first, until both limits hold. It spares those in `keep`. */
  prune(limits: { maxAgeMs: number; maxTotalBytes: number }, keep: ReadonlySet<string>): Promise<void>;
  close(): Promise<void>;
}
