import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../base/errors';
import { Lanes } from '../../base/lanes';
import { MINUTE_MS } from '../../base/time';
import { isMerged, pullRequestsOf } from '../../core/forge/concerns';
import { afterLook } from '../../core/forge/news';
import type { Feedback } from '../../core/forge/pull-request';
import { isWatched } from '../../core/forge/views';
import type { Task } from '../../core/task/task';
import type { Forge, ForgeRepository, Sighting } from '../ports/forge';
import { Alarm } from '../state/alarm';
import { merged } from '../state/change';
import type { State } from '../state/state';
import { stored } from '../state/values';
import { troubleIn, type Access, type Caller } from './access';
import { feedbackOf, notice } from './changes';

/** After failures the wait doubles up to this, so that a network or a login that is back is soon found. */
const LONGEST_WAIT_MS = 10 * MINUTE_MS;

interface Watched {
  readonly task: string;
  readonly folder: string;
  readonly url: string;
  /** On the forge. */
  readonly repository: string;
}

interface Rhythm {
  lookedAtMs: number;
  failures: number;
  isLooking: boolean;
  /** Whose login is used. It moves on after a failure, since each task keeps its own environment. */
  turn: number;
}

interface Parts extends Pick<State, 'clock' | 'tasks' | 'values' | 'ledger' | 'notifier' | 'background' | 'settings'> {
  readonly forge: Forge;
  readonly access: Access;
  readonly isDispatching: () => boolean;
}

/** Looks at all of a repository's pull requests together, and stores what it sees. It acts on nothing. */
export class Watcher {
  readonly #byTask = new Map<string, readonly Watched[]>();
  readonly #rhythms = new Map<string, Rhythm>();
  readonly #fresh = new Set<string>();
  /** By repository, so that an older sighting is never stored over a newer one. */
  readonly #lanes = new Lanes();
  readonly #alarm: Alarm;

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {
    this.#alarm = new Alarm(parts.clock, () => this.plan(), signal);
  }

  readonly isFresh = (url: string): boolean => this.#fresh.has(url);

  update(task: Task): void {
    const watched = this.#watchedOf(task);
    const before = this.#byTask.get(task.id) ?? [];
    if (isDeepStrictEqual(watched, before)) return;
    for (const { url } of before) if (!watched.some((each) => each.url === url)) this.#fresh.delete(url);
    if (watched.length > 0) this.#byTask.set(task.id, watched);
    else this.#byTask.delete(task.id);
    this.plan();
  }

  /** Begins the looks that are due, and sets the alarm for the next. */
  plan(): void {
    const { clock, background, settings, access, isDispatching } = this.parts;
    const all = isDispatching() ? [...this.#byTask.values()].flat() : [];
    if (all.length === 0) return this.#alarm.set(undefined);
    const everyMs = settings().pullRequestSeconds * 1000;
    const later: number[] = [];
    for (const name of new Set(all.map(({ repository }) => repository))) {
      const rhythm = this.#rhythms.get(name) ?? { lookedAtMs: -Infinity, failures: 0, isLooking: false, turn: 0 };
      this.#rhythms.set(name, rhythm);
      if (rhythm.isLooking) continue;
      const waitMs = Math.max(everyMs, Math.min(LONGEST_WAIT_MS, everyMs * 2 ** rhythm.failures));
      const dueAtMs = Math.max(rhythm.lookedAtMs + waitMs, access.pausedUntilMs);
      const group = all.filter(({ repository }) => repository === name);
      if (dueAtMs > clock.now()) later.push(dueAtMs);
      else background.run(this.#lookInTurn(group, rhythm));
    }
    this.#alarm.set(Math.min(...later));
  }

  /** Looks at one task's pull requests now. Rejects if that fails. */
  async lookAt(task: Task, caller: Caller): Promise<void> {
    for (const watched of this.#watchedOf(task)) {
      await this.#look([watched], watched, caller);
      const rhythm = this.#rhythms.get(watched.repository);
      if (rhythm) rhythm.failures = 0;
    }
    this.plan();
  }

  #watchedOf(task: Task): Watched[] {
    return (isWatched(task) ? pullRequestsOf(task) : []).flatMap((own) => {
      const { url } = own.pr;
      const repository = isMerged(own) ? undefined : this.parts.forge.locate(url)?.repository;
      return repository === undefined ? [] : [{ task: task.id, folder: own.repo.path, url, repository }];
    });
  }

  async #lookInTurn(group: readonly Watched[], rhythm: Rhythm): Promise<void> {
    rhythm.isLooking = true;
    try {
      await this.#look(group, group[rhythm.turn % group.length] as Watched, { signal: this.signal });
      rhythm.failures = 0;
    } catch {
      // Each of its tasks shows why.
      rhythm.failures++;
      rhythm.turn++;
    } finally {
      Object.assign(rhythm, { isLooking: false, lookedAtMs: this.parts.clock.now() });
      if (!this.signal.aborted) this.plan();
    }
  }

