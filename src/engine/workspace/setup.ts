import { shared } from '../../base/lanes';
import { DroverError, messageOf } from '../../base/errors';
import { causeIn, nameFiles } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import { taskReposOf, type TaskRepo } from '../../core/workspace/workspace';
import type { CommandResult, Commands } from '../sessions/commands';
import type { State } from '../state/state';
import { exclusionsOf, type GitFor } from './own-work';
import { SetupReuse, type ReuseParts } from './setup-reuse';

/** A teardown stops containers or drops a database. One that hangs must not keep a task from being removed. */
const TEARDOWN_LIMIT_MS = 5 * MINUTE_MS;
const MAX_OUTPUT = 2000;

interface Parts extends Pick<State, 'clock'>, ReuseParts {
  readonly gitFor: GitFor;
  readonly commands: Commands;
}

/** A repository's own `setup` and `teardown` commands. */
export class Setup {
  readonly #repeating = new Map<string, Promise<void>>();
  readonly #filling = new Map<string, Promise<unknown>>();

  constructor(private readonly parts: Parts) {}

  /**
   * Runs `setup` once for each `key`, or rejects with `setup_failed`. What it writes is not the task's work. Only a
   * worktree that `isNew` uses the cache.
   */
  async run(task: string, { repo, row }: TaskRepo, key: string, signal: AbortSignal, isNew?: { isPristine: boolean }) {
    const { tasks, ledger, commands, places, gitFor } = this.parts;
    const { setup, setupEntries = setup === undefined ? [] : [{ run: setup }] } = repo.settings;
    const folder = row.worktree;
    if (setupEntries.length === 0 || folder === undefined) return;
    const git = (await gitFor(task))(folder, signal);
    const exclusions = exclusionsOf(tasks.get(task), row);
    // The cache is on this machine, and holds what was built for it.
    const instance = tasks.get(task).placement && (await this.#instanceOf(task, signal));
    const reuse =
      isNew && !instance
        ? new SetupReuse(this.parts, this.#filling, { ...isNew, task, repo: repo.path, folder, git }, signal)
        : undefined;
    await git.beforeSetup(key, exclusions);

    let failed: (CommandResult & { command: string }) | undefined;
    const reused = [...(row.reused ?? [])];
    for (const [index, entry] of setupEntries.entries()) {
      const own = index === 0 ? `setup:${key}` : `setup:${key}:entry ${index}`;
      if (failed || reused.includes(own)) continue;
      const run = async () => {
        const request = { key: own, command: entry.run, cwd: folder, env: { DROVER_CHECKOUT: repo.path } };
        const result = await commands.runToEnd(task, { ...request, kind: 'setup' }, signal);
        if (!result.ok) failed = { ...result, command: entry.run };
        return result.ok;
      };
      if ((await (reuse?.carryOut(entry, run) ?? run())) !== 'reused') continue;
      // The next engine must not run it while a later entry is still at work.
      reused.push(own);
      await ledger.commit(task, { rows: { [repo.path]: { reused: [...reused] } } });
    }

    await (await places.of(task)).pull(signal);
    const written = await git.afterSetup(exclusions);
    if (written.length > 0)
      ledger.note(task, {
        kind: 'decision',
        text: `Left out of its work, since setup wrote it: ${nameFiles(written)}`,
      });
    if (!failed && instance) await ledger.commit(task, { rows: { [repo.path]: { setUpIn: instance } } });
    if (!failed) return;
    const { command, ending, output, session } = failed;
    const message = `The setup command "${command}" ${ending} in ${folder}.\n${causeIn(output, MAX_OUTPUT)}`;
    throw new DroverError('setup_failed', message.trim(), { session });
  }

  /** What setup installs stays where it ran, so a new place on an executor needs it again. */
  again(task: string, signal: AbortSignal): Promise<void> {
    const { tasks, ledger, places } = this.parts;
    return shared(this.#repeating, task, async () => {
      const { instance } = (await places.of(task)).remote ?? {};
      for (const taskRepo of taskReposOf(tasks.get(task).workspace)) {
        const { repo, row } = taskRepo;
        if (repo.settings.setup === undefined || row.setUpIn === instance || !row.worktree) continue;
        if (row.status !== 'ready' && row.status !== 'removed') continue;
        ledger.note(task, { kind: 'decision', text: 'Running its setup again, since its place is a new one' });
        await this.run(task, taskRepo, `${row.build ?? ''}:${instance ?? ''}:${tasks.get(task).attempts}`, signal);
      }
      if ((await places.of(task)).remote?.instance !== instance)
        throw new DroverError('place_gone', 'its place went while its setup ran');
    });
  }

  #instanceOf(task: string, signal: AbortSignal): Promise<string | undefined> {
    return this.parts.places.use(task, signal, ({ remote }) => Promise.resolve(remote?.instance), { isSetup: true });
  }

  end(task: string): Promise<void> {
    return this.parts.commands.end(task, 'setup');
  }

  /** A teardown that fails is put on the timeline, and the removal goes on. */
  async tearDown(task: string, { repo, row }: TaskRepo, signal: AbortSignal): Promise<void> {
    const { clock, ledger, commands } = this.parts;
    const command = repo.settings.teardown;
    if (command === undefined || row.worktree === undefined || row.build === undefined) return;
    const env = { DROVER_CHECKOUT: repo.path };
    const request = { key: `teardown:${row.build}`, kind: 'teardown', command, cwd: row.worktree, env } as const;
    const deadlineAtMs = clock.now() + TEARDOWN_LIMIT_MS;
    try {
      const { ok, ending, output, session } = await commands.run(task, { ...request, deadlineAtMs }, signal);
      if (!ok) ledger.note(task, { kind: 'warning', text: `The teardown command ${ending}.`, detail: output, session });
    } catch (error) {
      signal.throwIfAborted();
      ledger.note(task, { kind: 'warning', text: `The teardown command did not run: ${messageOf(error)}` });
    }
  }
}
