// A repository on the stand-in for GitHub: a bare git repository, with its issues, pull requests and checks. Its methods
// are what other people do there. `graph.ts` shows it as GitHub's API would.
import { join } from 'node:path';
import { commitFiles, git, scratch } from '../scratch';
import { refusal } from './schema';

export const VIEWER = 'me';

let serial = 0;
const nextId = () => ++serial;
/** A second apart, so that they have an order. */
const nextTime = () => new Date(Date.UTC(2030, 0, 1) + 1000 * nextId()).toISOString();

export class HostedRepository {
  readonly issues = [];
  readonly pulls = [];
  /** By commit. */
  readonly checks = new Map();
  /** By login. `rita` is a member of the organisation who can only read. Anyone else is a stranger. */
  permissions = { [VIEWER]: 'WRITE', mona: 'WRITE', rita: 'READ' };
  /** What its branches need before a merge. */
  rules = { checks: [], approval: false };
  readonly bare: string;
  #branches;
  #clone;
  readonly #merges = new Map();

  constructor(
    root: string,
    readonly host: string,
    readonly owner: string,
    readonly name: string,
    readonly defaultBranch: string,
  ) {
    this.bare = join(root, owner, `${name}.git`);
    git(root, 'init', '-q', '--bare', '-b', defaultBranch, this.bare);
  }

  get url() {
    return `https://${this.host}/${this.owner}/${this.name}`;
  }

  get remoteUrl() {
    return `git@${this.host}:${this.owner}/${this.name}.git`;
  }

  canWrite = (login) => ['WRITE', 'MAINTAIN', 'ADMIN'].includes(this.permissions[login]);

  /** One request sees one state of the branches, and asks git for it once. */
  forgetBranches() {
    this.#branches = undefined;
  }

