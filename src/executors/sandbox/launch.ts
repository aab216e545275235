import { readFileSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { absoluteEntries, mountArgs, readable, socketCovers, systemMounts, type Mount } from '../../processes/mounts';
import type { Command } from '../../processes/run-program';
import { PLAN_VARIABLE, prefixed, type Plan } from './plan';

/** All that a command in a sandbox is given, beside the system's own programs and settings. */
export interface Confinement extends Omit<Plan, 'mountArgs'> {
  readonly mounts: readonly Mount[];
}

/** The command that runs `command` in a sandbox. It gets exactly its own variables. */
export function confined(
  dist: string,
  { mounts, ...plan }: Confinement,
  { command, args, cwd, env }: Command,
): Command {
  const launcher = realpathSync(join(dist, 'sandbox.cjs'));
  const all: Mount[] = [
    { kind: 'empty', path: '/tmp' },
    ...systemMounts(),
    ...mounts,
    ...readable([launcher, ...filesOfNode()]),
  ];
  const whole: Plan = { ...plan, mountArgs: mountArgs([...all, ...socketCovers(all)]) };
  // The user's own proxy may have a certificate of their company's.
  const [trusted] = absoluteEntries(env.NODE_EXTRA_CA_CERTS);
  return {
    // A keeper passes on no variable of Electron's.
    command: '/usr/bin/env',
    args: ['ELECTRON_RUN_AS_NODE=1', process.execPath, launcher, 'outside', command, ...args],
    cwd,
    env: { ...prefixed(env), ...(trusted && { NODE_EXTRA_CA_CERTS: trusted }), [PLAN_VARIABLE]: JSON.stringify(whole) },
  };
}

/** What this process's Node needs to start. Electron has files beside it, and conda's or Homebrew's has libraries of its own. */
function filesOfNode(): string[] {
  const libraries = readFileSync('/proc/self/maps', 'utf8').match(/(?<= )\/.*\/lib\w*(?=\/[^/\n]+\.so[.\d]*$)/gm) ?? [];
  return [process.versions.electron ? dirname(process.execPath) : process.execPath, ...new Set(libraries)];
}
