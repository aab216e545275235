import { usersEnvironment } from './environment';
import { droverHome, prepareHome } from './home';
import { type Connection, joinEngine, type Terms } from './membership';

export type { Connection };

interface ConnectOptions extends Omit<Terms, 'home' | 'environment'> {
  /** By default `DROVER_HOME` in `environment`, or else `~/.drover`. */
  readonly home?: string;
  /** The folder of the built bundles. */
  readonly dist: string;
  readonly environment: NodeJS.ProcessEnv;
}

/** Connects to this user's engine. This process hosts it if no other does, now or after a hand-over. */
export async function connect(options: ConnectOptions): Promise<Connection> {
  const { dist, logger } = options;
  const home = await prepareHome(options.home ?? droverHome(options.environment));
  const environment = usersEnvironment(options.environment);
  return joinEngine({ ...options, home, environment }, async (displaced) => {
    // A process that is only ever a client never pays for loading the engine.
    const { assemble } = await import('./assemble');
    return assemble({ home, dist, logger }, displaced);
  });
}
