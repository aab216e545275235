// What the engine and a worker say to each other. A worker is always of the engine's own version, so none of this is kept stable.
import { ResponseError } from 'vscode-jsonrpc/node';
import type { Environment } from '../../base/environment';
import { DroverError, messageOf, type ErrorCode } from '../../base/errors';
import type { JournalEntry, Screen } from '../../core/session/terminal';
import type { SandboxSpec } from '../../core/task/spec';
import type { Workspace } from '../../core/workspace/workspace';

/** Each side shows that it is there this often, whatever else it has to say. */
export const BEAT_MS = 2000;

/** A worker keeps making this file in its folder, which tells a pod that an engine is there. */
export const HEARTBEAT_FILE = 'heartbeat';

/** What the engine needs to know of the far side even while that does not answer. It holds no secret. */
export interface Machine {
  readonly platform: NodeJS.Platform;
  readonly home: string;
  readonly isRoot: boolean;
  /** Drover's own folder there. */
  readonly root: string;
  readonly hookCommand: string;
}

/** A task as its worker knows it, with that machine's paths. */
export interface FarTask {
  readonly id: string;
  readonly instance: string;
  readonly workspace: Workspace;
  /** Set if it runs under bubblewrap. */
  readonly sandbox?: SandboxSpec;
  readonly sent: Environment;
  /** The part of `sent` that is the task's own `env`. */
  readonly env: Environment;
}

export type TerminalItem = { entry: JournalEntry } | { screen: Screen } | { caughtUp: true };

/** What a handler is given beside its one argument. `emit` resolves once the caller has dealt with the item. */
export interface CallContext {
  readonly signal: AbortSignal;
  readonly emit: (item: unknown) => Promise<void>;
}

export interface Request {
  readonly ref: number;
  readonly name: string;
  readonly params: unknown;
}

interface FaultData {
  readonly code?: string;
  readonly data?: DroverError['data'];
}

export function toFault(error: unknown): ResponseError<FaultData> {
  const code = error instanceof Error && 'code' in error ? String(error.code) : undefined;
  return new ResponseError(1, messageOf(error), { code, data: error instanceof DroverError ? error.data : undefined });
}

export function fromFault({ message, data: { code, data } = {} }: ResponseError<FaultData | undefined>): Error {
  return data ? new DroverError(code as ErrorCode, message, data) : Object.assign(new Error(message), { code });
}
