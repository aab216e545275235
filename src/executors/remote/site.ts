import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import type { ExecutorSettings } from '../../core/task/placement';
import type { Route } from './connection';

/** Where one place is. It is stored before anything is made there. */
export interface Address {
  readonly settings: ExecutorSettings;
  readonly pod?: { readonly name: string; readonly context?: string; readonly namespace?: string };
}

/** All that differs between SSH and Kubernetes. `env` is the submitter's, in which the user's own programs are run. */
export interface Site {
  /** It makes nothing yet. */
  address(settings: ExecutorSettings, instance: string, env: Environment): Promise<Address>;
  /** Places whose addresses have the same key share a connection. */
  keyOf(address: Address): string;
  route(address: Address, env: Environment): Route;
  /** Makes it ready for a connection, or rejects with `executor_unavailable`. It may be called again. */
  provide(address: Address, task: string, env: Environment, signal: AbortSignal): Promise<void>;
  /** Whether a first connection that failed in these words is worth trying again. */
  mayPass(reason: string): boolean;
  /** After a failed connection: how it went, as a phrase, if it is certain to have gone. */
  howGone(address: Address, env: Environment, signal: AbortSignal): Promise<string | undefined>;
  /** Rejects with `out_of_reach` if that is to be tried again. */
  remove(address: Address, env: Environment, signal: AbortSignal): Promise<void>;
}

export const unavailable = (reason: string, passing: boolean): DroverError =>
  new DroverError('executor_unavailable', reason, { passing });
