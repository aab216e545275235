import * as z from 'zod';
import type { ConversationNews } from '../../core/conversation/view';
import type { IssueSummary } from '../../core/forge/issue';
import type { GrantView } from '../../core/permission/grants';
import type { QuestionView } from '../../core/question/question';
import type { PreflightProgress, PreflightResult } from '../../core/report/preflight';
import { priorities } from '../../core/task/spec';
import { taskStates } from '../../core/task/task';
import type { TimelineEntry } from '../../core/task/timeline';
import type { TaskDetail, TaskView } from '../../core/task/view';
import { absolutePath, change, environment, query, task } from '../method';

/** Tasks in the task-file format: as a value, or as a file's text with the name to use in errors. */
const source = z.union([
  z.strictObject({ value: z.unknown() }),
  z.strictObject({ text: z.string(), name: z.string() }),
]);

const text = z.string().min(1).max(1_000_000);

export const respawnActions = ['start', 'pause', 'resume', 'stop', 'now'] as const;

export const taskMethods = {
  /**
   * Queues every task or none, in the repository that holds `folder`. A fault in the tasks is `invalid_task`, with
   * `data.problems`. `concurrency` caps these tasks in place of the default.
   */
  submit: change({
    folder: absolutePath,
    source,
    draft: z.boolean().default(false),
    concurrency: z.int().min(1).optional(),
    environment,
  }).returns<TaskView[]>(),
  /** The open issues of the repository that holds `folder`, the newest first. Each has all of `labels`. */
  issues: query({
    folder: absolutePath,
    labels: z.array(z.string().min(1).max(200)).default([]),
    search: z.string().max(250).optional(),
    limit: z.int().min(1).max(1000).default(100),
    environment,
  }).returns<IssueSummary[]>(),
  /** Starts an agent with no prompt in a new workspace, or in the `adopt`ed worktree. `options` are task fields. */
  newSession: change({
    folder: absolutePath,
    options: z.record(z.string(), z.unknown()).default({}),
    adopt: absolutePath.optional(),
    environment,
  }).returns<TaskView>(),
  /**
   * Tries in a scratch workspace what these tasks will need, or with no `source` what the repository's queued tasks and
   * its defaults will. With `attended`, an agent's start-up dialog waits for an answer: see `preflightProgress`.
   */
  preflight: change({
    folder: absolutePath,
    source: source.optional(),
    attended: z.boolean().default(false),
    environment,
  }).returns<PreflightResult>(),
  /** Waits until the pre-flight that was given this key has got past `after`, a `serial`. */
  preflightProgress: query({ of: z.string().min(1).max(200), after: z.int().default(-1) }).returns<PreflightProgress>(),
  /** Replaces a draft, or a queued task that has not started. */
  edit: change({ task, source, environment }).returns<TaskView>(),
  /** Copies a task, `env` included, as a draft. */
  duplicate: change({ task, environment }).returns<TaskView>(),
  /** The task as a task file, without the values under `env`. */
  exportTask: query({ task }).returns<string>(),

  /** The latest change of state first. `folders` keeps the tasks of the repositories that hold them. */
  list: query({
    /** Only these, in this order, whatever their shelf. It takes the place of every other filter. */
    ids: z.array(z.string()).optional(),
    folders: z.array(absolutePath).optional(),
    states: z.array(z.enum(taskStates)).optional(),
    shelves: z.array(z.enum(['none', 'archived', 'removed'])).default(['none']),
    search: z.string().optional(),
    limit: z.int().min(1).optional(),
    offset: z.int().min(0).optional(),
    /** `false` answers at once from the last reading of the files, for a client that watches for changes. */
    rescan: z.boolean().default(true),
  }).returns<TaskView[]>(),
  /** The repositories whose tasks `folders` keeps. In a task's worktree, that task's repository is one of them. */
  repositoriesOf: query({ folders: z.array(absolutePath) }).returns<string[]>(),
  get: query({ task }).returns<TaskDetail>(),
  timeline: query({ task, limit: z.int().min(1).max(20_000).default(1000) }).returns<readonly TimelineEntry[]>(),
  /** What has changed since the `cursor` of an earlier answer, or else all of it. With `wait`, once something has. */
  conversation: query({
    task,
    after: z
      .string()
      .regex(/^\w{1,40}:\d{1,15}$/, 'must be the cursor of an earlier answer')
      .optional(),
    wait: z.boolean().default(false),
  }).returns<ConversationNews>(),

  /** Queues a draft. */
  enqueue: change({ task }).returns<TaskView>(),
  /** Starts a draft or a queued task at once, past caps, pause and back-off. */
  runNow: change({ task }).returns<TaskView>(),
  prioritise: change({ task, priority: z.enum(priorities) }).returns<TaskView>(),
  /** Sends a follow-up, as soon as the agent is idle. A task in review goes back to work for it. */
  send: change({ task, text }).returns<TaskView>(),
  /** Takes back a follow-up, by its id among the conversation's `waiting`. */
  withdraw: change({ task, followUp: z.string().min(1).max(200) }).returns<TaskView>(),
  /** Stops the agent's turn. The task waits for a follow-up. */
  interrupt: change({ task }).returns<TaskView>(),
  /** Ends an interactive or interrupted task as it stands, and takes it through its check to review. */
  finish: change({ task }).returns<TaskView>(),
  /** Skips the step that is waiting for an answer. */
  skipStep: change({ task }).returns<TaskView>(),
  cancel: change({ task }).returns<TaskView>(),
  /**
   * For a task whose executor is out of reach: takes its place there for gone, so that it goes on from its last checkpoint
   * in a new one. Nothing there is deleted now.
   */
  giveUpPlace: change({ task }).returns<TaskView>(),
  /** Queues a new attempt. With `onSchedule` it waits for the time that the task's `schedule` next gives. */
  retry: change({ task, onSchedule: z.boolean().optional(), environment }).returns<TaskView>(),
  /**
   * Lets a task reach the hosts that its sandbox has blocked, or those of them that are named. Its agent is told so, and
   * a failed task with no agent is retried.
   */
  allowHosts: change({ task, hosts: z.array(z.string()).min(1).optional(), environment }).returns<TaskView>(),
  /**
   * Starts the check of a task that is in review or has failed, on its files as they are. `command` replaces its check.
   * A pass takes a failed task to review, and a failure leaves a task in the state that it had.
   */
  check: change({ task, command: z.string().trim().min(1).optional(), environment }).returns<TaskView>(),
  archive: change({ task, archived: z.boolean().default(true) }).returns<TaskView>(),
  /** Cancels every queued, running and waiting task, and ends the scripts that run in any task's workspace. */
  stopAll: change({ folders: z.array(absolutePath).optional() }).returns<TaskView[]>(),

  /** The open questions, oldest first. */
  questions: query({ task: task.optional(), folders: z.array(absolutePath).optional() }).returns<QuestionView[]>(),
  /** `answer` is a label or free text (a line for each part), or a choice for each part. `question` can be a task's id. */
  answer: change({
    question: z.string().min(1),
    answer: z.union([
      text,
      z.array(z.strictObject({ labels: z.array(z.string()).default([]), text: text.optional() })),
    ]),
  }).returns(),
  /** Stops a question from answering itself at its deadline, such as a plan about to be accepted. */
  holdQuestion: change({ question: z.string().min(1) }).returns(),
  /** The standing permissions: those of repositories, then those of tasks that are not done. */
  grants: query({ folders: z.array(absolutePath).optional() }).returns<GrantView[]>(),
  /** Takes a standing permission back, by its id. The next such request asks again. */
  revokeGrant: change({ grant: z.string().min(1).max(200) }).returns(),

  /** `start` switches respawn on for a live task, with a preset or options as in a task file. `now` begins a cycle. */
  respawn: change({
    task,
    action: z.enum(respawnActions),
    options: z.unknown().optional(),
  }).returns<TaskView>(),

  /** Has a model turn one line into the text of a task file. */
  elaborate: query({ folder: absolutePath, line: z.string().min(1), environment }).returns<string>(),
  /** Has a model list what is unclear in a task file. */
  validate: query({ folder: absolutePath, text: z.string().min(1), environment }).returns<string[]>(),
};
