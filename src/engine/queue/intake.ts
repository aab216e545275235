import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import { Lanes, shared } from '../../base/lanes';
import { pickedAmong } from '../../core/opinions/family';
import { reviewerSpec } from '../../core/opinions/reviewer';
import { queuedStatus } from '../../core/scheduling/timing';
import type { Assignment } from '../../core/task/progress';
import type { Private } from '../../core/task/spec';
import type { Status, Task, TaskSeed } from '../../core/task/task';
import { priceOf } from '../../core/task/usage';
import type { Source } from '../../core/task-file/document';
import type { Defaults } from '../../core/task-file/fields';
import { invalidTask } from '../../core/task-file/problem';
import { readTasks, type TaskEntry } from '../../core/task-file/read-tasks';
import type { Workspace } from '../../core/workspace/workspace';
import type { Agents } from '../ports/agents';
import type { Files, Sandboxes } from '../ports/executor';
import type { Forge } from '../ports/forge';
import type { Git } from '../ports/git';
import { accountOf } from '../state/environments';
import { placementsOf } from '../../core/task/placement';
import { randomId, TASK_ID_LENGTH } from '../state/ids';
import type { State } from '../state/state';
import type { Repositories } from '../workspace/repositories';
import type { Dispatcher } from './dispatcher';
import type { Issues } from './issues';
import { withCheckedCwd, withQueuedFolder } from './working-folder';

/** Enough to keep a disk busy, and far below any limit on open files. */
const FILES_AT_ONCE = 32;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'ledger' | 'taskFiles' | 'settings'> {
  readonly agents: Agents;
  readonly git: Git;
  readonly platform: NodeJS.Platform;
  readonly localFiles: Files;
  readonly sandboxes: Sandboxes;
  readonly repositories: Repositories;
  readonly dispatcher: Dispatcher;
  readonly forge: Pick<Forge, 'tokenVariables'>;
  readonly issues: Issues;
}

interface Submission {
  readonly folder: string;
  readonly source: Source;
  readonly environment: Environment;
  readonly batch: Task['batch'];
  readonly draft?: boolean;
  readonly interactive?: boolean;
  readonly adopt?: string;
  /** Throws if a task, as it would be stored, is not for this submitter to queue. */
  readonly vet?: (seed: TaskSeed, defaults: Defaults) => void;
}

interface Admitted {
  readonly seed: TaskSeed;
  readonly secrets: Private;
  readonly entry: TaskEntry;
  /** Who works on each of its candidates, if it has any. */
  readonly candidates?: readonly Pick<TaskSeed, 'agent' | 'fallbacks' | 'warning'>[];
}

/** Turns submissions into tasks. All that will govern a task is decided now, when someone is there to hear a refusal. */
export class Intake {
  readonly #underWay = new Map<string, Promise<string[]>>();
  readonly #lanes = new Lanes();

  constructor(private readonly parts: Parts) {}