  knownTip(branch) {
    const list = () => git(this.bare, 'for-each-ref', '--format=%(refname:short) %(objectname)', 'refs/heads');
    this.#branches ??= new Map(
      list()
        .split('\n')
        .map((line) => line.split(' ')),
    );
    return this.#branches.get(branch);
  }

  tip(branch) {
    this.forgetBranches();
    return this.knownTip(branch);
  }

  /** A pull request's commit is kept after its branch has gone, and stays as it was once it has merged. */
  knownHead(pull) {
    const tip = pull.state === 'OPEN' ? pull.from.knownTip(pull.branch) : undefined;
    if (tip && tip !== pull.head && pull.from !== this)
      git(this.bare, 'fetch', '-q', pull.from.bare, `+refs/heads/${pull.branch}:refs/pull/${pull.number}/head`);
    return (pull.head = tip ?? pull.head);
  }

  headOf(pull) {
    for (const each of [this, pull.from]) each.forgetBranches();
    return this.knownHead(pull);
  }

  /** The tree of merging it, or nothing if that conflicts. */
  mergedTree(pull) {
    const sides = [this.knownTip(pull.base), this.knownHead(pull)];
    if (!this.#merges.has(String(sides))) {
      try {
        this.#merges.set(String(sides), git(this.bare, 'merge-tree', '--write-tree', ...sides));
      } catch {
        this.#merges.set(String(sides), undefined);
      }
    }
    return this.#merges.get(String(sides));
  }

  verdictOf(pull) {
    const counted = pull.reviews.filter(
      ({ by, state }) => this.canWrite(by) && ['APPROVED', 'CHANGES_REQUESTED'].includes(state),
    );
    return counted.at(-1)?.state;
  }

  meetsRules(pull) {
    const checks = this.checks.get(this.knownHead(pull)) ?? [];
    const passes = (name) => checks.findLast((check) => check.name === name)?.conclusion === 'SUCCESS';
    return this.rules.checks.every(passes) && (!this.rules.approval || this.verdictOf(pull) === 'APPROVED');
  }

  #numbered = () => this.issues.length + this.pulls.length + 1;
  #said = (by, body) => ({ id: `C${nextId()}`, by, body, createdAt: nextTime() });

  openIssue({ by = 'mona', title, body = '', labels = [] }) {
    const number = this.#numbered();
    const issue = { ...this.#said(by, body), number, title, labels, state: 'OPEN', comments: [] };
    return this.issues[this.issues.push({ ...issue, url: `${this.url}/issues/${number}` }) - 1];
  }

  openPull({ from = this, branch, base, title, body = '', draft = false }) {
    if (!from.tip(branch)) throw refusal('UNPROCESSABLE', "Head sha can't be blank, Head ref must be a branch");
    if (this.pulls.some((pull) => pull.state === 'OPEN' && pull.from === from && pull.branch === branch))
      throw refusal('UNPROCESSABLE', `A pull request already exists for ${from.owner}:${branch}.`);
    const number = this.#numbered();
    const pull = {
      ...this.#said(VIEWER, body),
      number,
      url: `${this.url}/pull/${number}`,
      from,
      branch,
      base,
      title,
      draft,
    };
    return this.pulls[this.pulls.push({ ...pull, state: 'OPEN', comments: [], reviews: [], threads: [] }) - 1];
  }

  /** On an issue or a pull request. A login that ends in `[bot]` is a bot's. */
  comment(subject, by, body) {
    return subject.comments[subject.comments.push(this.#said(by, body)) - 1];
  }

  /** `lines` are `{path, line, body}`, in the files as the pull request now has them. */
  review(pull, by, { state = 'COMMENTED', body = '', lines = [] }) {
    const commit = this.headOf(pull);
    const threads = lines.map(({ path, line, body }) => {
      const upTo = git(this.bare, 'show', `${commit}:${path}`).split('\n').slice(0, line);
      const diffHunk = [`@@ -0,0 +1,${line} @@`, ...upTo.map((text) => `+${text}`)].join('\n');
      return { path, line, commit, isResolved: false, comments: [{ ...this.#said(by, body), diffHunk }] };
    });
    pull.threads.push(...threads);
    pull.reviews.push({ ...this.#said(by, body), state });
    this.autoMerge();
    return threads;
  }

  /** A job of GitHub Actions, or with `isStatus` another service's. With no `conclusion` it is still running. */
  report(commit, { name, conclusion, summary = '', log = '', isStatus = false }) {
    const check = { id: nextId(), name, conclusion, summary, log, isStatus, startedAt: nextTime() };
    this.checks.set(commit, [...(this.checks.get(commit) ?? []).filter((each) => each.name !== name), check]);
    this.autoMerge();
  }

  /** Someone else's clone, on the latest commit of a branch. */
  checkOut(branch) {
    if (!this.#clone) git((this.#clone = scratch('clone')), 'clone', '-q', this.bare, '.');
    git(this.#clone, 'fetch', '-q');
    git(this.#clone, 'checkout', '-qB', branch, `origin/${branch}`);
    return this.#clone;
  }

  push(branch, files, message = 'Make a suggestion') {
    const commit = commitFiles(this.checkOut(branch), files, message);
    git(this.#clone, 'push', '-q', 'origin', branch);
    return commit;
  }

  merge(pull, method = 'SQUASH') {
    const [head, base] = [this.headOf(pull), this.tip(pull.base)];
    const tree = this.mergedTree(pull);
    if (!tree || pull.state !== 'OPEN') throw refusal('UNPROCESSABLE', 'Pull Request is not mergeable');
    const parents = (method === 'MERGE' ? [base, head] : [base]).flatMap((parent) => ['-p', parent]);
    const mergeCommit = git(this.bare, 'commit-tree', tree, ...parents, '-m', `${pull.title} (#${pull.number})`);
    git(this.bare, 'update-ref', `refs/heads/${pull.base}`, mergeCommit, base);
    git(pull.from.bare, 'update-ref', '-d', `refs/heads/${pull.branch}`);
    Object.assign(pull, { state: 'MERGED', mergeCommit });
    for (const [, number] of pull.body.matchAll(/\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d+)/gi))
      for (const issue of this.issues) if (issue.number === Number(number)) issue.state = 'CLOSED';
    this.forgetBranches();
  }

  /** Merges those that were waiting for their rules to be met. */
  autoMerge() {
    for (const pull of this.pulls.filter(({ state, autoMerge }) => state === 'OPEN' && autoMerge))
      if (this.headOf(pull) && this.meetsRules(pull) && this.mergedTree(pull)) this.merge(pull, pull.autoMerge);
  }
}
