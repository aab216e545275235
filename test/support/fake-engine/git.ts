// As much of git as worktrees, checkpoints, commits and the forecast need. Landing is tested on real git, in test/git.
import { createHash } from 'node:crypto';
import { DroverError } from '../../../src/base/errors';
import { MARKER_PATTERN } from '../../../src/core/review/markers';
import type { Git } from '../../../src/engine/ports/git';

const HEADS = 'refs/heads/';
const linesOf = (text = '') => text.split('\n').filter(Boolean);
const pathsIn = (...trees) => [...new Set(trees.flatMap(Object.keys))].sort();

export class FakeGit implements Git {
  /** By id: a tree is `{files}`, and a commit is `{tree, parents, subject, atMs}`. */
  objects = new Map();
  /** By folder: `{branch, refs}`. The worktrees of one repository share their `refs`. */
  checkouts = new Map();
  /** The branches of `origin` with their commits, once a test has given the repository that remote. */
  remote: Map<string, string> | undefined;

  constructor(
    readonly files,
    readonly clock,
  ) {}

  at = (folder) => new FakeCheckout(this, folder);
  letGo = () => undefined;
  version = async () => '2.45.0';

  /** Makes a repository with one commit, on `trunk`. */
  init(folder, files = { 'README.md': '# Sample\n' }) {
    this.files.put(folder, files);
    const head = this.commit(this.add({ files: this.files.under(folder) }), [], 'Start');
    this.checkouts.set(folder, { branch: 'trunk', refs: new Map([[`${HEADS}trunk`, head]]) });
    return folder;
  }

  add(object) {
    const id = createHash('sha1').update(JSON.stringify(object)).digest('hex');
    this.objects.set(id, object);
    return id;
  }

  commit(tree, parents, message) {
    return this.add({ tree, parents, subject: message.split('\n')[0], atMs: this.clock.now() });
  }

  /** The commit and all before it, the nearest first. */
  history(commit) {
    const found = new Set([commit]);
    for (const each of found) for (const parent of this.objects.get(each).parents) found.add(parent);
    return [...found];
  }
}

/** When the engine comes to call another method of `Checkout`, add it here. Until then the call fails its test. */
class FakeCheckout {
  constructor(
    private readonly git: FakeGit,
    private readonly folder: string,
  ) {}

