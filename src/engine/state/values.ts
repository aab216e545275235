// The small values that are stored beside the rows. Their keys and shapes are part of the stored format.
import * as z from 'zod';
import { feedbackSchema, type FeedbackByUrl } from '../../core/forge/pull-request';
import { grantSchema } from '../../core/permission/grants';
import { phoneStateSchema, type PhoneState } from '../../core/question/phone';
import { lineCommentSchema } from '../../core/review/comments';
import { historyEntrySchema } from '../../core/review/description';
import { baseCheckSchema } from '../../core/review/review';
import { holdSchema } from '../../core/scheduling/queue';
import type { Store } from '../ports/store';

interface StoredValue<Value> {
  readonly key: string;
  readonly schema: z.ZodType<Value>;
  /** For a change's `values`. `undefined` deletes the value. */
  set(value: Value | undefined): Record<string, unknown>;
}

const value = <Value>(key: string, schema: z.ZodType<Value>): StoredValue<Value> => ({
  key,
  schema,
  set: (content) => ({ [key]: content }),
});

const numbersByName = z.record(z.string(), z.number());
const grants = z.array(grantSchema).readonly();
const comments = z.array(lineCommentSchema).readonly();
const history = z.array(historyEntrySchema).readonly();
const strings = z.array(z.string()).readonly();

export const stored = {
  /** Only the settings that the user has set, so that a new release can change a default. */
  settings: value('settings', z.record(z.string(), z.unknown())),
  paused: value('paused', z.boolean()),
  holds: value('holds', z.array(holdSchema).readonly()),
  /** The first port of each task whose workspace has not been released. It saves reading every task to find those. */
  ports: value('workspaces', numbersByName),
  /** What the user has always allowed in a repository. */
  grants: (repo: string) => value(`grants:${repo}`, grants),
  /** The keys of the latest calls that revoked a grant. */
  revocationKeys: value('revocation-keys', strings),
  /** The tasks that have had a permission refused by a deadline since the user last acted. */
  refusedWhileAway: value('refused-while-away', strings),
  phone: value<PhoneState>('phone', phoneStateSchema),
  /** The latest runs of checks on a repository's own commits. */
  baseChecks: (repo: string) => value(`base-checks:${repo}`, z.array(baseCheckSchema).readonly()),
  /** The agents that a pre-flight has seen start in a repository. */
  startedAgents: (repo: string) => value(`started-agents:${repo}`, strings),
  comments: (task: string) => value(`comments:${task}`, comments),
  /** What people and checks have said of a task's pull requests. */
  feedback: (task: string) => value<FeedbackByUrl>(`feedback:${task}`, z.record(z.string(), feedbackSchema)),
  /** When the forge's rate limit ends. */
  forgePause: value('forge-pause', z.number()),
  /** What has changed a task's files, from which it is described. */
  history: (task: string) => value(`history:${task}`, history),
  /** What trial merges of a task's work have found, by the question. */
  forecast: (task: string) => value(`forecast:${task}`, z.record(z.string(), strings)),
  /** Dollars, by agent. */
  spent: (day: string) => value(`spent:${day}`, numbersByName),
  /** The files to put back after an agent's init. This outlives an attempt that is cancelled during init. */
  initFiles: (task: string) => value(`init-files:${task}`, strings),
};

export class Values {
  constructor(private readonly store: Pick<Store, 'value'>) {}

  get<Value>({ key, schema }: StoredValue<Value>): Value | undefined {
    return this.store.value(key, schema);
  }
}
