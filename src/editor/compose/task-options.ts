import type { PermissionMode, TaskSpec } from '../../core/task/spec';

/** The task fields that New Task offers. One that is absent takes the repository's default, and `null` turns it off. */
export interface TaskOptions {
  readonly agent?: string;
  readonly model?: string;
  readonly permissions?: PermissionMode;
  readonly base?: string;
  readonly cwd?: string | null;
  readonly check?: string;
  readonly respawn?: string | null;
  readonly repos?: readonly string[];
}

export const permissionWords: Record<PermissionMode, string> = {
  ask: 'Asks before each edit and command',
  edits: 'Edits files, and asks before commands other than the check',
  plan: 'Proposes a plan before it changes anything',
  auto: "The CLI's own review decides",
  bypass: 'Never asks, and can do anything that you can',
};

export const respawnPresets = [
  { label: 'default', description: 'Up to 10 cycles and 2 hours' },
  { label: 'overnight', description: 'Up to 100 cycles and 10 hours; accepts plans, and decides after 10 minutes' },
];

/** Why a task would stop and wait if nobody were there. */
export function stallWarning({
  permissions,
  plans,
  questions,
  check,
  allow,
  allowTools,
}: TaskSpec): string | undefined {
  if (questions && questions.then !== 'wait') return undefined;
  if (permissions === 'ask') return 'Unattended, it will stall at its first edit.';
  if (permissions === 'plan' && plans === 'ask') return 'Unattended, it will stall at its plan.';
  if (permissions === 'auto' || permissions === 'bypass' || check || allow || allowTools.length > 0) return undefined;
  return 'Unattended, it will stall when it runs your tests. A check is allowed from the start.';
}