  /** Stores every task or none, and returns their ids, as it does for the same batch again. A live issue keeps its task. */
  submit(submission: Submission): Promise<string[]> {
    return shared(this.#underWay, submission.batch.key, async () => {
      const { tasks, ledger, dispatcher } = this.parts;
      const before = tasks.query({ batch: submission.batch.key }).filter(({ series, parent }) => !series && !parent);
      if (before.length > 0) {
        await ledger.save();
        return before.sort((one, other) => one.createdAtMs - other.createdAtMs).map(({ id }) => id);
      }
      const admitted = await this.admit(submission);
      const ids = admitted.some(({ seed }) => seed.spec.issue)
        ? await this.#lanes.run('issues', () => this.#storeNewIssues(admitted))
        : await this.#store(admitted);
      dispatcher.dispatch();
      return ids;
    });
  }

  /** Reads and checks a submission, or refuses it whole. It stores nothing. */
  async admit(submission: Submission): Promise<Admitted[]> {
    const { clock, tasks, agents, repositories, settings, localFiles, forge, issues } = this.parts;
    const { folder, source, environment, batch, interactive, adopt } = submission;
    const here = await repositories.locate(folder, environment);
    const config = await repositories.configOf(here.root);
    const entries = readTasks(source, {
      config,
      interactive,
      defaultAgent: settings().defaultAgent,
      nowMs: clock.now(),
      agentNames: agents.names(settings()),
      knownTask: (name) => !!tasks.find(name),
      executors: settings().executors,
      specOf: (name) => tasks.find(name)?.spec,
    });

    const ids = new Set<string>();
    for (let id; ids.size < entries.length;) if (!tasks.find((id = randomId(TASK_ID_LENGTH)))) ids.add(id);
    const named = [...ids].map((id, index) => ({ id, entry: entries[index] as TaskEntry }));
    const idsByName = new Map(named.map(({ id, entry }) => [entry.name, id]));
    const cached = lookUpCache();

    const admitted: Admitted[] = [];
    for (const { id, entry } of named) {
      const { env } = entry;
      const assign = (field: string, own = {}) =>
        this.#assignAgents({ ...entry, spec: { ...entry.spec, ...own } }, field, { ...environment, ...env }, cached);
      const each = entry.spec.candidates?.map(({ agent, model }) => assign('candidates', { agent, model }));
      const candidates = each && (await Promise.all(each));
      const assigned = candidates?.[0] ?? (await assign('agent'));
      const workspace = await cached(
        ['workspace', entry.spec.base, entry.spec.repos, entry.spec.isolation],
        async () => {
          const found = await repositories.resolve({ here, config, spec: entry.spec, environment, adopt });
          return withQueuedFolder(localFiles, found, folder);
        },
      );
      const written = await withCheckedCwd(localFiles, entry, workspace);
      const spec = await issues.quote(entry, written, workspace, { root: here.root, environment });
      if (spec.executor) await this.#checkExecutor(entry, workspace, submission, cached);
      else await this.#checkSandbox(entry, workspace, submission);
      const after = entry.after.map((name) => idsByName.get(name) ?? this.#standIn(name));
      const status: Status = submission.draft || entry.draft ? { state: 'draft' } : queuedStatus(spec, clock.now());
      const servers = spec.steps.flatMap((step) => (step.kind === 'mcp' ? step.server : []));
      const mcpServers = Object.fromEntries(
        Object.entries(config.mcpServers).filter(([name]) => servers.includes(name)),
      );
      const seed = { id, spec, status, batch, after, workspace, runNow: interactive, ...assigned };
      submission.vet?.(seed, config.defaults);
      if (spec.delegate) await this.#checkToolFiles(entry, workspace, environment);
      // A token is kept from such a task unless it is named, even with no value.
      const tokens = Object.entries((spec.issue ?? spec.pr) ? environment : {}).filter(
        ([name]) => forge.tokenVariables.includes(name) && entry.envNames.includes(name),
      );
      admitted.push({
        seed,
        entry,
        candidates,
        secrets: { environment, env: { ...Object.fromEntries(tokens), ...env }, mcpServers },
      });
    }
    return admitted;
  }

  /** A task that follows one that is left out follows the live task instead. */
  async #storeNewIssues(admitted: readonly Admitted[]): Promise<string[]> {
    const live = this.parts.issues.liveTasks();
    const standIns = new Map<string, string>();
    for (const { seed } of admitted) {
      const { url } = seed.spec.issue ?? {};
      const earlier = url && live.get(url);
      if (earlier) standIns.set(seed.id, earlier);
      else if (url) live.set(url, seed.id);
    }
    const idOf = (id: string) => standIns.get(id) ?? id;
    const fresh = admitted.filter(({ seed }) => !standIns.has(seed.id));
    const afterOf = ({ id, after }: TaskSeed) => [...new Set(after.map(idOf))].filter((each) => each !== id);
    await this.#store(fresh.map((each) => ({ ...each, seed: { ...each.seed, after: afterOf(each.seed) } })));
    const ids = admitted.map(({ seed }) => idOf(seed.id));
    return [...new Set(ids.flatMap((id) => this.parts.tasks.find(id)?.candidate?.of ?? id))];
  }

  /** Following a candidate that was discarded means following the one that was picked. */
  #standIn(id: string): string {
    const { tasks } = this.parts;
    const task = tasks.find(id);
    return (task?.shelf === 'removed' ? pickedAmong(task, tasks.find)?.id : undefined) ?? id;
  }

  /** The first candidate keeps the id that followers were given. */
  #withCandidates({ candidates, ...admitted }: Admitted): Admitted[] {
    if (!candidates) return [admitted];
    const ids = new Set([admitted.seed.id]);
    for (let id; ids.size < candidates.length;)
      if (!this.parts.tasks.find((id = randomId(TASK_ID_LENGTH)))) ids.add(id);
    const candidate = { of: [...ids] };
    return candidates.map((assigned, index) => {
      const spec = { ...admitted.seed.spec, agent: assigned.agent.name, model: assigned.agent.model };
      return { ...admitted, seed: { ...admitted.seed, ...assigned, id: candidate.of[index] ?? '', spec, candidate } };
    });
  }

  async #store(written: readonly Admitted[]): Promise<string[]> {
    const { ledger, taskFiles } = this.parts;
    const admitted = written.flatMap((each) => this.#withCandidates(each));
    try {
      for (let from = 0; from < admitted.length; from += FILES_AT_ONCE) {
        const some = admitted.slice(from, from + FILES_AT_ONCE);
        await Promise.all(some.map(({ seed, secrets }) => taskFiles.writePrivate(seed.id, secrets)));
      }
      await ledger.add(admitted.map(({ seed }) => seed));
      return admitted.map(({ seed }) => seed.id);
    } catch (error) {
      await Promise.allSettled(admitted.map(({ seed }) => taskFiles.forget(seed.id)));
      throw error;
    }
  }

  /** Some CLIs take an MCP server only from a file in the worktree, and the repository's own must stay as it is. */
  async #checkToolFiles({ spec, problem }: TaskEntry, { repos: [repo] }: Workspace, environment: Environment) {
    const { agents, git, settings } = this.parts;
    const names = [
      spec.agent,
      ...spec.fallback,
      ...spec.steps.flatMap((step) => (step.kind === 'prompt' && step.agent) || []),
    ];
    for (const agent of names.filter((name) => name !== 'auto').map((name) => agents.get(name, settings())))
      for (const file of agent.toolFiles ?? []) {
        const path = spec.cwd ? `${spec.cwd}/${file}` : file;
        if (!repo || !(await git.at(repo.path, environment).holds(repo.baseCommit, path))) continue;
        const why = `${agent.title} would get its tool through ${path}, and the repository has its own. Name another agent.`;
        throw invalidTask([problem('delegate', why)]);
      }
  }

  async #checkSandbox(entry: TaskEntry, workspace: Workspace, { environment, adopt }: Submission): Promise<void> {
    const { sandboxes } = this.parts;
    const { sandbox } = entry.spec;
    if (!sandbox) return;
    await sandboxes.prove(environment);
    const refusals = [
      ...sandboxes.refusals(sandbox, workspace, environment),
      ...(adopt === undefined ? [] : ['A sandbox keeps a task out of your own worktrees. Set "sandbox: false".']),
    ];
    if (refusals.length > 0) throw invalidTask(refusals.map((text) => entry.problem('sandbox', text)));
  }

  async #checkExecutor(entry: TaskEntry, { repos }: Workspace, { environment, adopt }: Submission, cached: Cached) {
    const { git, platform } = this.parts;
    const refusals = [
      ...(platform === 'win32' ? ['Executors cannot be used from Windows itself. Run Drover in WSL.'] : []),
      ...(adopt === undefined
        ? []
        : ['An executor works on a copy, never in a worktree of yours. Set "executor: local".']),
    ];
    for (const { path, baseCommit } of repos) {
      const why = await cached(['mirror', path, baseCommit], () =>
        git.at(path, environment).whyNotMirrored(baseCommit),
      );
      if (why) refusals.push(`${path} cannot be worked on elsewhere, since ${why}. Set "executor: local".`);
    }
    if (refusals.length > 0) throw invalidTask(refusals.map((text) => entry.problem('executor', text)));
  }

  /** Checks that every agent that the task names exists, is installed, and can do what the task asks. */
  async #assignAgents(entry: TaskEntry, ownField: string, env: Environment, cached: Cached) {
    const { agents, settings } = this.parts;
    const { spec } = entry;
    const prompts = spec.steps.filter((step) => step.kind === 'prompt');
    const ownIsNeeded = spec.steps.length === 0 || prompts.some((step) => step.agent === undefined);
    const unpriced: string[] = [];
    const [placement] = placementsOf(spec, settings().executors);

    const check = async (
      field: string,
      name: string,
      model?: string,
      needed = true,
      options = spec,
    ): Promise<Assignment> => {
      if (name === 'auto' && field === ownField) return { name, model, account: name };
      const agent = blamingField(entry, field, () => agents.get(name, settings()));
      if (needed) {
        const refusals = agent.refusals({ ...options, model }, env);
        if (refusals.length > 0) throw invalidTask(refusals.map((text) => entry.problem(field, text)));
        if (!placement) await cached(['agent', name, env.PATH], () => agent.locate(env));
        const hasPrice = agent.can.countTokens && priceOf(settings().prices, model, name);
        if (!agent.can.reportCost && !hasPrice) unpriced.push(name);
      }
      // A task of commands alone uses no account, so no limit holds it.
      return { name, model, account: needed || prompts.length > 0 ? accountOf(agent, env, entry.env, placement) : '' };
    };

    const agent = await check(ownField, spec.agent, spec.model, ownIsNeeded);
    const fallbacks = await Promise.all(spec.fallback.map((name) => check('fallback', name)));
    for (const step of prompts) if (step.agent !== undefined) await check('steps', step.agent, step.model);
    const { reviewer } = spec;
    if (reviewer) await check('reviewer', reviewer.agent, reviewer.model, true, reviewerSpec(spec, reviewer));
    const budgeted = spec.budgetUsd !== undefined || settings().dailyBudget > 0;
    const names = [...new Set(unpriced)].join(' and ');
    const warning =
      budgeted && names
        ? `The budget cannot be enforced: ${names} gives no cost, and drover.prices has no price to use.`
        : undefined;
    return { agent, fallbacks, warning };
  }
}

type Cached = <Value>(key: unknown, work: () => Promise<Value>) => Promise<Value>;

/** The tasks of one file mostly share a base and an agent, which need looking up only once. */
function lookUpCache(): Cached {
  const known = new Map<string, Promise<unknown>>();
  return <Value>(key: unknown, work: () => Promise<Value>) => {
    const name = JSON.stringify(key);
    if (!known.has(name)) known.set(name, work());
    return known.get(name) as Promise<Value>;
  };
}

function blamingField<Value>(entry: TaskEntry, field: string, find: () => Value): Value {
  try {
    return find();
  } catch (error) {
    throw error instanceof DroverError ? invalidTask([entry.problem(field, error.message)]) : error;
  }
}
