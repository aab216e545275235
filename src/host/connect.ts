import { setImmediate } from 'node:timers/promises';
import { withoutEditorVariables, type Environment } from '../base/environment';
import { droverHome, prepareHome } from './home';
import { recordInstallation } from './installations';
import { joinEngine, type Connection, type JoinOptions } from './membership';

export type { Connection };

interface ConnectOptions extends Omit<JoinOptions, 'home' | 'environment'> {
  /** By default `DROVER_HOME` in `environment`, or else `~/.drover`. */
  readonly home?: string;
  /** The folder of the built bundles. */
  readonly dist: string;
  readonly environment: NodeJS.ProcessEnv;
  readonly beforeHosting?: () => Promise<void>;
}

/** Connects to this user's engine. This process hosts it if no other does, now or after a hand-over. */
export async function connect(options: ConnectOptions): Promise<Connection> {
  const { dist, logger } = options;
  const home = await prepareHome(options.home ?? droverHome(options.environment));
  const environment = usersEnvironment(options.environment);
  await recordInstallation(home, dist);
  return joinEngine({ ...options, home, environment }, async (displaced) => {
    await options.beforeHosting?.();
    // A process that is only ever a client never pays for loading the engine. An editor's other work gets turns meanwhile.
    await import('../core/task-file/document').then(() => setImmediate());
    await import('../core/task-file/read-tasks').then(() => setImmediate());
    await import('../engine/engine').then(() => setImmediate());
    await import('../agents/registry').then(() => setImmediate());
    const { assemble } = await import('./assemble');
    return assemble({ home, dist, logger }, displaced);
  });
}

/** What a task should get of a process's environment, whichever window or terminal that process is in. */
export function usersEnvironment(environment: NodeJS.ProcessEnv): Environment {
  const set = Object.entries(environment).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return withoutEditorVariables(Object.fromEntries(set));
}
