// Keeps one worktree alike on both sides. The local one is the record: it gets all that the far one has, and then the far
// one gets whatever else it has.
import { randomUUID } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { DroverError } from '../../base/errors';
import type { Lanes } from '../../base/lanes';
import { nameFiles } from '../../base/text';
import { BRANCHES, privateRefs, recoveryRef } from '../../core/workspace/refs';
import type { InventoryRow, Repo } from '../../core/workspace/workspace';
import type { Checkout } from '../../engine/ports/git';
import type { MirrorScan, MirrorState } from '../../engine/ports/mirroring';
import { copyFiles, disk } from './disk';
import { placeGone, type FarSide } from './far-side';
import { shortHash } from './paths';
import type { MirrorRecord, RecordFile } from './record';

/** A try fails only if a file is written in the moment between being read and being replaced. */
const MAX_TRIES = 5;

export interface MirrorParts {
  readonly task: string;
  readonly repo: Repo;
  readonly row: InventoryRow & { readonly worktree: string };
  /** Git in the user's checkout, and in the local worktree. */
  readonly checkout: Checkout;
  readonly git: Checkout;
  readonly far: FarSide;
  readonly record: RecordFile;
  readonly there: (path: string) => string;
  /** The far folder for packs on their way. */
  readonly parcels: string;
  /** Tasks that start together on a host send it their repository one at a time, so that only the first has much to send. */
  readonly lanes: Lanes;
  readonly warn: (id: string, text: string) => Promise<void>;
}

export const mirrorRef = (task: string): string => `${privateRefs(task)}mirror`;

const objectsOf = ({ tree, head, merging }: MirrorState): string[] => [tree, head, ...merging];
const stateOf = ({ tree, head, merging }: MirrorState): MirrorState => ({ tree, head, merging });
const isSame = (one: MirrorState, other: MirrorState) => objectsOf(one).join() === objectsOf(other).join();

export class Mirror {
  readonly #far: { task: string; repo: string; worktree: string };

  constructor(private readonly parts: MirrorParts) {
    const { task, there, repo, row } = parts;
    this.#far = { task, repo: there(repo.path), worktree: there(row.worktree) };
  }

