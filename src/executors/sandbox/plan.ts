// What the engine tells the launcher, and what the launcher's two halves tell each other.
import type { Environment } from '../../base/environment';

export const PLAN_VARIABLE = 'DROVER_SANDBOX_PLAN';
/** The task's variables travel under this, so that none of them, such as NODE_OPTIONS, acts on a program outside. */
export const VARIABLE_PREFIX = 'DROVER_INSIDE_';
/** What a shell exits with when it cannot run a command. */
export const NOT_STARTED = 126;

export interface Link {
  readonly path: string;
  readonly target: string;
}

/** A login file of the user's, and its copy in a folder of the task's. */
export interface Login {
  readonly original: string;
  readonly copy: string;
}

export interface Plan {
  readonly bubblewrap: string;
  readonly mountArgs: readonly string[];
  readonly network: readonly string[];
  /** The variables that name the user's own proxy. */
  readonly upstream?: Environment;
  /** Hosts that are blocked without a word to the user. */
  readonly unreported: readonly string[];
  /** The file of hosts that the user has allowed since, and the one that blocked hosts are added to. */
  readonly allowedFile: string;
  readonly blockedFile: string;
  /** Where a server inside is made reachable from this machine. */
  readonly ownPorts: readonly number[];
  readonly links: readonly Link[];
  readonly logins: readonly Login[];
}

export interface InsidePlan extends Pick<Plan, 'ownPorts' | 'links'> {
  /** Ports of this machine, which the inside listens on in their place. */
  readonly relayed: readonly number[];
}

/** To the inside: connect to your own port, and hand the connection out. */
export interface Knock {
  readonly id: number;
  readonly port: number;
}

/** From the inside, and so not to be trusted. The first three come with a socket. */
export type Report =
  | { readonly type: 'proxy' }
  | { readonly type: 'relay'; readonly port: number }
  | { readonly type: 'connection'; readonly id: number }
  | { readonly type: 'listening'; readonly ports: readonly number[] }
  | { readonly type: 'signalled'; readonly signal: string };

export const prefixed = (env: Environment): Environment =>
  Object.fromEntries(Object.entries(env).map(([name, value]) => [VARIABLE_PREFIX + name, value]));
