import type { Environment } from '../../base/environment';
import type { McpServer, SandboxSpec } from '../../core/task/spec';
import type { OutOfReach, Placement } from '../../core/task/placement';
import type { Task } from '../../core/task/task';
import type { Workspace } from '../../core/workspace/workspace';
import type { AgentAccess, Sessions } from './sessions';

/** A program to run to its end, with no terminal. */
export interface Program {
  readonly command: string;
  readonly args: readonly string[];
  readonly cwd?: string;
  readonly env: Environment;
  readonly stdin?: string;
  readonly timeoutMs: number;
  /** What an agent's program may use in a sandbox. */
  readonly access?: AgentAccess;
}

export type Command = Pick<Program, 'command' | 'args' | 'cwd' | 'env'>;

export interface Output {
  /** Null if a signal ended the program. */
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

/** A call that fails rejects with the system's code, such as `ENOENT`. */
export interface Files {
  read(path: string): Promise<Buffer>;
  /** The bytes from `start` to the file's present end. */
  readFrom(path: string, start: number): AsyncIterable<Buffer>;
  write(path: string, content: string | Buffer): Promise<void>;
  /** A link is `other`, whatever it points at. */
  list(folder: string): Promise<{ name: string; kind: 'file' | 'folder' | 'other' }[]>;
  stat(path: string): Promise<{ size: number; modifiedAtMs: number }>;
  exists(path: string): Promise<boolean>;
  realPath(path: string): Promise<string>;
  /** Looks a program up as a shell would, given the values of `PATH` and, for Windows, `PATHEXT`. */
  findExecutable(name: string, path: string, extensions?: string): Promise<string | undefined>;
  /** Makes its parents too. */
  makeFolder(path: string): Promise<void>;
  /** Returns the path of a new, empty folder whose name starts with `prefix`. */
  makeTemporaryFolder(prefix: string): Promise<string>;
  /** Deletes a file or a whole folder, if it is there. */
  remove(path: string): Promise<void>;
}

/** Where processes run, with the files that they see. */
export interface Place {
  readonly platform: NodeJS.Platform;
  /** The account that its processes run as. */
  readonly user: { home(): string; readonly isRoot: boolean };
  readonly sessions: Sessions;
  readonly files: Files;
  /** Set if its processes are confined. Its `files` then follow no link out of the task's own folders. */
  readonly sandbox?: Sandbox;
  /** Set if it is on another machine. Its facts, and its `environment`, are known only once that is open. */
  readonly remote?: Remote;
  /** The time by its own clock, which stamps its sessions' journals. */
  now(): number;
  /** Rejects with `program_timeout` if the program takes too long. However it ends, so have its children. */
  exec(program: Program, signal?: AbortSignal): Promise<Output>;
  /** Connects, calls one tool and disconnects. A fault is a result with `ok: false`; only an abort rejects. */
  callMcpTool(call: McpCall, signal: AbortSignal): Promise<{ ok: boolean; output: string }>;
  /** The variables for a process here, given those that the task was submitted with. */
  environment(submitted: Environment): Environment;
  /** Brings the place up to date with the local worktrees before a process starts, with any `tree` that it will read. */
  push(signal: AbortSignal, also?: { worktree: string; tree: string }): Promise<void>;
  /** Brings the local worktrees up to date with the place. It is called before their files are saved or committed. */
  pull(signal: AbortSignal): Promise<void>;
}

export interface Sandbox {
  /** The machine around it, which has the agents' programs and the user's settings for them. */
  readonly outside: Place;
  /** Makes a folder that only this program's sessions will see. */
  agentFolder(program: string): Promise<string>;
  /** Every host that it has refused, and the warnings since the last call. */
  news(): Promise<{ blocked: readonly string[]; warnings: readonly string[] }>;
  /** Lets the processes that are running reach these too. Later ones go by the task's spec. */
  allow(hosts: readonly string[]): Promise<void>;
}

/**
 * A pod, or a task's folders on an SSH host. While that does not answer, every call to the place waits. If it has gone,
 * its sessions end as lost, and a call that needed it rejects with `place_gone`.
 */
export interface Remote {
  /** Differs for each place that is made for the task. It is absent while there is none. */
  readonly instance: string | undefined;
  /** Makes the place, unless there is one. Rejects with `executor_unavailable`, and `data.passing` if waiting may cure that. */
  open(signal: AbortSignal): Promise<void>;
  /** The text with the task's local paths put as they are there. */
  readonly there: (text: string) => string;
  readonly here: (text: string) => string;
  /** Makes each of these ports there answer on this machine's loopback, until the place or the engine goes. */
  forward(ports: readonly number[]): Promise<{ port: number; local: number }[]>;
  /** Brings the work home and deletes a pod, if `isIdle` still holds by then. */
  rest(isIdle: () => boolean): Promise<void>;
  /** Waits until it is within reach, or has gone. */
  answers(): Promise<void>;
  /** Takes it for gone, and deletes nothing there. */
  giveUp(): Promise<void>;
}

/** What a remote place has to tell of its task. */
export interface RemoteListener {
  /** Called when a call has to wait for the place, and with nothing when it answers or has gone. */
  reach(task: string, trouble: OutOfReach | undefined): void;
  /** The same `id` may come again after a crash. A `caveat` speaks against the task's work. */
  warn(task: string, warning: { id: string; text: string; caveat?: boolean }): Promise<void>;
}

export interface Remotes {
  listen(listener: RemoteListener): void;
  /** Opens a place that has no task, and removes it after `use`. */
  trial<Result>(
    placement: Placement,
    environment: Environment,
    signal: AbortSignal,
    use: (place: Place) => Promise<Result>,
  ): Promise<Result>;
}

/** What has to be known of sandboxes before a task is queued. */
export interface Sandboxes {
  /** Tries one, unless that has worked before, and rejects with `sandbox_unavailable` if it does not confine. */
  prove(environment: Environment, options?: { again?: boolean }): Promise<void>;
  /** A sentence for each addition that cannot be granted. */
  refusals(sandbox: SandboxSpec, workspace: Workspace, environment: Environment): readonly string[];
}

/** Gives tasks a place to run. Git, review and landing never use it: they read the local worktrees. */
export interface Executor {
  /** The same place each time, from any engine. It is called for every use, so it must be quick after the first. */
  open(task: Task, signal: AbortSignal): Promise<Place>;
  /** Deletes whatever the place keeps for a task whose worktrees have gone. It may be called again. */
  release(task: Task): Promise<void>;
}

export interface McpCall {
  readonly server: McpServer;
  readonly tool: string;
  readonly args: Readonly<Record<string, unknown>>;
  readonly cwd: string;
  readonly env: Environment;
  /** The user's answer, when this call asked for input before. */
  readonly answer?: string;
  /** Set by a sandbox: gives what to start in place of a stdio server, whose settings name these variables. */
  readonly confine?: (server: Command, variables: readonly string[]) => Command;
}
