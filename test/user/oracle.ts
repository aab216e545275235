// The invariants. They are judged from the files on disk, the repositories and what the check saw, and never from
// Drover's own records.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { Drops } from './drops';
import { type Files, filesIn, keyOf, markersIn } from './files';
import { Repository } from './repository';

export class Oracle {
  readonly #local;
  readonly #drops;
  /** By worktree: its files as the user left them, until something else changes them. */
  readonly #edits = new Map<string, Files>();
  /** The edits that Drover or its agent has since written over, and those that the user has committed. */
  readonly #owed = new Map<string, string>();
  readonly #passes = new Set<string>();
  readonly #passedFiles = new Set<string>();
  /** Marker lines that are not new: the base has had them, or the user has said that they are meant. */
  readonly #meant = new Set<string>();
  #checkout;

  constructor(
    private readonly folder,
    remote,
  ) {
    this.#local = new Repository(join(folder, '.git'));
    this.#drops = new Drops({ local: this.#local, remote: new Repository(remote) });
    this.#checkout = this.#readCheckout();
  }

  /** Whether Drover has moved the base since this was last cleared. */
  baseMoved = false;
  /** Whether the landing under way may bring markers. */
  allowMarkers = false;

  /** Whatever changes outside `act` is Drover's doing. */
  byHand(act, worktree = undefined) {
    this.verify();
    const said = act();
    if (worktree) this.#edits.set(worktree, filesIn(worktree));
    this.#drops.changedByHand();
    this.#checkout = this.#readCheckout();
    return said;
  }

  committed = (worktree) => void this.#owed.set(keyOf(filesIn(worktree)), worktree);

  checkPassed(task, command, files) {
    this.#passes.add(`${task.id} ${command} ${keyOf(files)}`);
    this.#passedFiles.add(keyOf(files));
  }

  verify() {
    this.#verifyEdits();
    this.#drops.verify();
    this.#verifyCheckout();
  }

  /** `view` is from the list or the report, and `task` is what the user knows of it. */
  verifyReady(view, task) {
    const files = view.worktree && filesIn(view.worktree);
    if (!files) return assert.notEqual(view.outcome, 'ready', `Ready: ${task.name} has no files.`);
    const markers = markersIn(files);
    for (const marker of markers) task.markers.add(marker);
    // While it runs, the list gives its last result.
    if (view.state === 'running' || (view.check !== 'passed' && view.outcome !== 'ready')) return;
    const passed = this.#passes.has(`${task.id} ${task.check} ${keyOf(files)}`);
    assert.ok(passed, `Ready: "${task.check}" never passed on the files of ${task.name} (${view.state}).`);
    if (view.outcome !== 'ready' && view.markers) return;
    const isNew = (marker) => !this.#meant.has(marker) && !task.follows.some(({ markers }) => markers.has(marker));
    assert.deepEqual(markers.filter(isNew), [], `Ready: ${task.name} has new markers: ${markers}`);
  }

  #verifyEdits() {
    for (const [worktree, files] of this.#edits) {
      if (keyOf(filesIn(worktree)) === keyOf(files)) continue;
      this.#owed.set(keyOf(files), worktree);
      this.#edits.delete(worktree);
    }
    if (this.#owed.size === 0) return;
    const saved = new Set(this.#local.history(...this.#local.refs()).map(({ key }) => key));
    for (const [key, worktree] of this.#owed)
      assert.ok(saved.has(key) || keyOf(filesIn(worktree)) === key, `Lost: no ref holds the user's files ${key}`);
  }

  #readCheckout() {
    const local = this.#local;
    return { tip: local.tip(), staged: local.staged(), files: filesIn(this.folder, { ignored: true }) };
  }

  #verifyCheckout() {
    const [before, now] = [this.#checkout, this.#readCheckout()];
    this.#checkout = now;
    assert.equal(this.#local.text('HEAD'), 'ref: refs/heads/trunk', 'Checkout: it has left its branch.');
    assert.deepEqual(this.#local.leftovers(), [], `Checkout: git left ${this.#local.leftovers()}.`);
    const paths = [before, now].flatMap(({ tip, staged, files }) => Object.keys({ ...tip.files, ...staged, ...files }));
    for (const path of new Set(paths)) {
      const [was, is] = [before, now].map(({ tip, staged, files }) => [tip.files[path], staged[path], files[path]]);
      const edited = new Set(was).size > 1;
      const wanted = edited ? was : is.map(() => now.tip.files[path]);
      const what = edited ? `the user's edit to ${path} has changed` : `${path} is neither as it was nor landed`;
      assert.deepEqual(is, wanted, `Checkout: ${what}. Committed, staged and on disk: ${JSON.stringify(is)}`);
    }
    if (now.tip === before.tip) return;

    this.baseMoved = true;
    assert.ok(this.#passedFiles.has(now.tip.key), 'Ready: files have landed on which no check passed.');
    const markers = now.tip.markers.filter((marker) => !this.#meant.has(marker));
    assert.ok(this.allowMarkers || markers.length === 0, `Ready: markers have landed: ${markers}`);
    for (const marker of markers) this.#meant.add(marker);
  }
}
