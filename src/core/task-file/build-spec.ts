import { oneLine } from '../../base/text';
import { ISSUE_PROMPT, provisionalTitle } from '../forge/issue';
import { DEFAULT_REVIEW_ROUNDS } from '../opinions/reviewer';
import type { RetryPolicy, Schedule, Step, TaskSpec } from '../task/spec';
import type { Defaults, WrittenCommand, WrittenStep, WrittenTask } from './fields';
import { quoted, suggest, type Complain } from './problem';
import { fold, Unreadable } from './quantities';
import { readSchedule, type WrittenSchedule } from './read-schedule';
import type { RepoConfig } from './repo-config';
import { resolveRespawn } from './respawn-field';
import { resolveExecutor } from './executor-field';
import type { Settings } from '../settings';

export interface SpecContext {
  readonly config: RepoConfig;
  readonly defaultAgent: string;
  /** The agents and profiles that there are, so that `Claude` is read as `claude`. */
  readonly agentNames?: readonly string[];
  /** Without them, the names under `executor` are not checked. */
  readonly executors?: Settings['executors'];
  readonly nowMs: number;
  /** The task is a session that the user drives, so it has no steps. */
  readonly interactive?: boolean;
}

export const DEFAULT_REPAIRS = 3;
export const DEFAULT_ROUNDS = 3;
const DEFAULT_RETRY: RetryPolicy = { attempts: 3, delayMs: 30_000, backoff: 'exponential' };
const MAX_TITLE_LENGTH = 200;
const MAX_DEFAULT_TITLE_LENGTH = 72;

const withoutUndefined = <Value extends object>(value: Value): Value =>
  Object.fromEntries(Object.entries(value).filter(([, field]) => field !== undefined)) as Value;

/** Each field of `over` replaces that of `under` whole, but for `env`, which is merged by name. */
export function overlay<Over extends Defaults>(under: Defaults, over: Over): Over {
  // A model's name means nothing to another agent.
  const otherAgent = under.agent && over.agent && fold(under.agent) !== fold(over.agent);
  const env = over.env === null ? null : { ...under.env, ...over.env };
  return { ...under, ...(otherAgent && { model: undefined }), ...withoutUndefined(over), env };
}

