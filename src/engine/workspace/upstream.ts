import { DroverError, messageOf } from '../../base/errors';
import { count, nameFiles } from '../../base/text';
import type { Task } from '../../core/task/task';
import { trackingRef } from '../../core/workspace/refs';
import type { Repo } from '../../core/workspace/workspace';
import type { Checkout, Upstream } from '../ports/git';
import type { Change } from '../state/change';
import type { State } from '../state/state';
import { droppedIn, localPast, remotePast } from './dropped';
import { HOOK_LIMIT_MS } from './own-work';

/** Batches that are still starting their tasks. An older one is fetched for again. */
const REMEMBERED = 50;

/** A base's upstream, which has commits that the base lacks. */
interface Ahead {
  readonly name: string;
  readonly commit: string;
  readonly commits: number;
  /** The base has nothing that the upstream lacks, and has never dropped what it lacks itself. */
  readonly canFollow: boolean;
}

/** Compares a base with its upstream, which is fetched once for each batch. */
export class Upstreams {
  readonly #fetched = new Map<string, Promise<Upstream | undefined>>();

  constructor(private readonly parts: Pick<State, 'ledger' | 'settings'>) {}

  /** Where a task starts, given where its base is, and what it is to say of that. */
  async startOf(git: Checkout, task: Task, repo: Repo): Promise<{ repo: Repo; change: Change }> {
    const { upstream: wanted } = this.parts.settings();
    const ahead = wanted === 'off' || task.scratch ? undefined : await this.#ahead(git, task, repo);
    if (!ahead) return { repo: { ...repo, fromUpstream: undefined }, change: {} };
    const behind = `${repo.baseBranch ?? ''} is ${count(ahead.commits, 'commit')} behind ${ahead.name}`;
    if (wanted === 'start' && ahead.canFollow) {
      const notes = [{ kind: 'decision', text: `Started from ${ahead.name}, because ${behind}` } as const];
      return { repo: { ...repo, baseCommit: ahead.commit, fromUpstream: true }, change: { notes } };
    }
    const why = wanted === 'start' ? ', and the two have parted' : '';
    const text = `When it started, ${behind.replace(' is ', ' was ')}${why}. It has only what was in ${repo.baseBranch ?? ''}.`;
    const warning = [task.warning, text].filter(Boolean).join(' ');
    return {
      repo: { ...repo, fromUpstream: undefined },
      change: { task: { warning }, notes: [{ kind: 'warning', text }] },
    };
  }

  async #ahead(git: Checkout, task: Task, { path, baseBranch, baseCommit }: Repo): Promise<Ahead | undefined> {
    if (baseBranch === undefined) return undefined;
    // Each firing of a schedule has its first one's batch.
    const key = JSON.stringify([task.series === undefined ? task.batch.key : task.id, path, baseBranch]);
    if (!this.#fetched.has(key)) this.#fetched.set(key, this.#fetch(git, task, baseBranch));
    for (const oldest of this.#fetched.keys()) if (this.#fetched.size > REMEMBERED) this.#fetched.delete(oldest);
    const upstream = await this.#fetched.get(key);
    const commit = upstream && (await git.resolve(trackingRef(upstream)));
    if (!upstream || commit === undefined || commit === baseCommit) return undefined;
    const { length: commits } = await git.commits(commit, [baseCommit]);
    if (commits === 0) return undefined;
    const canFollow =
      (await git.isAncestor(baseCommit, commit)) && !(await wasDropped(git, baseBranch, baseCommit, commit));
    return { name: `${upstream.remote}/${upstream.branch}`, commit, commits, canFollow };
  }

  /** Offline, what was last fetched has to do. */
  async #fetch(git: Checkout, { id }: Task, branch: string): Promise<Upstream | undefined> {
    const upstream = await git.upstream(branch).catch(() => undefined);
    if (!upstream) return undefined;
    await git.fetch(upstream, { unattended: true }).catch((error: unknown) => {
      const text = `Went on without fetching ${upstream.remote}/${upstream.branch}, which could not be reached`;
      this.parts.ledger.note(id, { kind: 'decision', text, detail: messageOf(error) });
    });
    return upstream;
  }
}

const wasDropped = async (git: Checkout, branch: string, tip: string, commit: string): Promise<boolean> =>
  (await droppedIn(git, commit, [tip], [await localPast(git, branch)])).length > 0;

/**
 * The base's `tip`, with the upstream's commits that a task started from. Without them they would pass for dropped, or
 * for the task's own. If either side has dropped them since, they stay out.
 */
export async function withUpstreamStart(git: Checkout, repo: Repo, tip: string): Promise<string> {
  const { fromUpstream, baseBranch: branch, baseCommit: start } = repo;
  if (!fromUpstream || branch === undefined || (await git.isAncestor(start, tip))) return tip;
  const { now: [theirs] = [] } = await remotePast(git, await git.upstream(branch));
  if (theirs === undefined || !(await git.isAncestor(start, theirs)) || (await wasDropped(git, branch, tip, start)))
    return tip;
  if (await git.isAncestor(tip, start)) return start;
  const { tree, conflicts } = await git.merge(tip, start);
  if (conflicts.length === 0) return git.author(tree, [tip, start], `Merge the upstream into ${branch}`, HOOK_LIMIT_MS);
  const message = `it started from the upstream of ${branch}, which now conflicts with ${branch} in ${nameFiles(conflicts)}. Pull, then try again.`;
  throw new DroverError('base_diverged', message);
}
