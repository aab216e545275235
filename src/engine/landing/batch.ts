import { DroverError, messageOf } from '../../base/errors';
import { count, nameFiles, oneLine } from '../../base/text';
import { unlandedPredecessors } from '../../core/review/lineage';
import { checkStanding, pathsOf, type CheckToRun, type LandingRequest } from '../../core/review/review';
import type { Task } from '../../core/task/task';
import { BRANCHES } from '../../core/workspace/refs';
import { taskReposOf } from '../../core/workspace/workspace';
import type { State } from '../state/state';
import type { Checks } from '../workspace/checks';
import { baseTip } from '../workspace/own-work';
import type { Scratch } from '../workspace/scratch';
import type { Landed, LandingTask, LandingTaskParts } from './landing-task';
import { pushBases } from './remote-base';
import { refusedMessage, type Setback } from './setback';
import { resultOf, updateFor } from './targets';

/** By then the cause is likelier to be the base or a flaky check than one more task, and halving only adds runs. */
const MAX_FAILED_BATCHES = 3;

export interface BatchParts extends LandingTaskParts, Pick<State, 'clock' | 'background' | 'environments'> {
  readonly checks: Checks;
  readonly scratch: Scratch;
}

export type Ending = Landed | Setback | { readonly error: unknown };

type FailedCheck = CheckToRun & Required<Pick<NonNullable<LandingRequest['breaks']>, 'failure'>>;

/** A base branch, which is at `tip`, and what it would be moved to. */
interface Base {
  readonly path: string;
  readonly branch: string;
  readonly tip: string;
  readonly commit: string;
}

/** One task's commits, on top of those of the tasks before it. */
interface Layer {
  readonly landing: LandingTask;
  readonly reading: NonNullable<Landed['reading']>;
  /** By repository: the last of its own commits. */
  readonly moves: Readonly<Record<string, string>>;
  /** By repository: each base that it, or a task before it, changes. */
  readonly bases: ReadonlyMap<string, Base>;
}

const checkOf = ({ spec, review }: Task): CheckToRun | undefined =>
  spec.check && !review.landing?.unchecked ? { command: spec.check.command, cwd: spec.cwd } : undefined;

const keyOf = (check: CheckToRun | undefined): string => JSON.stringify([check?.command, check?.cwd]);

const hasSetup = ({ workspace }: Task): boolean => workspace.repos.some(({ settings }) => settings.setup);

/** Tasks may land together if this is the same for them. A task that has to land by itself has none. */
export async function batchKey(task: Task, environments: State['environments']): Promise<string | undefined> {
  const { spec, review, workspace } = task;
  const { alone, moves, push } = review.landing ?? { alone: true };
  const rows = taskReposOf(workspace);
  if (alone || moves || rows.some(({ repo, row }) => row.landed !== undefined || repo.baseBranch === undefined))
    return undefined;
  const { env, environment } = await environments.read(task.id);
  const bases = workspace.repos.map(({ path, baseBranch, settings }) => [path, baseBranch, settings]);
  return JSON.stringify([
    bases,
    push,
    !checkOf(task),
    spec.sandbox,
    task.placement?.executor,
    Object.entries(env).sort(),
    environment?.PATH,
  ]);
}

/**
 * Lands several tasks with one run of each check and one move of the base. Their commits are stacked in memory and
 * checked in a scratch workspace, so no task's branch ever holds another's work.
 *
 * A task that this neither lands nor refuses stays in the merge queue, for another batch or marked to land `alone`.
 */
export class Batch {
  readonly #endings = new Map<string, Ending>();
  /** By check: the end of the output of its latest pass. */
  readonly #passes = new Map<string, string>();

  constructor(
    private readonly parts: BatchParts,
    private readonly members: readonly LandingTask[],
    private readonly signal: AbortSignal,
  ) {}

