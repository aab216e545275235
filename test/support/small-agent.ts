import { join } from 'node:path';

/** The profile of the small ACP agent beside this file, which asks before it acts. It needs `withSmallAgent`. */
export const smallAgent = (...args: string[]) => ({
  protocol: 'acp',
  command: join(import.meta.dirname, 'small-agent-program.mjs'),
  args,
  mode: 'careful',
});

/** Points it at the model of a `cliEnvironment`. */
export const withSmallAgent = (env) => ({ ...env, SMALL_AGENT_MODEL: env.GOOGLE_GEMINI_BASE_URL });
