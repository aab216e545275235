// The fields of a task, as written. This one source gives both the validator and the JSON Schema.
import * as z from 'zod';
import { faultInPrefix } from '../permission/prefixes';
import { landStrategies, permissionModes, priorities, type LandStrategy } from '../task/spec';
import { quoted } from './problem';
import { Unreadable } from './quantities';
import { splitSchedule } from './read-schedule';
import { respawnField } from './respawn-field';
import { sandboxField } from './sandbox-field';
import * as value from './values';

export const MAX_TASKS = 2000;
export const MAX_STEPS = 200;
const MAX_CANDIDATES = 10;
const MAX_SUBTASKS = 100;

const { either, group, keyword, listOf, meant, name, text } = value;

const script = name.describe('The name of one of the "scripts" in .drover/config.yaml.');
const command = either('a command, or {script: NAME}', [text, group({ script })]);
export type WrittenCommand = z.output<typeof command>;

const stepFields = group(
  {
    prompt: text.optional().describe("One turn of the task's agent."),
    run: command.optional().describe('A shell command, run in the workspace.'),
    mcp: group(
      {
        server: name.describe('The name of one of the "mcpServers" in .drover/config.yaml.'),
        tool: name.describe("The tool's name."),
        args: value.byName(z.unknown()).optional().describe("The tool's arguments."),
      },
      meant('args', 'arguments'),
    )
      .optional()
      .describe('One call of an MCP tool.'),
    name: name.optional().describe('What the step is called in results and in the tree.'),
    agent: name.optional().describe('Another agent for this prompt, in a conversation of its own.'),
    model: name.optional().describe('Another model for this prompt, in a conversation of its own.'),
  },
  {
    ...meant('run', 'shell', 'command', 'cmd', 'bash', 'exec'),
    ...meant('name', 'title', 'id'),
    script: 'Write "run: {script: NAME}".',
    continueOnFailure: 'It belongs on the task, beside "steps".',
  },
  'step kind or field',
);
export type WrittenStep = z.output<typeof stepFields>;

const check = either('a command, or a group with "run" or "script"', [
  text.transform((run): { run?: string; script?: string; repairs?: number } => ({ run })),
  group(
    {
      run: text.optional().describe('The command.'),
      script: script.optional(),
      repairs: value.wholeNumber(0, 100).optional().describe('How often a failure goes back to the agent. Default 3.'),
    },
    { ...meant('run', 'command'), ...meant('repairs', 'retries', 'attempts') },
  ),
]);

const reviewerFields = group({
  agent: name.describe('An agent or a profile.'),
  model: name.optional().describe("That agent's model."),
  rounds: value.wholeNumber(0, 20).optional().describe('How often serious findings go back to the author. Default 2.'),
  instructions: text.optional().describe('What the reviewer is to look for.'),
});
const reviewer = either('an agent, or a group with "agent"', [
  // `false` switches off a default.
  value.scalar('an agent', (written): z.output<typeof reviewerFields> | false => {
    if (written === 'true') throw new Unreadable('Name the agent that reviews, such as "reviewer: codex".');
    return written !== 'false' && { agent: value.readText(written).trim() };
  }),
  reviewerFields,
]);

const candidate = either('an agent, or a group with "agent" or "model"', [
  name.transform((agent): { agent?: string; model?: string } => ({ agent })),
  group({
    agent: name.optional().describe("Default: the task's agent."),
    model: name.optional().describe("That agent's model."),
  }),
]);
const candidates = either('a number, or a list of {agent, model}', [
  value
    .wholeNumber(1, MAX_CANDIDATES)
    .transform((amount) => Array.from({ length: amount }, (): z.output<typeof candidate> => ({}))),
  z
    .array(candidate)
    .refine(({ length }) => length >= 2 && length <= MAX_CANDIDATES, `List from 2 to ${MAX_CANDIDATES} candidates.`),
]);

const attempts = value.wholeNumber(1, 1000);
const retryFields = group({
  attempts: attempts.optional().describe('How many attempts in all, counting the first. Default 3.'),
  delay: value.duration.optional().describe('The wait before the second attempt. Default 30s.'),
  backoff: keyword(['fixed', 'linear', 'exponential']).optional().describe('How it grows. Default exponential.'),
});
const retry = either('a number of attempts, or a group with "attempts"', [
  attempts.transform((count): z.output<typeof retryFields> => ({ attempts: count })),
  retryFields,
]);

const schedule = either('a cron expression, a time, or a group with "cron" or "at"', [
  value.scalar('a cron expression or a time', splitSchedule).meta({ examples: ['0 2 * * *', '02:00'] }),
  group(
    {
      cron: name.optional().describe('A cron expression. Each firing is a new task.'),
      at: name.optional().describe('A single time: 2030-01-31 02:00, 02:00 or "in 2h".'),
      zone: name.optional().describe("A time zone such as Europe/Paris. Default: the machine's."),
    },
    meant('zone', 'timezone', 'timeZone', 'tz'),
  ),
]);