  async run(): Promise<ReadonlyMap<string, Ending>> {
    this.#say(`Putting ${count(this.members.length, 'task')} together`);
    const stack = await this.#stack();
    // Those that were refused should hear of it now. The others are put together again.
    if (this.#endings.size > 0) return this.#endings;
    try {
      if (stack.length > 1) await this.#land(stack);
      else await Promise.all(stack.map(({ landing }) => landing.amend({ alone: true })));
    } catch (error) {
      // A fault after the base has moved, such as a full disk, must not hide that it has.
      if (this.#endings.size > 0) return this.#endings;
      this.signal.throwIfAborted();
      const text = `It is to land by itself, since the tasks could not land together: ${messageOf(error)}`;
      for (const { landing } of stack) this.parts.ledger.note(landing.id, { kind: 'decision', text });
      await Promise.all(stack.map(({ landing }) => landing.amend({ alone: true })));
    }
    return this.#endings;
  }

  async #stack(): Promise<Layer[]> {
    const stack: Layer[] = [];
    for (const landing of this.members) {
      const ahead = stack.map((layer) => layer.landing.id);
      const waits = unlandedPredecessors(landing.task, this.parts.tasks.find).some(({ id }) => !ahead.includes(id));
      if (waits && landing !== this.members[0]) continue;
      const { request } = landing;
      const committing = () => landing.commitWorktrees(ahead).catch((error: unknown) => refusedMessage(error, request));
      if (await this.#ends(landing, committing)) continue;
      // Whatever is in its way is met again, and explained, when it lands by itself.
      const layer = await this.#layer(landing, stack.at(-1)).catch(() => undefined);
      this.signal.throwIfAborted();
      if (layer) stack.push(layer);
      else await landing.amend({ alone: true, step: 'It does not fit on the others, so it will be tried by itself' });
    }
    return stack;
  }

  /** Says whether a step has ended a task's landing, by failing or with a setback. */
  async #ends({ id }: LandingTask, step: () => Promise<Setback | undefined>): Promise<boolean> {
    const ending = await step().catch((error: unknown) => ({ error }));
    this.signal.throwIfAborted();
    if (ending) this.#endings.set(id, ending);
    return ending !== undefined;
  }

  /** Gives nothing if the task conflicts with what is below it. */
  async #layer(landing: LandingTask, below: Layer | undefined): Promise<Layer | undefined> {
    const bases = new Map(below?.bases);
    const moves: Record<string, string> = {};
    const targets = await landing.targets((repo) => bases.get(repo)?.commit);
    for (const target of targets.filter(({ hasWork }) => hasWork)) {
      const { git, repo, head, branch } = target;
      const { tip, commit: before = tip } = bases.get(repo.path) ?? { tip: target.tip };
      const update = await updateFor(target);
      const { tree, conflicts } =
        update === undefined ? { tree: await git.treeOf(head), conflicts: [] } : await git.merge(head, update);
      if (conflicts.length > 0) return undefined;
      await git.assertMovable(branch, before, tree);
      const commit = await resultOf(target, tree, landing.request);
      await landing.noteDropped(target);
      moves[repo.path] = commit;
      bases.set(repo.path, { path: repo.path, branch, tip, commit });
    }
    const { tree, diff } = landing.task.review;
    return { landing, reading: { tree, diff }, moves, bases };
  }

  async #land(stack: readonly Layer[]): Promise<void> {
    const [passing, failed] = await this.#longestPassing(stack);
    const [good, [suspect, ...rest]] = [stack.slice(0, passing), stack.slice(passing)];
    const breaks = failed && suspect && (await this.#blame(suspect.landing, good.at(-1), failed));
    for (const { landing } of good) await this.#ends(landing, () => landing.assertUntouched());
    const moved = this.#endings.size === 0 && (await this.parts.background.beforeClosing(this.#move(good)));
    if (moved) await this.#finish(good);

    // It is brought up to date and checked in its own worktree, which is where it will have to be mended.
    if (moved && suspect && failed) {
      const text = `Of ${count(stack.length, 'task')} that were checked together, it is the first with which the check fails: ${failed.command}`;
      this.parts.ledger.note(suspect.landing.id, { kind: 'decision', text, detail: failed.failure.output });
      await suspect.landing.amend({ alone: true, breaks });
    }
    for (const { landing } of (moved ? rest : stack).filter((layer) => !this.#endings.has(layer.landing.id))) {
      const failedBatches = (landing.request.failedBatches ?? 0) + 1;
      await landing.amend({ failedBatches, alone: failedBatches >= MAX_FAILED_BATCHES, step: undefined });
    }
  }

  /** Halves the stack. Gives how many of its first tasks pass together, and the check that fails with one more. */
  async #longestPassing(stack: readonly Layer[]): Promise<[number, FailedCheck | undefined]> {
    let failed = await this.#firstFailing(stack, `Checking ${count(stack.length, 'task')} together`);
    let [passing, failing] = [failed ? 0 : stack.length, stack.length];
    while (failing - passing > 1) {
      const middle = Math.floor((passing + failing) / 2);
      const step = `Looking for the task at fault, with the first ${middle} of ${stack.length}`;
      const found = await this.#firstFailing(stack.slice(0, middle), step);
      if (found) [failing, failed] = [middle, found];
      else passing = middle;
    }
    return [passing, failed];
  }

  /**
   * A task's own worktree may hold what its commits lack, such as a package, and so pass. The failure stands all the
   * same if setup made the workspace and the check passes there without the task. Otherwise its own worktree decides.
   */
  async #blame(suspect: LandingTask, below: Layer | undefined, failed: FailedCheck): Promise<LandingRequest['breaks']> {
    const { failure, ...check } = failed;
    const passesWithout = async () =>
      this.#passes.has(keyOf(check)) ||
      !(await this.#run(suspect, below, [check], 'Checking without the task at fault'));
    if (hasSetup(suspect.task) && (await passesWithout())) return { ...check, failure };
    return keyOf(check) === keyOf(checkOf(suspect.task)) ? undefined : check;
  }

