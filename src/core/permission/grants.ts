import * as z from 'zod';
import { oneLine } from '../../base/text';
import { toolUseSchema, type ToolUse } from '../question/question';
import type { Stored } from '../stored';

/** A standing permission: for exactly this `subject`, or for every command that starts with this `prefix`. */
export const grantSchema = toolUseSchema.extend({
  prefix: z.string().optional(),
  /** For an agent's start-up dialog, which `subject` describes: the labels to choose. */
  answer: z.array(z.string()).readonly().optional(),
});
export type Grant = Stored<typeof grantSchema>;

/** A standing permission as clients see it. */
export interface GrantView extends Grant {
  readonly id: string;
  /** What it allows, in words. */
  readonly text: string;
  readonly repo: string;
  /** Absent if it holds for every task of the repository. */
  readonly task?: string;
  readonly title?: string;
}

const ANY_FILE = 'any file in the workspace';

/**
 * The standing permission that would cover a tool use: this exact command or input, or for an edit inside the
 * workspace, any other edit there.
 */
export function grantFor(tool: ToolUse | undefined, worktrees: readonly string[]): Grant | undefined {
  if (tool?.subject === undefined) return undefined;
  const { name, subject } = tool;
  return name === 'edit' && worktrees.some((folder) => isOrdinaryFileIn(folder, subject))
    ? { name, subject: ANY_FILE }
    : { name, subject };
}

/** A dotted name can lead out of the folder (`..`), or to what makes git and the agent run things (`.git`, `.claude`). */
function isOrdinaryFileIn(folder: string, path: string): boolean {
  const rest = path.slice(folder.length);
  return path.startsWith(folder) && /^[\\/]/.test(rest) && !/[\\/]\./.test(rest);
}

export const covers = (grants: readonly Grant[], wanted: Grant | undefined): boolean =>
  grants.some(
    ({ name, subject, prefix }) => name === wanted?.name && subject === wanted.subject && prefix === wanted.prefix,
  );

export function grantText({ name, subject = '', prefix, answer }: Grant): string {
  if (answer) return `Answer "${answer.join(', ')}" to ${oneLine(/^.*?\?/.exec(subject)?.[0] ?? subject, 200)}`;
  if (prefix !== undefined) return `Run ${prefix}, with any arguments`;
  if (name === 'shell') return `Run exactly: ${subject}`;
  return name === 'edit' ? `Edit ${subject}` : `Use ${name} on exactly: ${subject}`;
}

/** What a grant would allow, for beside a question that shows the command or the input itself. */
export function reachOf({ name, subject }: Grant): string {
  if (name === 'edit') return subject === ANY_FILE ? `edits to ${ANY_FILE}` : 'edits to this file only';
  return name === 'shell' ? 'only this exact command' : 'only this exact request';
}