const questions = group({
  after: value.duration.optional().describe('How long a question waits for a person.'),
  then: keyword(['wait', 'deny', 'skip', 'fail', 'decide']).describe('What happens after that.'),
}).refine(({ after, then }) => then === 'wait' || after !== undefined, 'Say how long to wait, such as "after: 10m".');

const landWhen = ['manual', 'auto'] as const;
const landFields = group({
  when: keyword(landWhen).optional().describe('"auto" lands the task once its check passes.'),
  strategy: keyword(landStrategies).optional().describe('Default: the drover.landStrategy setting.'),
  push: value.onOff.optional().describe('Push the base after landing. Default: the drover.pushAfterLanding setting.'),
});
const land = either('auto, manual, a strategy, or a group with "when"', [
  keyword([...landWhen, ...landStrategies]).transform((word): z.output<typeof landFields> =>
    word === 'manual' || word === 'auto' ? { when: word } : { strategy: word satisfies LandStrategy },
  ),
  landFields,
]);

const prFields = group(
  {
    draft: value.onOff.optional().describe('Open it as a draft.'),
    rounds: value.wholeNumber(0, 100).optional().describe('How often it goes back to the agent unasked. Default 3.'),
    merge: value.onOff.optional().describe("Turn on auto-merge, so that it merges when the branch's rules allow."),
  },
  meant('merge', 'autoMerge', 'automerge', 'auto-merge'),
);
const pr = either('true, false, or a group such as "draft"', [
  value.onOff.transform((isOn): z.output<typeof prFields> | false => isOn && {}),
  prFields,
]);

function readIssue(written: string): string {
  const text = written.trim();
  const number = /^#?([1-9]\d{0,8})$/.exec(text)?.[1];
  if (number !== undefined || /^https?:\/\/\S+$/.test(text)) return number ?? text;
  throw new Unreadable(`${quoted(written)} is not an issue. Write its number, such as 123, or its address.`);
}
const issue = value.scalar("an issue's number or address", readIssue, 1000).meta({ examples: [123] });

const repo = either('a path, or a group with "path"', [
  name.transform((path): { path: string; base?: string } => ({ path })),
  group({
    path: name.describe('Absolute, or relative to the folder that the task is queued in.'),
    base: name.optional().describe('The base in this repository.'),
  }),
]);

const env = value.byName(value.verbatim.nullish()).superRefine((variables, context) => {
  for (const variable of Object.keys(variables).filter((key) => !/^[^\s=\0]+$/.test(key)))
    context.addIssue({ code: 'custom', path: [variable], message: 'This cannot be the name of a variable.' });
});

function readPrefix(written: string): string {
  // Text pasted from a page or a document often has no-break spaces.
  const prefix = value
    .readText(written)
    .trim()
    .replace(/\p{Zs}/gu, ' ');
  const fault = faultInPrefix(prefix);
  if (fault) throw new Unreadable(`${quoted(prefix)} ${fault}.`);
  return prefix;
}
const prefix = value.scalar('the start of a command', readPrefix, 1000).meta({ examples: ['npm run', 'npx mocha'] });

/** `null` undoes a default. */
const option = <Schema extends z.ZodType>(schema: Schema, description: string) =>
  schema.nullish().describe(description);

