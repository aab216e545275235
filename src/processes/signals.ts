// Signals a child of this process together with all that it started. Windows has no signals, so there they are killed.
import { spawnSync, type ChildProcess } from 'node:child_process';
import { readFileSync } from 'node:fs';

const onWindows = process.platform === 'win32';

/** The spawn options that `signalGroup` needs. */
export const IN_OWN_GROUP = { detached: !onWindows, windowsHide: true } as const;

/** Reaches the rest of the group even after the child has ended. */
export function signalGroup(child: ChildProcess, signal: NodeJS.Signals): void {
  if (onWindows) signalDescendants(child, signal);
  else if (child.pid !== undefined) send(-child.pid, signal);
}

/** For a child that shares this process's group. */
export function signalDescendants({ pid, exitCode, signalCode }: ChildProcess, signal: NodeJS.Signals): void {
  if (pid === undefined || exitCode !== null || signalCode !== null) return;
  if (onWindows) spawnSync('taskkill', ['/pid', String(pid), '/t', '/f'], { windowsHide: true });
  else for (const member of familyOf(pid)) send(member, signal);
}

export function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has gone, or is not ours to end.
  }
}

const familyOf = (pid: number): number[] => [pid, ...childrenOf(pid).flatMap(familyOf)];

function childrenOf(pid: number): number[] {
  let listed: string;
  try {
    listed = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8');
  } catch {
    const { error, stdout } = spawnSync('pgrep', ['-P', String(pid)], { encoding: 'utf8' });
    listed = error ? '' : stdout;
  }
  return listed.match(/\d+/g)?.map(Number) ?? [];
}
