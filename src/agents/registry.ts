import { DroverError } from '../base/errors';
import { settingsSchema, type Settings } from '../core/settings';
import type { Agents } from '../engine/ports/agents';
import { createAgent, type AgentServices, type Definition } from './terminal/agent';
import { builtIn } from './built-in';
import { genericCli } from './generic';
import { replay as replayWith, type ReplayLine } from './terminal/replay';

const GENERIC = 'generic';

const names = ({ profiles }: Settings): string[] => [...new Set([...Object.keys(builtIn), ...Object.keys(profiles)])];

const own = <Value>(record: Readonly<Record<string, Value>>, key: string): Value | undefined =>
  Object.hasOwn(record, key) ? record[key] : undefined;

function define(name: string, settings: Settings): Definition {
  const profile = own(settings.profiles, name);
  const base = profile?.extends ?? name;
  const path = own(settings.agentPaths, name) || profile?.command;
  const cli = own(builtIn, base);
  if (cli) {
    const command = path ?? (own(settings.agentPaths, base) || cli.program);
    return { name, cli, command, args: profile?.args ?? [], env: profile?.env ?? {}, model: profile?.model };
  }
  if (!profile) {
    const known = names(settings).join(', ');
    throw new DroverError(
      'agent_unknown',
      `There is no agent "${name}". Use one of ${known}, or add it to drover.profiles.`,
    );
  }
  if (profile.extends !== undefined && profile.extends !== GENERIC) {
    const known = Object.keys(builtIn).join(', ');
    throw new DroverError(
      'agent_unknown',
      `The profile "${name}" extends "${base}", which is not built in. Use one of ${known}.`,
    );
  }
  return {
    name,
    cli: genericCli(name, profile),
    command: path ?? name,
    args: [],
    env: profile.env,
    model: profile.model,
  };
}

export const createAgents = (services: AgentServices): Agents => ({
  names,
  get: (name, settings, place = services.place) => createAgent(define(name, settings), { ...services, place }),
});

/** Replays a log for the agent of this name. `generic` stands for a CLI with no rules at all. */
export function replay(name: string, file: string, settings: Settings): AsyncIterable<ReplayLine> {
  const { profiles } = settingsSchema.parse({ profiles: { [GENERIC]: {} } });
  const all = name === GENERIC ? { ...settings, profiles: { ...profiles, ...settings.profiles } } : settings;
  return replayWith(define(name, all).cli, file);
}
