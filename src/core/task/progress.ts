import * as z from 'zod';
import type { Stored } from '../stored';

export const stepResultSchema = z.object({
  index: z.number(),
  kind: z.enum(['prompt', 'run', 'mcp']),
  name: z.string(),
  outcome: z.enum(['completed', 'failed', 'skipped']),
  /** The end of the output, if `outputFile` holds the whole of a long one. */
  output: z.string(),
  outputFile: z.string().optional(),
  durationMs: z.number(),
  exitCode: z.number().optional(),
  /** The session that holds its log. */
  session: z.string().optional(),
});
export type StepResult = Stored<typeof stepResultSchema>;

/** An agent, and who pays for it. */
export const assignmentSchema = z.object({
  name: z.string(),
  model: z.string().optional(),
  account: z.string(),
});
export type Assignment = Stored<typeof assignmentSchema>;

/** The step at hand. Its index is the number of results before it. */
const stepProgressSchema = z.object({
  /** The attempt's running time when the step began. */
  startedAfterMs: z.number(),
  /** How many times it has asked for input and been answered. */
  round: z.number(),
  answer: z.string().optional(),
  /** Set before an MCP call. The call has no keeper, so only this tells a later engine that it may have happened. */
  called: z.boolean().optional(),
  /** What an MCP call returned, kept while its request for input waits. */
  output: z.string().optional(),
  skip: z.boolean().optional(),
  /** The task's own agent, to go back to after a step that names another. */
  ownAgent: assignmentSchema.optional(),
});
export type StepProgress = Stored<typeof stepProgressSchema>;

const turnInputSchema = z.discriminatedUnion('kind', [
  /** An `opening` prompt makes sense to an agent that remembers nothing. */
  z.object({
    kind: z.literal('prompt'),
    text: z.string(),
    opening: z.boolean().optional(),
    duringBackground: z.boolean().optional(),
  }),
  z.object({ kind: z.enum(['clear', 'init', 'compact']) }),
  /** Nothing to type: the user prompts the agent in its terminal. */
  z.object({ kind: z.literal('watch') }),
]);
export type TurnInput = Stored<typeof turnInputSchema>;

const turnEndSchema = z.discriminatedUnion('outcome', [
  z.object({ outcome: z.literal('completed'), message: z.string(), changed: z.boolean() }),
  z.object({ outcome: z.enum(['failed', 'skipped']), message: z.string() }),
]);
export type TurnEnd = Stored<typeof turnEndSchema>;

/** How a turn ended, before its work has been looked at. */
export type Ending = Pick<TurnEnd, 'outcome' | 'message'>;

/** The agent's turn at hand. Answers, follow-ups and restarts give it new input under the same key. */
const turnSchema = z.object({
  key: z.string(),
  input: turnInputSchema,
  inputId: z.string(),
  /** One of respawn's steps between stretches of work. No plan is accepted automatically during it. */
  housekeeping: z.boolean().optional(),
  /** The fingerprint of the trees before the input. */
  tree: z.string().optional(),
  /** The session that the input was given to. */
  session: z.string().optional(),
  /** What was typed before the input became a bare "carry on", in case the conversation is lost. */
  original: z.string().optional(),
  /** The user's follow-up that it is carrying out, which the next attempt gets if this one does not finish it. */
  followUp: z.string().optional(),
  restarts: z.number(),
  /** How often it has been begun again because its place on an executor had gone. */
  placesLost: z.number().optional(),
  /** It was cut short by a usage limit, or by an account that needed a person. */
  held: z.boolean().optional(),
  /** The agent has been asked about its background shells. */
  nudged: z.boolean().optional(),
  /** How many times the user has been asked what the session is doing. */
  unclearQuestions: z.number(),
  end: turnEndSchema.optional(),
});
export type Turn = Stored<typeof turnSchema>;

const conversationSchema = z.object({
  agent: z.string(),
  model: z.string().optional(),
  /** Its latest session, which may have ended. */
  session: z.string(),
  /** The id to resume it by. */
  id: z.string().optional(),
});
export type Conversation = Stored<typeof conversationSchema>;

