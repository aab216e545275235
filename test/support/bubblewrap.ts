import { join } from 'node:path';

/** The runner links bubblewrap here, apart from its other programs, so that only tests of the sandbox find it. */
const folder = join(import.meta.dirname, '../../.cache/sandbox-bin');

export const bubblewrap = join(folder, 'bwrap');

export const withBubblewrap = (env) => ({ ...env, PATH: `${env.PATH}:${folder}` });