  async #firstFailing(layers: readonly Layer[], step: string): Promise<FailedCheck | undefined> {
    const all = layers.flatMap(({ landing }) => checkOf(landing.task) ?? []);
    const distinct = [...new Map(all.map((check) => [keyOf(check), check])).values()];
    const top = layers.at(-1);
    return top && distinct.length > 0 ? this.#run(top.landing, top, distinct, step) : undefined;
  }

  /** Runs checks on a layer's result, or on the bases, in a workspace like this task's that nothing else has run in. */
  async #run({ task, at }: LandingTask, top: Layer | undefined, toRun: readonly CheckToRun[], step: string) {
    const { environments, scratch, workspaces, checks, tasks, checkpoints } = this.parts;
    const repos = await Promise.all(
      task.workspace.repos.map(async (repo) => {
        const commit = top?.bases.get(repo.path)?.commit ?? (await baseTip(at(repo.path), { repo }));
        return { ...repo, baseBranch: undefined, baseCommit: commit ?? repo.baseCommit };
      }),
    );
    const seed = { ...task, spec: { ...task.spec, cwd: undefined } };
    const model = { seed, repos, secrets: await environments.read(task.id) };
    return scratch.use('Check before landing', model, async (id): Promise<FailedCheck | undefined> => {
      if (hasSetup(task)) this.#say(`${step}: running setup`);
      await workspaces.prepare(id, this.signal);
      for (const check of toRun) {
        this.#say(`${step}: ${oneLine(check.command, 80)}`);
        const before = tasks.get(id);
        const { ok, ending, output } = await checks.runToLand(before, check, 'batch', this.signal);
        if (!ok) return { ...check, failure: { ending, output } };
        const left = await workspaces.checkpoint(id, 'After the check');
        const changes = await checkpoints.changesBetween(before, before.review.tree ?? '', left);
        const rewritten = pathsOf(changes.filter(({ status }) => status !== 'added'));
        // What passed is then not what would land.
        if (rewritten.length > 0)
          throw new DroverError('changed_while_landing', `the check changed ${nameFiles(rewritten)}.`);
        this.#passes.set(keyOf(check), output);
      }
      return undefined;
    });
  }

  /** Says whether every base was still where the check had it. */
  async #move(layers: readonly Layer[]): Promise<boolean> {
    const top = layers.at(-1);
    if (!top) return true;
    const { at } = top.landing;
    const bases = [...top.bases.values()];
    for (const { path, branch, tip, commit } of bases) {
      if ((await at(path).resolve(BRANCHES + branch)) !== tip) return false;
      await at(path).assertMovable(branch, tip, commit);
    }
    this.signal.throwIfAborted();
    const lastMoves = Object.fromEntries(bases.map(({ path, commit }) => [path, commit]));
    const step = `Moving ${bases.map(({ branch }) => branch).join(' and ')} for ${count(layers.length, 'task')}`;
    await Promise.all(layers.map(({ landing, moves }) => landing.amend({ moves, lastMoves, step })));
    for (const { path, branch, tip, commit } of bases) {
      // With no signal: stopping git halfway through the user's checkout would be worse than landing.
      if (commit !== tip && !(await at(path).moveBranch(branch, tip, commit))) {
        await Promise.all(layers.map(({ landing }) => landing.amend({ moves: undefined, lastMoves: undefined })));
        return false;
      }
      await Promise.all(
        layers.flatMap(({ landing, moves: { [path]: own } }) => (own ? landing.markLanded(path, own) : [])),
      );
    }
    return true;
  }

  async #finish(layers: readonly Layer[]): Promise<void> {
    const { clock, ledger } = this.parts;
    const top = layers.at(-1);
    if (!top) return;
    const pushes = top.landing.task.review.landing?.push;
    const pushFault = pushes ? await pushBases(top.landing.at, [...top.bases.values()], this.signal) : undefined;
    for (const { landing, reading } of layers) {
      const { review } = landing.task;
      const output = this.#passes.get(keyOf(checkOf(landing.task)));
      const text = `The check passed on its base with ${count(layers.length, 'task')} added together.`;
      if (output !== undefined) ledger.note(landing.id, { kind: 'check', text, detail: output });
      // Its own last check may have been before the user's edits.
      const isNews = output !== undefined && checkStanding(review) !== 'passed';
      const pass = { outcome: 'passed', tree: reading.tree ?? '', session: '', atMs: clock.now() } as const;
      const check = isNews && { check: { ...pass, output } };
      this.#endings.set(landing.id, { landed: true, reading: { ...reading, ...check }, pushFault });
    }
  }

  #say(step: string): void {
    for (const landing of this.members) if (!landing.task.review.landing?.alone) landing.say(step);
  }
}