/** Where an attempt stands. An engine needs nothing else to carry it on. */
export const progressSchema = z.object({
  prepared: z.boolean(),
  /** When its workspace was last made ready. Whatever it has written is newer. */
  beganAtMs: z.number().optional(),
  /** What the workspace has to tell the agent first, such as a conflict left for it. */
  briefing: z.string().optional(),
  results: z.array(stepResultSchema),
  step: stepProgressSchema.optional(),
  turn: turnSchema.optional(),
  conversations: z.array(conversationSchema),
  /** A plan was approved, so a resumed agent must not go back to planning. */
  planApproved: z.boolean().optional(),
  /** The user said to take the work to review as it stands: it is checked, but not sent for repair. */
  finishing: z.boolean().optional(),
  /** The user asked for nothing but a check, of a task that was in this state. */
  checkOnly: z.enum(['review', 'failed']).optional(),
  /** It goes on from a failed attempt, and the user's follow-up comes before the steps that are left. */
  followUpFirst: z.boolean().optional(),
  /** How many of the results are from before the user stepped in. A failure among those no longer fails the attempt. */
  excusedSteps: z.number().optional(),
  /** The check that is running, and the trees that it tests. */
  checking: z.object({ key: z.string(), tree: z.string() }).optional(),
  /** With `checkOnly`: the user asked for a review too. */
  reviewAsked: z.boolean().optional(),
  /** The review that is under way: the scratch task that has it, and the `work` that it reads. */
  reviewing: z.object({ helper: z.string(), work: z.string(), reminded: z.boolean().optional() }).optional(),
  repairs: z.number(),
  /** The fingerprint of the trees when the latest repair began. */
  beforeRepair: z.string().optional(),
  /** How many runs of its check in a row were cut off from outside. */
  lostChecks: z.number().optional(),
  /** How many refused commits have gone to the agent. Absent until a hook refuses one. */
  commitRepairs: z.number().optional(),
  /** The question for the user about a commit message that a hook refused. */
  refusedMessage: z.object({ key: z.string(), detail: z.string() }).optional(),
  /** Makes the ids of this attempt's inputs and sessions unique. */
  serial: z.number(),
  /** Running time from before its clock was last set back. */
  earlierMs: z.number().optional(),
  /** Running time so far, and since when it has been growing. */
  clock: z.object({ spentMs: z.number(), sinceMs: z.number().optional() }),
});
export type Progress = Stored<typeof progressSchema>;

export const freshProgress: Progress = {
  prepared: false,
  results: [],
  conversations: [],
  repairs: 0,
  serial: 0,
  clock: { spentMs: 0 },
};

/** Time spent running in this attempt. Waiting, being queued and sitting out a limit do not count. */
export const runningMs = ({ clock }: Progress, nowMs: number): number =>
  clock.spentMs + (clock.sinceMs === undefined ? 0 : Math.max(0, nowMs - clock.sinceMs));

/** The first failed step that no later prompt has had the chance to deal with. */
export function openFailure({ results, excusedSteps = 0 }: Progress): StepResult | undefined {
  const lastPrompt = results.findLastIndex(({ kind, outcome }) => kind === 'prompt' && outcome !== 'skipped');
  return results.slice(Math.max(excusedSteps, lastPrompt)).find(({ outcome }) => outcome === 'failed');
}

/**
 * Where a follow-up takes a failed attempt up, with its conversations. The follow-up stands in for a prompt that failed.
 * A command that failed is run again after it, and so are the steps after that one.
 */
export function afterFailure(progress: Progress): Progress | undefined {
  const { results, conversations, planApproved } = progress;
  if (conversations.length === 0 && results.every(({ outcome }) => outcome === 'skipped')) return undefined;
  const failed = openFailure(progress);
  const kept = failed ? results.slice(0, failed.index + (failed.kind === 'prompt' ? 1 : 0)) : results;
  return {
    ...freshProgress,
    results: kept,
    conversations,
    planApproved,
    followUpFirst: true,
    excusedSteps: kept.length,
  };
}

/** For a task that goes to review. If it comes back, its workspace is checked again and it has all its repairs again. */
export const settled = ({ results }: Progress): Partial<Progress> => ({
  prepared: false,
  repairs: 0,
  commitRepairs: undefined,
  finishing: false,
  excusedSteps: results.length,
});
