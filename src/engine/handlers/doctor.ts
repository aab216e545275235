import type { SomeHandlers } from '../../api/api';
import type { Environment } from '../../base/environment';
import { messageOf } from '../../base/errors';
import { oneLine } from '../../base/text';
import type { AgentDiagnosis } from '../../core/report/diagnosis';
import type { Settings } from '../../core/settings';
import { phoneProblems } from '../alerts/access';
import type { Agent } from '../ports/agents';
import type { Sandboxes } from '../ports/executor';
import type { Git } from '../ports/git';
import type { SetupCache } from '../ports/setup-cache';
import type { System } from '../ports/system';
import { tryExecutor, type ExecutorTrialParts } from '../preflight/try-executor';

interface Parts extends ExecutorTrialParts {
  readonly home: string;
  readonly git: Git;
  readonly sandboxes: Sandboxes;
  readonly setupCache: SetupCache;
  readonly system: System;
}

/** The calls that look at what is installed. */
export function doctorHandlers(parts: Parts) {
  return {
    async agents({ environment }) {
      const found = await examineAgents(parts, environment, () => Promise.resolve({}));
      return found.map(({ name, title, path }) => ({ name, title, path }));
    },

    async doctor({ environment }, signal) {
      const [agents, git, sandbox, setupCache, phone, ...executors] = await Promise.all([
        examineAgents(parts, environment, async (agent) => {
          const hindrances = await agent.hindrances(environment);
          return { version: oneLine(await agent.version(environment)), ...(hindrances.length > 0 && { hindrances }) };
        }),
        parts.git.version(environment).then(
          (version) => ({ version }),
          (error: unknown) => ({ problem: messageOf(error) }),
        ),
        parts.sandboxes.prove(environment, { again: true }).then(
          () => ({}),
          (error: unknown) => ({ problem: messageOf(error) }),
        ),
        parts.setupCache.use().catch(() => undefined),
        phoneProblems(parts, signal),
        ...Object.entries(parts.settings().executors).map(([executor, settings]) =>
          tryExecutor(parts, { executor, settings }, environment, signal),
        ),
      ]);
      return { agents, git, sandbox, executors, setupCache, phone, home: parts.home };
    },
  } satisfies SomeHandlers;
}

/** One agent that is broken, or a profile that is wrong, is a finding and hides none of the others. */
function examineAgents(
  { agents, settings: current }: Parts,
  environment: Environment,
  lookCloser: (agent: Agent) => Promise<Partial<AgentDiagnosis>>,
): Promise<AgentDiagnosis[]> {
  const settings = current();
  const names = new Set([...agents.names(settings), settings.defaultAgent].filter((name) => name !== 'auto'));

  async function examine(name: string): Promise<AgentDiagnosis> {
    let known: AgentDiagnosis = { name, title: name, isDefault: name === settings.defaultAgent, keyVariables: [] };
    try {
      const agent = agents.get(name, settings);
      const { title, testedVersion } = agent;
      known = { ...known, title, testedVersion, keyVariables: inheritedKeys(agent, environment, settings) };
      known = { ...known, path: await agent.locate(environment) };
      return { ...known, ...(await lookCloser(agent)) };
    } catch (error) {
      return { ...known, problem: messageOf(error) };
    }
  }

  return Promise.all([...names].map(examine));
}

/** A key that a profile sets was chosen on purpose. One that is only in the environment may be a surprise. */
const inheritedKeys = (agent: Agent, environment: Environment, { profiles }: Settings): string[] =>
  agent.keyVariables.filter((name) => environment[name] && profiles[agent.name]?.env[name] === undefined);
