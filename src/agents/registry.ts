import { DroverError } from '../base/errors';
import { settingsSchema, type Settings } from '../core/settings';
import type { Agents } from '../engine/ports/agents';
import type { Files } from '../engine/ports/executor';
import { claude } from './claude';
import type { Cli } from './cli';
import { codex } from './codex';
import { gemini } from './gemini';
import { genericCli } from './generic';
import { onAnotherMachine } from './remote';
import { createAgent, type AgentServices, type Definition } from './terminal/agent';
import { replayWith, type ReplayLine } from './terminal/replay';

const GENERIC = 'generic';

/** Adding an agent CLI takes a folder beside this file, and its name here. */
export const builtIn: Readonly<Record<string, Cli>> = { claude, codex, gemini };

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
    const message = `There is no agent "${name}". Use one of ${names(settings).join(', ')}, or add it to drover.profiles.`;
    throw new DroverError('agent_unknown', message);
  }
  if (profile.extends !== undefined && profile.extends !== GENERIC) {
    const known = Object.keys(builtIn).join(', ');
    const message = `The profile "${name}" extends "${base}", which is not built in. Use one of ${known}.`;
    throw new DroverError('agent_unknown', message);
  }
  const { env, model } = profile;
  return { name, cli: genericCli(name, profile), command: path ?? name, args: [], env, model };
}

export const createAgents = (services: AgentServices): Agents => ({
  names,
  get(name, settings, place = services.place) {
    const { remote } = place;
    // Those paths are this machine's.
    const agent = createAgent(define(name, remote ? { ...settings, agentPaths: {} } : settings), {
      ...services,
      place,
    });
    return remote ? onAnotherMachine(agent, place, remote) : agent;
  },
});

/** Replays a log for the agent of this name. `generic` stands for a CLI with no rules at all. */
export function replay(name: string, file: string, settings: Settings, files: Files): AsyncIterable<ReplayLine> {
  const { profiles } = settingsSchema.parse({ profiles: { [GENERIC]: {} } });
  const all = name === GENERIC ? { ...settings, profiles: { ...profiles, ...settings.profiles } } : settings;
  return replayWith(define(name, all).cli, files, file);
}
