import { DroverError } from '../../base/errors';
import type { Logger } from '../../base/logger';
import { maskSecrets } from '../../base/secrets';
import type { Settings } from '../../core/settings';
import type { Agents, OneShot } from '../ports/agents';

export interface AdviserParts {
  readonly agents: Agents;
  readonly settings: () => Settings;
  readonly logger: Logger;
}

/** The agent that is asked: the one named for it, else the default, else the first installed that can be. */
async function adviser({ agents, settings }: AdviserParts, env: OneShot<unknown>['env']) {
  const now = settings();
  if (now.adviserAgent) return agents.get(now.adviserAgent, now);
  const names = agents.names(now);
  const able = [...names.filter((name) => name === now.defaultAgent), ...names]
    .map((name) => agents.get(name, now))
    .filter(({ can }) => can.askOnce);
  for (const agent of able) if (await agent.locate(env).catch(() => undefined)) return agent;
  // Asking it gives the message that says how to install it.
  return able[0] ?? agents.get(now.defaultAgent, now);
}

export async function askAdviser<Answer>(
  parts: AdviserParts,
  { secrets = [], ...request }: Omit<OneShot<Answer>, 'model'> & { readonly secrets?: readonly string[] },
  signal: AbortSignal,
): Promise<Answer> {
  const agent = await adviser(parts, request.env);
  try {
    return await agent.askOnce({ ...request, model: parts.settings().adviserModel || undefined }, signal);
  } catch (error) {
    // A CLI that fails may print the key that it was given.
    if (error instanceof DroverError) throw new DroverError(error.code, maskSecrets(error.message, secrets));
    throw error;
  }
}
