import type { ReplayLine } from '../agents/terminal/replay';
import { hasCode } from '../base/errors';
import { type Settings, settingsSchema } from '../core/settings';

/** Runs an agent's detector over a log. Only a profile needs the user's settings, and with them an engine. */
export async function replayLog(
  agent: string,
  file: string,
  settings: () => Promise<Settings>,
): Promise<AsyncIterable<ReplayLine>> {
  const { replay } = await import('../agents/registry');
  const { localFiles } = await import('../executors/local/local');
  try {
    return replay(agent, file, settingsSchema.parse({}), localFiles);
  } catch (error) {
    if (!hasCode(error, 'agent_unknown')) throw error;
    return replay(agent, file, await settings(), localFiles);
  }
}
