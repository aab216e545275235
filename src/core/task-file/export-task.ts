import { Document, visit } from 'yaml';
import { ISSUE_PROMPT, withoutQuotation } from '../forge/issue';
import { DEFAULT_REVIEW_ROUNDS } from '../opinions/reviewer';
import { presetNames, presets, type RespawnOptions } from '../respawn/options';
import type { Schedule, Step, TaskSpec } from '../task/spec';
import { DEFAULT_REPAIRS, DEFAULT_ROUNDS } from './build-spec';
import { writeDuration } from './quantities';
import { noRepoConfig, type RepoConfig } from './repo-config';
import { writeSandbox } from './sandbox-field';

/** What a field is when it is left out. */
const BUILT_IN: Readonly<Record<string, unknown>> = {
  continueOnFailure: true,
  priority: 'normal',
  plans: 'ask',
  isolation: 'worktree',
  land: 'manual',
};

/** Text that a block would not give back exactly: it starts with white space, has an odd kind, or a blank-looking line. */
const NEEDS_QUOTES = /^\s|[^\S \t\n]|\n[ \t]+(\n|$)/;

/**
 * A task file that reads back to the same spec in a repository with this config. It names the variables under `env`
 * and leaves their values out.
 */
export function exportTask(
  spec: TaskSpec,
  envNames: readonly string[],
  afterIds: readonly string[],
  config: RepoConfig = noRepoConfig,
): string {
  const defaults: Readonly<Record<string, unknown>> = config.defaults;
  const respawn = spec.respawn && writeRespawn(spec.respawn, spec);
  const overnight = respawn === 'overnight';
  // An executor's default depends on the settings of whoever reads the file.
  const permissions = spec.executor ? undefined : spec.sandbox ? 'bypass' : 'edits';
  const builtIn: typeof BUILT_IN = { ...BUILT_IN, permissions };
  const fields = Object.entries({ ...writeFields(spec), respawn, after: afterIds }).flatMap<[string, unknown]>(
    ([field, value]) => {
      const absent = value === undefined || (Array.isArray(value) && value.length === 0);
      const overrides = Boolean(defaults[field]) || defaults[field] === false || (overnight && field === 'plans');
      if (absent) return overrides ? [[field, null]] : [];
      return overrides || value !== builtIn[field] ? [[field, value]] : [];
    },
  );
  const env = envNames.length > 0 ? Object.fromEntries(envNames.map((name) => [name, null])) : undefined;
  const document = new Document({ ...Object.fromEntries(fields), env }, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, scalar) {
      if (typeof scalar.value === 'string' && NEEDS_QUOTES.test(scalar.value)) scalar.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true, blockQuote: 'literal' });
}

function writeFields(spec: TaskSpec): Record<string, unknown> {
  const { issue, check, retry, timeoutMs, questions, schedule, land, pr, reviewer } = spec;
  const steps = withoutQuotation(spec);
  const [first] = steps;
  const plain = steps.length === 1 && first?.kind === 'prompt' && !(first.name ?? first.agent ?? first.model);
  return {
    title: spec.title,
    issue: issue?.url ?? issue?.written,
    ...(plain
      ? { prompt: issue && first.text === ISSUE_PROMPT ? undefined : first.text }
      : { steps: steps.map(writeStep) }),
    agent: spec.agent,
    model: spec.model,
    candidates: spec.candidates,
    delegate: spec.delegate,
    fallback: spec.fallback,
    permissions: spec.permissions,
    sandbox: spec.sandbox && writeSandbox(spec.sandbox),
    executor: spec.executor?.length === 1 ? spec.executor[0] : spec.executor,
    plans: spec.plans,
    check:
      check && (check.repairs === DEFAULT_REPAIRS ? check.command : { run: check.command, repairs: check.repairs }),
    reviewer:
      reviewer?.rounds === DEFAULT_REVIEW_ROUNDS && !(reviewer.model ?? reviewer.instructions)
        ? reviewer.agent
        : reviewer,
    continueOnFailure: spec.continueOnFailure,
    context: spec.context,
    instructions: spec.instructions,
    allow: spec.allow,
    allowTools: spec.allowTools,
    denyTools: spec.denyTools,
    args: spec.args,
    priority: spec.priority,
    retry: retry && { attempts: retry.attempts, delay: writeDuration(retry.delayMs), backoff: retry.backoff },
    timeout: timeoutMs && writeDuration(timeoutMs),
    budget: spec.budgetUsd,
    schedule: schedule && writeSchedule(schedule),
    questions: questions && { after: writeDuration(questions.afterMs), then: questions.then },
    base: spec.base,
    repos: spec.repos.map((repo) => (repo.base === undefined ? repo.path : repo)),
    cwd: spec.cwd,
    isolation: spec.isolation,
    land: land.strategy === undefined && land.push === undefined ? land.when : land,
    pr: pr && (pr.draft || pr.merge || pr.rounds !== DEFAULT_ROUNDS ? pr : true),
  };
}

function writeStep(step: Step): object {
  const { name } = step;
  switch (step.kind) {
    case 'prompt':
      return { name, prompt: step.text, agent: step.agent, model: step.model };
    case 'run':
      return { name, run: step.command };
    case 'mcp':
      return { name, mcp: { server: step.server, tool: step.tool, args: step.args } };
  }
}

const writeSchedule = (schedule: Schedule): object =>
  schedule.kind === 'cron'
    ? { cron: schedule.expression, zone: schedule.zone }
    : { at: new Date(schedule.atMs).toISOString() };

const respawnFields = (options: RespawnOptions): Record<string, unknown> => ({
  maxCycles: options.maxCycles,
  duration: writeDuration(options.durationMs),
  until: options.until,
  phrase: options.phrase,
  update: options.update,
  clear: options.clear,
  init: options.init,
  kickstart: options.kickstart,
  clearAbove: `${options.clearAbovePercent}%`,
  compactAbove: `${options.compactAbovePercent}%`,
  stuckAfter: writeDuration(options.stuckAfterMs),
});

/** A preset's name where that says it all, or else what differs from the default one. */
function writeRespawn(options: RespawnOptions, { questions }: TaskSpec): string | object {
  const changesFrom = (preset: keyof typeof presets) => {
    const base = respawnFields(presets[preset].options);
    return Object.entries(respawnFields(options)).filter(([field, value]) => value !== base[field]);
  };
  const fits = (preset: keyof typeof presets) =>
    changesFrom(preset).length === 0 && (questions !== undefined || !presets[preset].questions);
  return presetNames.find(fits) ?? Object.fromEntries(changesFrom('default'));
}