/** A task, already laid over its defaults, as a spec. After a complaint the spec is not to be used. */
export function buildSpec(task: WrittenTask, context: SpecContext, complain: Complain): TaskSpec {
  const steps = buildSteps(task, context, complain).map((step) =>
    step.kind === 'prompt' && step.agent ? { ...step, agent: agentNamed(step.agent, context) } : step,
  );
  const prompted = steps.some(({ kind }) => kind === 'prompt');
  // Defaults that keep agents going, or start them later, are not meant for commands alone or for the user's own session.
  const respawn = task.respawn && prompted ? resolveRespawn(task.respawn) : undefined;
  const schedule = task.schedule && !context.interactive ? buildSchedule(task.schedule, context, complain) : undefined;
  const { retry, questions, issue, pr, reviewer } = task;
  const { executor, sandbox, confined } = resolveExecutor(task, context.executors, complain);

  const spec = withoutUndefined<TaskSpec>({
    title: oneLine(task.title ?? '', MAX_TITLE_LENGTH) || (issue ? provisionalTitle(issue) : defaultTitle(steps)),
    steps,
    issue: issue ? { written: issue } : undefined,
    continueOnFailure: task.continueOnFailure ?? true,
    check: task.check ? buildCheck(task.check, context.config, complain) : undefined,
    reviewer: reviewer
      ? withoutUndefined({
          ...reviewer,
          agent: agentNamed(reviewer.agent, context),
          rounds: reviewer.rounds ?? DEFAULT_REVIEW_ROUNDS,
        })
      : undefined,
    agent: agentNamed(task.agent ?? context.defaultAgent, context),
    model: task.model ?? undefined,
    candidates: prompted ? buildCandidates(task, context) : undefined,
    delegate: prompted && task.delegate ? task.delegate : undefined,
    fallback: (task.fallback ?? []).map((name) => agentNamed(name, context)),
    permissions: task.permissions ?? (confined ? 'bypass' : 'edits'),
    sandbox,
    executor,
    plans: task.plans ?? respawn?.plans ?? 'ask',
    context: task.context ?? [],
    instructions: task.instructions ?? undefined,
    allow: task.allow?.length ? task.allow : undefined,
    allowTools: task.allowTools ?? [],
    denyTools: task.denyTools ?? [],
    args: task.args ?? [],
    priority: task.priority ?? 'normal',
    retry: retry
      ? {
          attempts: retry.attempts ?? DEFAULT_RETRY.attempts,
          delayMs: retry.delay ?? DEFAULT_RETRY.delayMs,
          backoff: retry.backoff ?? DEFAULT_RETRY.backoff,
        }
      : undefined,
    timeoutMs: task.timeout ?? undefined,
    budgetUsd: task.budget ?? undefined,
    schedule,
    questions: questions ? { afterMs: questions.after ?? 0, then: questions.then } : respawn?.questions,
    respawn: respawn?.options,
    base: task.base ?? undefined,
    repos: (task.repos ?? []).map(withoutUndefined),
    cwd: task.cwd ?? undefined,
    isolation: task.isolation ?? 'worktree',
    land: { when: 'manual', ...withoutUndefined(task.land ?? {}) },
    pr: pr ? { draft: pr.draft ?? false, rounds: pr.rounds ?? DEFAULT_ROUNDS, merge: pr.merge ?? false } : undefined,
  });

  if (spec.respawn?.until === 'check' && !spec.check)
    complain(['respawn', 'until'], 'There is no check to wait for. Give the task a "check".');
  if (spec.land.when === 'auto' && spec.isolation === 'none')
    complain(['land'], 'With "isolation: none" nothing is committed, so nothing can land. Remove one of the two.');
  if (spec.pr && spec.isolation === 'none')
    complain(['pr'], 'With "isolation: none" nothing is committed, so nothing can be pushed. Add "pr: false".');
  if (spec.pr && spec.land.when === 'auto')
    complain(['pr'], 'A task lands by itself or by a pull request, not both. Add "land: manual" or "pr: false".');
  if (spec.executor && spec.isolation === 'none')
    complain(
      ['isolation'],
      'An executor works on a copy, never in your own folder. Remove this, or add "executor: local".',
    );
  else if (spec.sandbox && spec.isolation === 'none')
    complain(['isolation'], 'A sandbox keeps a task out of your own folder. Remove this, or add "sandbox: false".');
  if (spec.delegate && spec.candidates)
    complain(['delegate'], 'Each candidate would queue tasks of its own. Remove this, or "candidates".');
  if (spec.delegate && spec.isolation === 'none')
    complain(
      ['delegate'],
      'With "isolation: none" nothing is committed for further tasks to start from. Remove one of the two.',
    );
  if (spec.candidates) checkCandidates(spec, (message) => complain(['candidates'], message));
  return spec;
}

function buildCandidates(task: WrittenTask, context: SpecContext): TaskSpec['candidates'] {
  if (!task.candidates || task.candidates.length < 2) return undefined;
  const own = agentNamed(task.agent ?? context.defaultAgent, context);
  return task.candidates.map(({ agent: written = own, model }) => {
    const agent = agentNamed(written, context);
    return withoutUndefined({ agent, model: model ?? (agent === own ? (task.model ?? undefined) : undefined) });
  });
}

function checkCandidates({ isolation, schedule, land, pr, check }: TaskSpec, refuse: (message: string) => void): void {
  if (isolation === 'none') refuse('Each candidate needs a worktree of its own. Remove this, or "isolation: none".');
  if (schedule?.kind === 'cron')
    refuse('A task that recurs cannot have candidates. Remove this, or schedule a single time.');
  if ((land.when === 'auto' || pr) && !check)
    refuse(`"${pr ? 'pr' : 'land: auto'}" picks only a candidate that has passed its check. Give the task a "check".`);
}

function agentNamed(written: string, { agentNames = [] }: SpecContext): string {
  const names = [...agentNames, 'auto'];
  return names.includes(written) ? written : (names.find((name) => fold(name) === fold(written)) ?? written);
}