  /** For tests: the files of a branch, a commit or a tree. */
  filesAt(revision): Record<string, string> {
    return this.git.objects.get(this.#tree(revision)).files;
  }

  locate = async () => ({ root: this.folder, head: this.#head, branch: this.#own.branch });
  resolve = async (revision) => this.#id(revision);
  treeOf = async (revision) => this.#tree(revision);
  setRef = async (ref, commit) => void this.#own.refs.set(ref, commit);
  deleteRefs = async (refs) => refs.forEach((ref) => this.#own.refs.delete(ref));
  isAncestor = async (ancestor, commit) => this.git.history(commit).includes(ancestor);
  join = async (tree, parents, message) => this.git.commit(tree, parents, message);

  author = this.join;
  fileAt = async (revision, path) =>
    path in this.filesAt(revision) ? Buffer.from(this.filesAt(revision)[path]) : undefined;
  unmergedFiles = async () => this.#own.merging?.conflicts ?? [];
  messages = async (tip, without) =>
    (await this.commits(tip, without)).map(({ id }) => this.git.objects.get(id).subject).reverse();
  remotes = async () => (this.git.remote ? [{ name: 'origin', url: 'fake', takesPushes: false, settings: {} }] : []);
  upstream = async (branch) => this.git.remote && { remote: 'origin', branch };

  // These repositories have no reflogs, submodules, locks or ignored files.
  unpublishedWork = async () => undefined;
  commitsTouching = async () => [];
  formerTips = async () => [];
  commitsMadeOn = async () => [];
  recentWork = async () => [];
  isLinked = async () => true;
  checkOutChanged = async () => undefined;
  populate = async () => undefined;
  unsavedRepositories = async () => [];
  clearStaleLocks = async () => [];
  copyLocalFiles = async () => [];
  tryHooks = async () => undefined;
  trySigning = async () => 'off';

  // What setup writes is tested on real git.
  leaveOutCopies = async () => undefined;
  pointingBack = async () => [];
  beforeSetup = async () => undefined;
  afterSetup = async () => [];
  largerThan = async () => [];

  async refs(prefix) {
    const found = [...this.#own.refs].filter(([ref]) => ref.startsWith(prefix));
    const refs = found.map(([ref, commit]) => {
      const { subject, atMs } = this.git.objects.get(commit);
      return { name: ref.slice(prefix.length), commit, subject, atMs };
    });
    return refs.sort((one, other) => other.atMs - one.atMs);
  }

  async mergeBases(commit, others) {
    const theirs = new Set(others.flatMap((other) => this.git.history(other)));
    const shared = this.git.history(commit).filter((each) => theirs.has(each));
    return shared.slice(0, 1);
  }

  async commits(tip, without) {
    const before = new Set(without.flatMap((other) => this.git.history(other)));
    const ids = this.git.history(tip).filter((id) => !before.has(id));
    return ids.reverse().map((id) => ({ id, parents: this.git.objects.get(id).parents }));
  }

  async subjects(from, to, limit) {
    const before = from ? this.git.history(this.#id(from)) : [];
    const commits = this.git.history(this.#id(to)).filter((commit) => !before.includes(commit));
    return commits.slice(0, limit).map((commit) => this.git.objects.get(commit).subject);
  }

  async worktrees() {
    const { refs } = this.#own;
    const linked = [...this.git.checkouts].filter(([, checkout]) => checkout.refs === refs);
    const missing = (path) => !this.git.files.has(path);
    return linked.map(([path, { branch }]) => ({ path, branch, commit: this.#id(branch), missing: missing(path) }));
  }

  async addWorktree(path, { branch, commit, create }) {
    const { refs } = this.#own;
    if (create) refs.set(HEADS + branch, commit);
    this.git.checkouts.set(path, { branch, refs });
    this.git.files.put(path, this.filesAt(branch));
  }

  async removeWorktree(path) {
    this.git.checkouts.delete(path);
    this.git.files.delete(path);
  }

  async scan({ untracked = [], unchanged = [] } = {}) {
    const head = this.#head;
    const [now, before] = [this.git.files.under(this.folder), this.filesAt(head)];
    const paths = pathsIn(now, before).filter((path) => !untracked.includes(path));
    const tree = this.#addTree(paths, (path) => (unchanged.includes(path) ? before : now)[path]);
    const { merging } = this.#own;
    return {
      tree,
      head,
      parents: merging ? [head, merging.commit] : [head],
      dirty: !!merging || tree !== this.#tree(head),
    };
  }

  async snapshot(label, exclusions) {
    const scan = await this.scan(exclusions);
    return { ...scan, commit: this.git.commit(scan.tree, scan.parents, label) };
  }

  async commitAll(message, _limitMs, exclusions) {
    const { dirty, commit } = await this.snapshot(message, exclusions);
    if (dirty) await this.setRef(HEADS + this.#own.branch, commit);
    this.#own.merging = undefined;
    return dirty;
  }

  async fetch({ remote, branch }) {
    const commit = this.git.remote.get(branch);
    if (commit) await this.setRef(`refs/remotes/${remote}/${branch}`, commit);
    return commit;
  }

  async push(commit, { branch }) {
    const before = this.git.remote.get(branch);
    if (before && !(await this.isAncestor(before, commit)))
      throw new DroverError('push_failed', 'It is no fast-forward.');
    this.git.remote.set(branch, commit);
  }

  async mergeIn(commit, message) {
    const isAhead = await this.isAncestor(this.#head, commit);
    const { tree, conflicts } = await this.merge(this.#head, commit);
    const marked = conflicts.map((path) => [path, '<<<<<<< ours\none\n=======\nother\n>>>>>>> theirs\n']);
    this.git.files.put(this.folder, { ...this.filesAt(tree), ...Object.fromEntries(marked) });
    if (conflicts.length > 0) this.#own.merging = { commit, conflicts };
    else
      await this.setRef(
        HEADS + this.#own.branch,
        isAhead ? commit : this.git.commit(tree, [this.#head, commit], message),
      );
    return conflicts;
  }

  async changes(from, to) {
    const [before, after] = [this.filesAt(from), this.filesAt(to)];
    const countOnlyIn = (one, other) => linesOf(one).filter((line) => !linesOf(other).includes(line)).length;
    const paths = pathsIn(before, after).filter((path) => before[path] !== after[path]);
    return paths.map((path) => ({
      path,
      status: path in before ? (path in after ? 'modified' : 'deleted') : 'added',
      added: countOnlyIn(after[path], before[path]),
      removed: countOnlyIn(before[path], after[path]),
      binary: false,
    }));
  }

  /** Each changed file's lines that have gone and come, in place of hunks. */
  async patch(from, to) {
    const [before, after] = [this.filesAt(from), this.filesAt(to)];
    const onlyIn = (sign, one, other) =>
      linesOf(one).flatMap((line) => (linesOf(other).includes(line) ? [] : sign + line));
    const lines = (await this.changes(from, to)).flatMap(({ path }) => [
      `+++ b/${path}`,
      ...onlyIn('-', before[path], after[path]),
      ...onlyIn('+', after[path], before[path]),
    ]);
    return lines.map((line) => `${line}\n`).join('');
  }

  async restoreFiles(from, to) {
    for (const path of Object.keys(this.filesAt(from))) this.git.files.delete(`${this.folder}/${path}`);
    this.git.files.put(this.folder, this.filesAt(to));
  }

  runByGit = async () => [];
  hunks = async () => [];
  holds = async (revision, path) => path in this.filesAt(revision);

  async markerLines(revision, paths, pattern = MARKER_PATTERN) {
    const files = this.filesAt(revision);
    const isMarker = (line) => new RegExp(pattern).test(line);
    const found = paths.map((path) => [path, linesOf(files[path]).filter(isMarker)]);
    return new Map(found.filter(([, lines]) => lines.length > 0));
  }

  /** File by file: one that both sides have changed, each in its own way, conflicts and stays ours. */
  async merge(ourSide, theirSide, given) {
    const start = given ?? (await this.mergeBases(ourSide, [theirSide]))[0];
    const [ours, theirs, base] = [ourSide, theirSide, start].map((revision) => this.filesAt(revision));
    const paths = pathsIn(ours, theirs);
    return {
      tree: this.#addTree(paths, (path) => (ours[path] === base[path] ? theirs : ours)[path]),
      conflicts: paths.filter((path) => new Set([ours[path], theirs[path], base[path]]).size === 3),
    };
  }

  get #own() {
    const checkout = this.git.files.has(this.folder) && this.git.checkouts.get(this.folder);
    if (!checkout) throw new DroverError('not_a_repository', `${this.folder} is not the top of a fake checkout.`);
    return checkout;
  }

  get #head() {
    return this.#id(this.#own.branch);
  }

  #id(revision) {
    const { refs } = this.#own;
    return this.git.objects.has(revision) ? revision : (refs.get(revision) ?? refs.get(HEADS + revision));
  }

  #tree(revision) {
    const id = this.#id(revision);
    return this.git.objects.get(id).tree ?? id;
  }

  #addTree(paths, contentOf) {
    const entries = paths.map((path) => [path, contentOf(path)]).filter(([, content]) => content !== undefined);
    return this.git.add({ files: Object.fromEntries(entries) });
  }
}
