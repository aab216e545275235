import { execFile } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Lanes } from '../../base/lanes';
import type { SandboxSpec } from '../../core/task/spec';
import type { Executor, Place, Sandboxes } from '../../engine/ports/executor';
import type { Sessions } from '../../engine/ports/sessions';
import { findBubblewrap } from '../../processes/bubblewrap';
import { pathRefusals } from './access';
import { probe } from './probe';
import { TaskSandbox, type SandboxedTask, type SandboxParts } from './task-sandbox';

/** Runs the tasks that have `sandbox` under bubblewrap, on this machine, and leaves the rest to `unconfined`. */
export function sandboxExecutor(given: Omit<SandboxParts, 'lanes'>, unconfined: Executor): Executor & Sandboxes {
  const parts = { ...given, lanes: new Lanes() };
  const root = join(parts.home, 'sandboxes');
  /** The copies of bubblewrap that have been seen to confine a command. */
  const proven = new Set<string>();

  const prove: Sandboxes['prove'] = async (environment, { again } = {}) => {
    const bubblewrap = findBubblewrap(environment);
    if (again) proven.delete(bubblewrap);
    if (!proven.has(bubblewrap)) await probe(bubblewrap, parts.dist, root);
    proven.add(bubblewrap);
  };

  return {
    prove,
    refusals: (sandbox, workspace, environment) => pathRefusals({ sandbox, workspace }, parts.home, environment),
    open: (task, signal) =>
      task.spec.sandbox ? Promise.resolve(sandboxPlace(parts, task, task.spec.sandbox)) : unconfined.open(task, signal),
    release: (task) =>
      task.spec.sandbox
        ? parts.lanes.run(task.id, () => removeTaskFolder(join(root, task.id)))
        : unconfined.release(task),
  };
}

export function sandboxPlace(parts: SandboxParts, task: SandboxedTask, spec: SandboxSpec): Place {
  const sandbox = new TaskSandbox(parts, task, spec, join(parts.home, 'sandboxes', task.id));
  const { outside } = sandbox;
  return {
    ...outside,
    sandbox,
    sessions: sessionsIn(sandbox),
    files: {
      ...sandbox.files,
      findExecutable: (...search) => outside.files.findExecutable(...search),
      makeTemporaryFolder: () => Promise.reject(new Error('Drover makes no temporary folders in a sandbox.')),
    },
    exec: (program, signal) => sandbox.exec(program, signal),
    callMcpTool: async (call, signal) => outside.callMcpTool({ ...call, confine: await sandbox.confiner() }, signal),
    push: () => sandbox.sync(true),
    pull: () => sandbox.sync(false),
  };
}

/** The keepers are this machine's. Only what they are told to run differs. */
function sessionsIn(sandbox: TaskSandbox): Sessions {
  const { sessions } = sandbox.outside;
  return {
    hookCommand: sessions.hookCommand,
    async start({ access, ...request }) {
      // The rest of a session's folder has the keeper's token.
      const files = Object.keys(request.files ?? {}).map((name) => join(sessions.folder(request.id), name));
      const { command, args, env } = (await sandbox.confiner(access, files))(request);
      return sessions.start({ ...request, command, args, env });
    },
    folder: (id) => sessions.folder(id),
    warm: () => sessions.warm(),
    expect: (id) => sessions.expect(id),
    wasStarted: (id) => sessions.wasStarted(id),
    attach: (...call) => sessions.attach(...call),
    end: (id) => sessions.end(id),
    view: (...call) => sessions.view(...call),
    type: (...call) => sessions.type(...call),
    resize: (...call) => sessions.resize(...call),
    output: (...call) => sessions.output(...call),
    adopt: (...call) => sessions.adopt(...call),
    forget: (id) => sessions.forget(id),
    prune: (...call) => sessions.prune(...call),
    close: () => sessions.close(),
  };
}

/** Some package caches, such as Go's, are made of folders that may not be written. chmod follows no link below the top. */
export const removeTaskFolder = (folder: string): Promise<void> =>
  rm(folder, { recursive: true, force: true }).catch(async () => {
    await promisify(execFile)('chmod', ['-R', 'u+rwX', folder]);
    await rm(folder, { recursive: true, force: true });
  });