function buildSteps(task: WrittenTask, { config, interactive }: SpecContext, complain: Complain): Step[] {
  const { prompt, steps, issue } = task;
  if (interactive) {
    const field = (['prompt', 'steps', 'issue'] as const).find((name) => task[name]);
    if (field) complain([field], 'A session starts with no prompt. Queue a task.');
    return [];
  }
  if (prompt && steps) complain(['prompt'], 'A task has "prompt" or "steps", not both. Make the prompt a step.');
  if (prompt) return [{ kind: 'prompt', text: prompt }];
  if (issue && !steps) return [{ kind: 'prompt', text: ISSUE_PROMPT }];
  if (!steps?.length) complain(steps ? ['steps'] : [], 'This task has nothing to do. Give it a "prompt" or "steps".');
  return (steps ?? []).flatMap((step, index) => {
    const built = buildStep(step, config, (path, message) => complain(['steps', index, ...path], message));
    return built ? [withoutUndefined(built)] : [];
  });
}

function buildStep(step: WrittenStep, config: RepoConfig, complain: Complain): Step | undefined {
  const { name, prompt, run, mcp, agent, model } = step;
  const kinds = (['prompt', 'run', 'mcp'] as const).filter((kind) => step[kind] !== undefined);
  if (kinds.length === 0) complain([], 'A step needs one of "prompt", "run" or "mcp".');
  if (kinds.length > 1) complain([], `A step is of one kind. Start a new one, with "-", for "${kinds[1] ?? ''}".`);
  if (prompt !== undefined) return { kind: 'prompt', name, text: prompt, agent, model };
  if (agent ?? model) complain([agent ? 'agent' : 'model'], 'Only a "prompt" step can have this.');
  if (run !== undefined) {
    const command = commandOf(run, config, (message) => complain(['run', 'script'], message));
    return { kind: 'run', name: name ?? (typeof run === 'string' ? undefined : run.script), command };
  }
  if (!mcp) return undefined;
  if (!Object.hasOwn(config.mcpServers, mcp.server))
    complain(['mcp', 'server'], notInConfig('mcpServers', mcp.server, config.mcpServers));
  const args = JSON.parse(JSON.stringify(mcp.args ?? {})) as Record<string, unknown>;
  return { kind: 'mcp', name, server: mcp.server, tool: mcp.tool, args };
}

function buildCheck(check: NonNullable<WrittenTask['check']>, config: RepoConfig, complain: Complain) {
  const { run, script, repairs = DEFAULT_REPAIRS } = check;
  if ((run === undefined) === (script === undefined)) complain(['check'], 'Give either "run" or "script".');
  const written = script === undefined ? (run ?? '') : { script };
  return { command: commandOf(written, config, (message) => complain(['check', 'script'], message)), repairs };
}

function commandOf(written: WrittenCommand, { settings }: RepoConfig, refuse: (message: string) => void): string {
  if (typeof written === 'string') return written;
  const command = Object.hasOwn(settings.scripts, written.script) ? settings.scripts[written.script] : undefined;
  if (command === undefined) refuse(notInConfig('scripts', written.script, settings.scripts));
  return command ?? '';
}

const notInConfig = (section: string, name: string, known: object): string =>
  `${quoted(name)} is not among the "${section}" in .drover/config.yaml. ${suggest(name, Object.keys(known))}`;

function buildSchedule(written: WrittenSchedule, { nowMs }: SpecContext, complain: Complain): Schedule | undefined {
  try {
    return readSchedule(written, nowMs);
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    complain(['schedule'], error.message);
    return undefined;
  }
}

export function defaultTitle(steps: readonly Step[]): string {
  const step = steps.find(({ kind }) => kind === 'prompt') ?? steps[0];
  if (!step) return 'Session';
  const text = step.kind === 'prompt' ? step.text : (step.name ?? (step.kind === 'run' ? step.command : step.tool));
  const [firstLine = ''] = text.trim().split('\n', 1);
  return oneLine(firstLine.replace(/^#+\s/, ''), MAX_DEFAULT_TITLE_LENGTH) || 'Task';
}
