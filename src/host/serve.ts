import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { usersEnvironment } from './environment';

interface ServeOptions {
  readonly home: string;
  readonly dist: string;
  readonly environment: NodeJS.ProcessEnv;
}

/** Starts `drover serve --until-empty` so that it outlives this process. What it has to say goes to its log. */
export function startDetachedServe({ home, dist, environment }: ServeOptions): void {
  spawn(process.execPath, [join(dist, 'drover.cjs'), 'serve', '--until-empty'], {
    cwd: home,
    env: { ...usersEnvironment(environment), DROVER_HOME: home, ELECTRON_RUN_AS_NODE: '1' },
    detached: true,
    stdio: 'ignore',
    windowsHide: true,
  })
    // The caller is on its way out, and has nobody left to tell.
    .on('error', () => undefined)
    .unref();
}
