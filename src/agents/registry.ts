import { DroverError } from '../base/errors';
import { settingsSchema, type Profile, type Settings } from '../core/settings';
import type { Agents } from '../engine/ports/agents';
import type { Files } from '../engine/ports/executor';
import { createAcpAgent, type AcpDefinition } from './acp/agent';
import { copilot } from './acp/copilot';
import { opencode } from './acp/opencode';
import { profileRules, withPatterns, type AcpRules } from './acp/rules';
import { claude } from './claude';
import type { AgentServices, Cli, Definition } from './cli';
import { codex } from './codex';
import { gemini } from './gemini';
import { genericCli } from './generic';
import { onAnotherMachine } from './remote';
import { createAgent } from './terminal/agent';
import { replayWith, type ReplayLine } from './terminal/replay';

const GENERIC = 'generic';

/** Adding an agent CLI takes a folder beside this file, and its name here. */
export const builtIn: Readonly<Record<string, Cli>> = { claude, codex, gemini };
/** One that speaks ACP takes a file in `acp`. */
const builtInAcp: Readonly<Record<string, AcpRules>> = { opencode, copilot };
const builtInNames = [...Object.keys(builtIn), ...Object.keys(builtInAcp)];

const names = ({ profiles }: Settings): string[] => [...new Set([...builtInNames, ...Object.keys(profiles)])];

const own = <Value>(record: Readonly<Record<string, Value>>, key: string): Value | undefined =>
  Object.hasOwn(record, key) ? record[key] : undefined;

/** A profile may have driven `opencode` or `copilot` in a terminal before they were built in, and goes on doing so. */
const isForTerminal = ({ protocol, extends: base, args, patterns }: Profile): boolean =>
  protocol ? protocol === 'terminal' : base === undefined && (args.length > 0 || patterns.ready !== undefined);

function defineAcp(name: string, settings: Settings): AcpDefinition | undefined {
  const profile = own(settings.profiles, name);
  const base = profile?.extends ?? name;
  const known = own(builtInAcp, base);
  if (profile && isForTerminal(profile)) return undefined;
  const cli = known ?? (profile?.protocol === 'acp' ? profileRules(name, profile) : undefined);
  if (!cli) return undefined;
  if (!known && profile?.extends !== undefined) {
    const message = `The profile "${name}" has "protocol": "acp", so it can extend only ${Object.keys(builtInAcp).join(' or ')}. Give its command and args instead.`;
    throw new DroverError('agent_unknown', message);
  }
  const command =
    own(settings.agentPaths, name) || (profile?.command ?? (own(settings.agentPaths, base) || cli.program));
  return { args: [], env: {}, ...profile, name, command, cli: profile ? withPatterns(cli, profile.patterns) : cli };
}

function define(name: string, settings: Settings): Definition<Cli> {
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
    const message = own(builtInAcp, base)
      ? `The profile "${name}" extends "${base}", which Drover drives through ACP. Leave out "protocol" or "extends".`
      : `The profile "${name}" extends "${base}", which is not built in. Use one of ${builtInNames.join(', ')}.`;
    throw new DroverError('agent_unknown', message);
  }
  const { env, model } = profile;
  return { name, cli: genericCli(name, profile), command: path ?? name, args: [], env, model };
}

export const createAgents = (services: AgentServices): Agents => ({
  names,
  get(name, given, place = services.place) {
    const { remote } = place;
    // Those paths are this machine's.
    const settings = remote ? { ...given, agentPaths: {} } : given;
    const acp = defineAcp(name, settings);
    const agent = acp
      ? createAcpAgent(acp, { ...services, place })
      : createAgent(define(name, settings), { ...services, place });
    return remote ? onAnotherMachine(agent, place, remote) : agent;
  },
});

/** Replays a log for the agent of this name. `generic` stands for a CLI with no rules at all. */
export function replay(name: string, file: string, settings: Settings, files: Files): AsyncIterable<ReplayLine> {
  if (defineAcp(name, settings))
    throw new DroverError(
      'agent_unknown',
      `${name} speaks ACP, so there is no screen to replay. \`drover logs\` prints its log.`,
    );
  const { profiles } = settingsSchema.parse({ profiles: { [GENERIC]: {} } });
  const all = name === GENERIC ? { ...settings, profiles: { ...profiles, ...settings.profiles } } : settings;
  return replayWith(define(name, all).cli, files, file);
}