/** The fields that `defaults` can hold too. */
const options = {
  agent: option(
    name.meta({ examples: ['claude', 'codex', 'gemini', 'opencode', 'copilot', 'auto'] }),
    'An agent, a profile, or auto.',
  ),
  model: option(name, "The agent's model."),
  check: option(check, 'The command whose exit code decides whether the work is good.'),
  reviewer: option(reviewer, 'An agent that reviews the work once its check has passed.'),
  candidates: option(candidates, 'Run the prompt several times from the same commit, to pick one result.'),
  delegate: option(value.wholeNumber(0, MAX_SUBTASKS), 'How many further tasks its agent may queue.'),
  permissions: option(
    keyword(permissionModes),
    'What the agent may do without asking. Default edits, or bypass in a sandbox or a pod.',
  ),
  sandbox: option(sandboxField, "Run all of the task's processes in a sandbox, where nothing has to ask. Linux only."),
  executor: option(
    listOf('an executor', name),
    'Where its processes run: a name from drover.executors, or several to choose among. Default local.',
  ),
  priority: option(keyword(priorities), 'Its place in the queue. Default normal.'),
  timeout: option(value.timeLimit, 'The most running time for an attempt.'),
  budget: option(value.dollars, 'The most that the task may cost over all attempts, in US dollars.'),
  retry: option(retry, 'Try again by itself after a failure.'),
  respawn: option(respawnField, 'Keep the agent working, on fresh context, until the job is done.'),
  plans: option(keyword(['ask', 'accept']), '"accept" approves plans after a short delay. Default ask.'),
  questions: option(questions, 'What happens when nobody answers a question.'),
  continueOnFailure: option(value.onOff, 'Whether later steps run after one has failed. Default true.'),
  fallback: option(listOf('an agent', name), 'Agents that take over, in order, at a usage limit.'),
  context: option(listOf('a file', name), 'Files that the agent is told to read.'),
  instructions: option(text, "Added to the agent's system prompt."),
  allow: option(listOf('the start of a command', prefix), 'Commands that need no permission, by their first words.'),
  allowTools: option(listOf('a rule', name), "Tools that need no permission, in the CLI's own rule syntax."),
  denyTools: option(listOf('a rule', name), "Tools that are refused, in the CLI's own rule syntax."),
  args: option(listOf('an argument', value.verbatim), 'Extra arguments for the CLI, one an item.'),
  env: option(env, "Variables for the task's processes. A name with no value keeps the one that it has."),
  schedule: option(schedule, 'When to start: a cron expression, or a single time.'),
  base: option(name, 'The branch to start from and land on. Default: the one checked out.'),
  repos: option(listOf('a repository', repo), 'The repositories to work in. Default: the one it is queued in.'),
  cwd: option(name, 'The folder for the steps and the check, from the top of the repository. Default: the top.'),
  isolation: option(keyword(['worktree', 'none']), '"none" works in your own folder, and never commits there.'),
  land: option(land, 'When and how the work lands on its base.'),
  pr: option(pr, 'Open a pull request when the task is ready, and answer its checks and reviews.'),
  draft: option(value.onOff, 'Store the task without queueing it.'),
};

const hints = {
  ...meant('after', 'dependsOn', 'depends_on', 'depends', 'needs'),
  ...meant('title', 'name'),
  ...meant('prompt', 'description', 'task'),
  ...meant('retry', 'retries', 'attempts'),
  ...meant('schedule', 'cron'),
  ...meant('base', 'branch'),
  ...meant('reviewer', 'review', 'reviewers'),
  ...meant('pr', 'pullRequest', 'pull_request', 'pull-request'),
  ...meant('executor', 'executors', 'host', 'runner', 'runsOn', 'runs-on'),
  ...meant('cwd', 'dir', 'directory', 'folder', 'workdir', 'workingDirectory', 'working-directory'),
  ...meant('allow', 'allowCommands', 'allowedCommands', 'allowlist'),
  ...meant('allowTools', 'allowedTools'),
  ...meant('denyTools', 'disallowedTools'),
  run: 'A command is a step: write "steps: [{run: COMMAND}]".',
  mcp: 'A tool call is a step: write it under "steps".',
  defaults: 'It goes at the top of a file, beside "tasks".',
};

export const defaultsFields = group(options, {
  ...hints,
  ...Object.fromEntries(
    ['prompt', 'steps', 'issue', 'title', 'id', 'after'].map((key) => [key, 'It belongs on a task.']),
  ),
});
export type Defaults = z.output<typeof defaultsFields>;

export const taskFields = group(
  {
    prompt: text.nullish().describe('What the agent is to do. Short for one prompt step.'),
    steps: listOf('a step with "prompt", "run" or "mcp"', stepFields).nullish().describe('Run in order, each once.'),
    issue: issue.nullish().describe('An issue to quote in the prompt. It can stand in for "prompt" and "title".'),
    title: name.nullish().describe("Names the task and its branch. Default: the prompt's first line."),
    id: name.nullish().describe('A name for "after", within this file.'),
    after: listOf('a task', name).nullish().describe('Tasks whose work this one starts from.'),
    ...options,
  },
  hints,
);
export type WrittenTask = z.output<typeof taskFields>;

/** A file of several tasks. `task` is a parameter so that the validator can report on each task by itself. */
export const taskListFields = <Task extends z.ZodType>(task: Task) =>
  group(
    {
      tasks: listOf('a task', task).describe('Queued together, or not at all.'),
      defaults: defaultsFields.nullish().describe('Fields for each task that does not set them itself.'),
    },
    Object.fromEntries(Object.keys(options).map((key) => [key, 'Beside "tasks", it goes under "defaults".'])),
  );

/** A file's top level without what only tools read: `$schema`, and `x-` fields that hold YAML anchors. */
export const withoutExtensions = (top: object): object =>
  Object.fromEntries(Object.entries(top).filter(([key]) => key !== '$schema' && !key.startsWith('x-')));