  #look(group: readonly Watched[], login: Watched, caller: Caller): Promise<void> {
    const { access } = this.parts;
    return this.#lanes.run(login.repository, async () => {
      try {
        await access.forge(login.task, login.folder, caller, async (site) => {
          const urls = group.map(({ url }) => url);
          const sightings = await site.look(urls, caller.signal);
          // One at a time, as GitHub asks.
          for (const watched of group) await this.#read(site, watched, sightings.get(watched.url) ?? {}, caller);
        });
      } catch (error) {
        caller.signal.throwIfAborted();
        const passes = ['limit', 'offline'].includes(troubleIn(error).trouble ?? '');
        // One notice stands for them all.
        for (const [index, watched] of group.entries())
          await this.#store(watched, { problem: messageOf(error) }, undefined, !passes && index === 0);
        throw error;
      }
    });
  }

  async #read(site: ForgeRepository, watched: Watched, sighting: Sighting, { signal }: Caller): Promise<void> {
    const { tasks, values } = this.parts;
    const { status, version = '' } = sighting;
    const known = feedbackOf(values, tasks.get(watched.task))[watched.url];
    if (status?.state !== 'open' || version === (known?.version ?? '')) return this.#store(watched, sighting);
    if (!version) return this.#store(watched, sighting, { version, head: status.head, failed: [], comments: [] });
    const feedback = await site.feedback(watched.url, signal).catch((error: unknown) => {
      if (troubleIn(error).trouble !== 'refused') throw error;
      return messageOf(error);
    });
    if (typeof feedback === 'string') return this.#store(watched, { status, problem: feedback });
    return this.#store(watched, sighting, { ...feedback, version });
  }

  async #store({ task: id, url }: Watched, sighting: Sighting, read?: Feedback, tells = true): Promise<void> {
    const { tasks, values, ledger, notifier, settings } = this.parts;
    const task = tasks.get(id);
    const own = pullRequestsOf(task).find(({ pr }) => pr.url === url);
    if (!own) return;
    const all = feedbackOf(values, task);
    const look = { ...sighting, before: all[url], read };
    const { pr, feedback, news } = afterLook(task, own, look, settings().trustedReviewers);
    const isNewProblem = tells && pr.problem !== undefined && pr.problem !== own.pr.problem;
    const notices = [...news, ...(isNewProblem ? [pr.problem] : [])].map((text) => notice(text, url));

    // Its base can be changed on the forge.
    const branch = sighting.status?.baseBranch;
    const was = own.row.published;
    const published = was && branch !== undefined ? { ...was, base: { ...was.base, branch } } : was;

    const wasFresh = this.#fresh.has(url);
    if (sighting.status) this.#fresh.add(url);
    else this.#fresh.delete(url);
    // What was read back from the store has no field that is undefined.
    if (read || JSON.stringify([pr, published]) !== JSON.stringify([own.pr, own.row.published])) {
      const change = { rows: { [own.repo.path]: { pullRequest: pr, published } } };
      const said = read && feedback && stored.feedback(id).set({ ...all, [url]: feedback });
      await ledger.commit(id, merged(change, { values: said }, ...notices));
    } else if (!wasFresh || pr.replies?.length) notifier.changed(id);
  }
}
