import type { Environment } from '../../base/environment';
import { hasCode, messageOf } from '../../base/errors';
import { reviewerSpec } from '../../core/opinions/reviewer';
import type { Source } from '../../core/task-file/document';
import { placementsOf } from '../../core/task/placement';
import type { TaskSpec } from '../../core/task/spec';
import type { Intake } from '../queue/intake';
import type { State } from '../state/state';
import { SCRATCH_BATCH } from '../state/tasks';
import type { Repositories } from '../workspace/repositories';
import type { ScratchModel } from '../workspace/scratch';

/** Tasks that would get the same workspace, with all that any of them runs there. */
export interface TaskGroup extends ScratchModel {
  readonly checks: Set<string>;
  /** By a key that is the same for those that start alike. */
  readonly agents: Map<string, AgentToTry>;
}

export interface AgentToTry {
  readonly name: string;
  readonly model?: string;
  readonly spec: TaskSpec;
}

interface Plan {
  readonly groups: readonly TaskGroup[];
  readonly specs: readonly TaskSpec[];
  /** There is no task yet, so `specs` has one that stands for any. */
  readonly onlyDefaults: boolean;
  /** Why some task could not even be queued. */
  readonly refusals: readonly string[];
}

export interface PreflightRequest {
  readonly folder: string;
  readonly source?: Source;
  readonly environment: Environment;
}

export interface PlanParts extends Pick<State, 'tasks' | 'environments' | 'settings'> {
  readonly repositories: Repositories;
  readonly intake: Intake;
}

/** A task with nothing of its own, which so has the repository's defaults. */
const PLAIN_TASK = { value: { prompt: 'A task with the defaults' } };

/** Works out what to try. A fault in the file, or a folder that is no repository, rejects as it would when queueing. */
export async function planOf(parts: PlanParts, { folder, source, environment }: PreflightRequest): Promise<Plan> {
  const { tasks, environments, settings, repositories, intake } = parts;
  const refusals: string[] = [];
  const admitted = await intake
    .admit({ folder, source: source ?? PLAIN_TASK, environment, batch: { key: SCRATCH_BATCH } })
    .catch((error: unknown) => {
      const lacksTool = hasCode(error, 'agent_missing', 'sandbox_unavailable', 'gh_missing', 'gh_failed');
      if (!lacksTool && !hasCode(error, 'base_unknown', 'base_not_checked_out')) throw error;
      refusals.push(messageOf(error));
      return [];
    });
  const queued = source ? [] : tasks.query({ states: ['queued'], repos: await repositories.rootsOf([folder]) });
  const waiting = await Promise.all(queued.map(async (seed) => ({ seed, secrets: await environments.read(seed.id) })));

  const groups = new Map<string, TaskGroup>();
  const onEach = [...waiting, ...admitted].flatMap(({ seed, secrets }) => {
    const placements = seed.spec.executor ? placementsOf(seed.spec, settings().executors) : [undefined];
    return placements.map((placement) => ({ seed: { ...seed, placement }, secrets }));
  });
  for (const { seed, secrets } of onEach) {
    const { spec, workspace, placement } = seed;
    const { repos } = workspace;
    const alike = repos.map(({ path, baseBranch, baseCommit, settings }) => [path, baseBranch ?? baseCommit, settings]);
    const key = JSON.stringify([alike, spec.cwd, spec.sandbox, placement, secrets.env, secrets.environment?.PATH]);
    const group = groups.get(key) ?? { seed, repos, secrets, checks: new Set(), agents: new Map() };
    groups.set(key, group);
    if (spec.check) group.checks.add(spec.check.command);
    for (const agent of agentsOf(spec, settings().defaultAgent))
      group.agents.set(JSON.stringify([agent.name, agent.model, agent.spec.permissions, agent.spec.args]), agent);
  }
  const real = waiting.length > 0 ? waiting : admitted;
  const onlyDefaults = !source && waiting.length === 0;
  return { groups: [...groups.values()], onlyDefaults, specs: real.map(({ seed }) => seed.spec), refusals };
}

/** With `auto`, the choice is not known until the task starts, so the default agent stands for it. */
function agentsOf(spec: TaskSpec, defaultAgent: string): AgentToTry[] {
  const prompts = spec.steps.filter((step) => step.kind === 'prompt');
  const named = prompts.map(({ agent = spec.agent, model }) => ({
    name: agent === 'auto' ? defaultAgent : agent,
    model: model ?? (agent === spec.agent ? spec.model : undefined),
  }));
  const fallbacks = prompts.length > 0 ? spec.fallback.map((name) => ({ name })) : [];
  const candidates = spec.candidates?.map(({ agent, model }) => ({ name: agent, model }));
  const authors = [...(candidates ?? named), ...fallbacks]
    .filter(({ name }) => name !== 'auto')
    .map((agent) => ({ ...agent, spec }));
  const { reviewer } = spec;
  if (!reviewer) return authors;
  return [...authors, { name: reviewer.agent, model: reviewer.model, spec: reviewerSpec(spec, reviewer) }];
}
