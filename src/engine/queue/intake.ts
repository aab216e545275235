import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import { nextFiring } from '../../core/scheduling/timing';
import type { Settings } from '../../core/settings';
import type { Assignment } from '../../core/task/progress';
import type { TaskSpec } from '../../core/task/spec';
import type { Status, Task } from '../../core/task/task';
import { priceOf } from '../../core/task/usage';
import type { Source } from '../../core/task-file/document';
import { invalidTask } from '../../core/task-file/problem';
import { readTasks, type TaskEntry } from '../../core/task-file/read-tasks';
import { CONFIG_FILE, loadRepoConfig, type RepoConfig } from '../../core/task-file/repo-config';
import type { Agents } from '../ports/agents';
import type { Private } from '../ports/store';
import { randomId } from '../state/ids';
import type { Ledger } from '../state/ledger';
import { newTask, TASK_ID_LENGTH } from '../state/new-task';
import type { Workspaces } from '../workspace/contract';

interface Parts {
  readonly ledger: Ledger;
  readonly workspaces: Workspaces;
  readonly agents: Agents;
  readonly settings: () => Settings;
}

export interface Submission {
  readonly folder: string;
  readonly source: Source;
  readonly environment: Environment;
  readonly batch: Task['batch'];
  readonly draft?: boolean;
  readonly interactive?: boolean;
  readonly adopt?: string;
}

export interface Admitted {
  readonly task: Task;
  readonly secrets: Private;
  readonly entry: TaskEntry;
}

/** Reads `.drover/config.yaml` from the user's checkout. A worktree's copy, which an agent can edit, is never read. */
export const configOf = (root: string): Promise<RepoConfig> => loadRepoConfig(join(root, CONFIG_FILE), readFile);

/** The status of a task that joins the queue. */
export function queuedStatus({ schedule }: TaskSpec): Status {
  const atMs = schedule?.kind === 'cron' ? nextFiring(schedule, Date.now()) : schedule?.atMs;
  return { state: 'queued', notBefore: atMs === undefined ? undefined : { atMs, reason: 'time' } };
}

/** Turns a submission into tasks, with all that will govern them fixed now, or refuses it whole. It stores nothing. */
export async function admit(parts: Parts, submission: Submission): Promise<Admitted[]> {
  const { ledger, workspaces, settings } = parts;
  const { folder, source, environment, batch, interactive, adopt } = submission;
  const here = await workspaces.locate(folder, environment);
  const config = await configOf(here.root);
  const entries = readTasks(source, {
    ...{ config, interactive, defaultAgent: settings().defaultAgent, nowMs: Date.now() },
    agentNames: parts.agents.names(settings()),
    knownTask: (name) => !!ledger.lookUp(name),
  });

  const ids = new Set<string>();
  for (let id; ids.size < entries.length;) if (!ledger.lookUp((id = randomId(TASK_ID_LENGTH)))) ids.add(id);
  const named = [...ids].map((id, index) => ({ id, entry: entries[index] as TaskEntry }));
  const idsByName = new Map(named.map(({ id, entry }) => [entry.name, id]));
  const once = remembering();
  const settingsOf = async (repo: string) => (repo === here.root ? config : await configOf(repo)).settings;

  const admitted: Admitted[] = [];
  for (const { id, entry } of named) {
    const { spec, env } = entry;
    const agents = await assign(parts, entry, { ...environment, ...env }, once);
    const place = ['workspace', spec.base, spec.repos, spec.isolation];
    const workspace = await once(place, () => workspaces.resolve({ here, spec, environment, settingsOf, adopt }));
    const after = entry.after.map((name) => idsByName.get(name) ?? name);
    const status: Status = submission.draft || entry.draft ? { state: 'draft' } : queuedStatus(spec);
    const servers = spec.steps.flatMap((step) => (step.kind === 'mcp' ? step.server : []));
    const mcpServers = Object.fromEntries(Object.entries(config.mcpServers).filter(([name]) => servers.includes(name)));
    const task = newTask({ id, spec, batch, after, workspace, ...agents }, status);
    admitted.push({ task, entry, secrets: { environment, env, mcpServers } });
  }
  return admitted;
}

type Once = <Value>(key: unknown, work: () => Promise<Value>) => Promise<Value>;

/** The tasks of one file mostly share a base and an agent, which need looking up only once. */
function remembering(): Once {
  const known = new Map<string, Promise<unknown>>();
  return <Value>(key: unknown, work: () => Promise<Value>) => {
    const name = JSON.stringify(key);
    if (!known.has(name)) known.set(name, work());
    return known.get(name) as Promise<Value>;
  };
}

/** Checks that every agent that the task names exists, is installed, and can do what the task asks. */
async function assign({ agents, settings }: Parts, entry: TaskEntry, env: Environment, once: Once) {
  const { spec } = entry;
  const prompts = spec.steps.filter((step) => step.kind === 'prompt');
  const ownIsNeeded = spec.steps.length === 0 || prompts.some((step) => step.agent === undefined);
  const unpriced: string[] = [];

  const check = async (field: string, name: string, model: string | undefined, needed = true): Promise<Assignment> => {
    if (name === 'auto' && field === 'agent') return { name, model, account: name };
    const agent = known(() => agents.get(name, settings()), entry, field);
    if (needed) {
      const refusals = agent.refusals({ ...spec, model }, env);
      if (refusals.length > 0) throw invalidTask(refusals.map((refusal) => entry.problem(field, refusal)));
      await once(['agent', name, env.PATH], () => agent.locate(env));
      const priced = agent.can.countTokens && priceOf(settings().prices, model, name);
      if (!agent.can.reportCost && !priced) unpriced.push(name);
    }
    // A task of commands alone uses no account, so no limit holds it.
    return { name, model, account: needed || prompts.length > 0 ? agent.account(env) : '' };
  };

  const agent = await check('agent', spec.agent, spec.model, ownIsNeeded);
  const fallbacks = await Promise.all(spec.fallback.map((name) => check('fallback', name, undefined)));
  for (const step of prompts) if (step.agent !== undefined) await check('steps', step.agent, step.model);
  const budgeted = spec.budgetUsd !== undefined || settings().dailyBudget > 0;
  const names = [...new Set(unpriced)].join(' and ');
  const warning =
    budgeted && names
      ? `The budget cannot be enforced: ${names} gives no cost, and drover.prices has no price to use.`
      : undefined;
  return { agent, fallbacks, warning };
}

function known<Value>(find: () => Value, entry: TaskEntry, field: string): Value {
  try {
    return find();
  } catch (error) {
    throw error instanceof DroverError ? invalidTask([entry.problem(field, error.message)]) : error;
  }
}