  /** Nothing, if the local worktree has been built again since. */
  get #record(): MirrorRecord | undefined {
    const { record, row } = this.parts;
    const found = record.place?.mirrors[row.worktree];
    return found?.build === row.build ? found : undefined;
  }

  /** Gets the far worktree's objects, and changes no file. Gives how that stands, unless nothing is new. */
  async fetch(): Promise<MirrorScan | undefined> {
    const known = this.#record;
    if (!known) return undefined;
    const theirs = await this.parts.far.call('scan', this.#far);
    if (!theirs) throw placeGone('its folder has gone');
    if (!objectsOf(theirs).every((id) => /^[0-9a-f]{40,64}$/.test(id))) throw new Error('The worker named no objects.');
    if (!known.offered && isSame(theirs, known.agreed)) return undefined;
    await this.#receive(objectsOf(theirs), objectsOf(known.agreed));
    return theirs;
  }

  /** Merges what was fetched into the local worktree. It needs no far side, and can be done twice. */
  async takeIn(theirs: MirrorScan): Promise<void> {
    const { git, checkout } = this.parts;
    const known = this.#record;
    if (!known) return;
    let ours = await git.scanMirror();
    const base = await this.#baseOf(known, theirs, ours);
    for (let tries = 1; !isSame(theirs, base); tries++, ours = await git.scanMirror()) {
      const to = { tree: await this.#mergedFiles(base, ours, theirs), ...(await this.#mergedHead(base, ours, theirs)) };
      const id = randomUUID();
      await this.#remember({ agreed: base, offered: { id, to: 'here', state: stateOf(theirs) } });
      if (await git.applyMirror({ id, from: ours, to })) break;
      if (tries === MAX_TRIES) throw keepsChanging(this.parts.row.worktree);
    }
    // Git would prune a tree that no ref holds.
    await checkout.setRef(mirrorRef(this.parts.task), await checkout.join(theirs.tree, [theirs.head], 'As mirrored'));
    await this.#remember({ agreed: stateOf(theirs) });
  }

  async push(tree?: string): Promise<void> {
    const { far, git, row } = this.parts;
    let known = this.#record ?? (await this.#create());
    let ours = await git.scanMirror();
    for (let tries = 1; known.offered ?? !isSame(ours, known.agreed); tries++) {
      if (known.offered || tries > 1) {
        const theirs = await this.fetch();
        if (theirs) await this.takeIn(theirs);
        [known, ours] = [this.#record ?? known, await git.scanMirror()];
      }
      const { agreed } = known;
      const refs = ours.head === agreed.head ? [] : await this.#baseRef();
      await this.#send([...objectsOf(ours), ...refs.map(([, id]) => id)], objectsOf(agreed));
      const [id, state] = [randomUUID(), stateOf(ours)];
      await this.#remember({ agreed, offered: { id, to: 'there', state } });
      const change = { id, from: agreed, to: state, branch: row.branch };
      const applied = await far.call('apply', { ...this.#far, change, refs });
      await this.#remember((known = { agreed: applied ? state : agreed }));
      if (!applied && tries === MAX_TRIES) throw keepsChanging(this.#far.worktree);
    }
    if (tree !== undefined && tree !== ours.tree) await this.#send([tree], objectsOf(ours));
  }

  /** Gives the far side the repository, as far as it lacks it, and a worktree at HEAD with the local files that were copied in. */
  async #create(): Promise<MirrorRecord> {
    const { far, git, checkout, row, lanes, repo } = this.parts;
    const [{ hooks, ...traits }, { head }, copies] = await Promise.all([checkout.traits(), git.state(), git.copies()]);
    const [tags, base, tree] = await Promise.all([checkout.tagsBefore(head), this.#baseRef(), checkout.treeOf(head)]);
    const refs = [...tags, ...base];
    await lanes.run(shortHash(JSON.stringify(far.place?.address), repo.path), async () => {
      const known = await checkout.present(await far.call('openRepository', { ...this.#far, traits }));
      await this.#send([head, ...refs.map(([, id]) => id)], known);
      await far.call('noteCommit', { ...this.#far, commit: head, refs });
      if (hooks) await this.#copyOut(hooks, join(this.#far.repo, '.git', 'hooks'), { pattern: '(?<!\\.sample)$' });
    });
    await far.call('checkOut', { ...this.#far, branch: row.branch ?? '', commit: head });
    await this.#copyOut(row.worktree, this.#far.worktree, { names: copies });
    const created = { agreed: { tree, head, merging: [] } };
    await this.#remember(created);
    return created;
  }

  /** The base branch is there too, so that the agent can compare with it. */
  async #baseRef(): Promise<[string, string][]> {
    const { repo, checkout } = this.parts;
    const tip = repo.baseBranch && (await checkout.resolve(BRANCHES + repo.baseBranch));
    return tip ? [[BRANCHES + (repo.baseBranch ?? ''), tip]] : [];
  }

  /** The latest state that both sides have had. An offer that was cut short counts as far as it got. */
  async #baseOf({ agreed, offered }: MirrorRecord, theirs: MirrorScan, ours: MirrorScan): Promise<MirrorState> {
    if (!offered) return agreed;
    const receiver = offered.to === 'here' ? ours : theirs;
    if (receiver.applied === offered.id) return offered.state;
    const tree = await this.parts.git.partlyApplied(agreed.tree, offered.state.tree, receiver.tree);
    return { ...(receiver.head === offered.state.head ? offered.state : agreed), tree };
  }

  async #mergedFiles(base: MirrorState, ours: MirrorState, theirs: MirrorState): Promise<string> {
    if (theirs.tree === base.tree || theirs.tree === ours.tree) return ours.tree;
    if (ours.tree === base.tree) return theirs.tree;
    const { checkout, warn } = this.parts;
    const { tree, conflicts } = await checkout.merge(ours.tree, theirs.tree, base.tree);
    if (conflicts.length === 0) return tree;
    const keep = async ({ tree: files, head }: MirrorState, label: string) =>
      this.#keep(await checkout.join(files, [head], label));
    const [yours, its] = [await keep(ours, 'Your edits'), await keep(theirs, "The task's edits")];
    await warn(
      `conflict-${ours.tree}`,
      `You and the task both changed ${nameFiles(conflicts, 3)}. Text files hold both between conflict markers, yours first. All of yours is kept as ${yours}, and all of its as ${its}.`,
    );
    return tree;
  }

  /** The task's commits are taken unless that would drop one that was made here. */
  async #mergedHead(base: MirrorState, ours: MirrorState, theirs: MirrorScan) {
    const { checkout, row, warn } = this.parts;
    const position = ({ head, merging }: MirrorState) => ({ head, merging });
    const isAlike = (one: MirrorState, other: MirrorState) => isSame({ ...one, tree: '' }, { ...other, tree: '' });
    if (isAlike(theirs, base) || isAlike(theirs, ours)) return position(ours);
    // Agents like to make a branch of their own. It counts if it only adds commits.
    const isOwn = isAlike(ours, base) && theirs.branch === row.branch;
    if (isOwn || (await checkout.isAncestor(ours.head, theirs.head))) return position(theirs);
    if (!(await checkout.isAncestor(theirs.head, ours.head))) {
      const text = `Its branch here and its commits on the executor went different ways. Those are kept as ${await this.#keep(theirs.head)}, and their changes are in its files.`;
      await warn(`commits-${theirs.head}`, text);
    }
    return position(ours);
  }

  async #keep(commit: string): Promise<string> {
    const ref = recoveryRef(this.parts.task, commit);
    await this.parts.checkout.setRef(ref, commit);
    return ref;
  }

  #remember(mirror: MirrorRecord): Promise<void> {
    const { record, row } = this.parts;
    return record.amend(({ mirrors }) => ({
      mirrors: { ...mirrors, [row.worktree]: { ...mirror, build: row.build } },
    }));
  }

  #send(wanted: readonly string[], known: readonly string[]): Promise<void> {
    const { checkout, far, parcels } = this.parts;
    return this.#withPack(wanted, known, async (folder, name) => {
      await checkout.writePack(join(folder, name), wanted, await checkout.present(known));
      await this.#copyOut(folder, parcels, { names: [name] });
      await far.call('readPack', { ...this.#far, file: join(parcels, name) });
    });
  }

  #receive(wanted: readonly string[], known: readonly string[]): Promise<void> {
    const { checkout, far, parcels } = this.parts;
    return this.#withPack(wanted, known, async (folder, name) => {
      const size = await far.call('writePack', { ...this.#far, file: join(parcels, name), wanted, known });
      await copyFiles({ disk: far.disk, folder: parcels }, { disk, folder }, [{ name, size, mode: 0o600 }]);
      await checkout.readPack(join(folder, name), 'task');
      await far.disk.discard({ path: join(parcels, name) });
    });
  }

  async #withPack(
    wanted: readonly string[],
    known: readonly string[],
    carry: (folder: string, name: string) => Promise<void>,
  ) {
    if (wanted.every((id) => known.includes(id))) return;
    const [folder, name] = [this.parts.record.folder, `${randomUUID()}.pack`];
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await carry(folder, name).finally(() => disk.discard({ path: join(folder, name) }));
  }

  async #copyOut(from: string, to: string, which: { names?: readonly string[]; pattern?: string }): Promise<void> {
    const files = await disk.list({ folder: from, ...which });
    await copyFiles({ disk, folder: from }, { disk: this.parts.far.disk, folder: to }, files);
  }
}

const keepsChanging = (folder: string) =>
  new DroverError('git_failed', `The files in ${folder} keep changing, so they could not be brought up to date.`);
