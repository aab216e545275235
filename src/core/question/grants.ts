import type { ToolUse } from './question';

const ANY_FILE = 'any file in the workspace';

/**
 * The standing permission that would cover a tool use: this exact command or input, or for an edit inside the
 * workspace, any other edit there.
 */
export function grantFor(tool: ToolUse | undefined, worktrees: readonly string[]): ToolUse | undefined {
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

export const covers = (grants: readonly ToolUse[], wanted: ToolUse | undefined): boolean =>
  grants.some(({ name, subject }) => name === wanted?.name && subject === wanted.subject);
