// A forge in memory, for decisions. What GitHub and gh really do is tested in test/systems.
import { DroverError } from '../../../src/base/errors';
import type { Forge } from '../../../src/engine/ports/forge';

const SITE = 'https://forge.test/shop';

export const MAINTAINER = { login: 'mona', isBot: false, writes: true };
export const STRANGER = { login: 'sam', isBot: false, writes: false };
const USER = { login: 'me', isBot: false, writes: true };

export class FakeForge implements Forge {
  readonly templates = ['TEMPLATE.md'];
  readonly tokenVariables = ['FORGE_TOKEN'];
  readonly issues = [];
  readonly pulls = [];
  /** Every call, as `{name, atMs, args, environment}`. */
  readonly calls = [];
  /** The `ForgeTrouble` that every call fails with, while it is set. */
  trouble;
  /** By name: runs once, when that call has had its effect and before it returns. */
  readonly after = {};
  /** Whether the base has a rule for auto-merge to wait for. */
  hasRules = true;
  /** By commit. */
  readonly #failed = new Map();
  #serial = 0;

  constructor(
    private readonly git,
    private readonly clock,
  ) {}

  locate = (url) => ({ repository: SITE, number: Number(url.split('/').at(-1)) });
  route = (_remotes, tracked) => ({ base: tracked, head: tracked });
  callsOf = (name) => this.calls.filter((call) => call.name === name);

  async open(_folder, environment) {
    const calls = Object.entries(this.#calls).map(([name, call]) => {
      const guarded = async (...args) => {
        this.calls.push({ name, atMs: this.clock.now(), args, environment });
        if (this.trouble) throw new DroverError('gh_failed', `The forge says: ${this.trouble.trouble}.`, this.trouble);
        const result = await call(...args);
        const then = this.after[name];
        delete this.after[name];
        await then?.();
        return result;
      };
      return [name, guarded];
    });
    return Object.fromEntries(calls);
  }

  addIssue(fields = {}) {
    const number = ++this.#serial;
    const known = { number, url: `${SITE}/issues/${number}`, reference: `#${number}`, isOpen: true, isForeign: false };
    const text = { title: 'The gate squeaks', body: 'Oil it.', author: MAINTAINER, comments: [], labels: [] };
    return this.issues[this.issues.push({ ...known, ...text, ...fields }) - 1];
  }

  headOf = (pull) => pull.mergedAt ?? this.git.remote.get(pull.head);
  filesOn = (branch) => this.git.at('/repo').filesAt(this.git.remote.get(branch));

  /** Someone else's commit on a branch of the remote. */
  push(branch, files) {
    const tree = this.git.add({ files: { ...this.filesOn(branch), ...files } });
    const commit = this.git.commit(tree, [this.git.remote.get(branch)], 'Their change');
    this.git.remote.set(branch, commit);
    return commit;
  }

  fail(pull, name, fields = {}) {
    const check = { name, summary: `${name} went wrong`, log: name, failsOnBase: false, ...fields };
    const others = (this.#failed.get(this.headOf(pull)) ?? []).filter((each) => each.name !== name);
    this.#failed.set(this.headOf(pull), [...others, check]);
  }

  say(pull, author, text, fields = {}) {
    const id = `c${++this.#serial}`;
    const comment = { id, author, text, url: `${pull.url}#${id}`, atMs: this.clock.now(), settled: false, ...fields };
    return pull.comments[pull.comments.push(comment) - 1];
  }

  postsOn = (pull) => pull.comments.filter(({ author }) => author === USER).map(({ text }) => text);

  /** With a merge commit. Squashing needs real git. */
  async merge(pull) {
    const sides = [this.git.remote.get(pull.base), this.headOf(pull)];
    const { tree } = await this.git.at('/repo').merge(...sides);
    Object.assign(pull, { state: 'merged', mergedAt: sides[1], mergeCommit: this.git.commit(tree, sides, 'Merge') });
    this.git.remote.set(pull.base, pull.mergeCommit);
  }

  #pull = (url) => this.pulls.find((pull) => pull.url === url);

  #feedback(pull) {
    const head = this.headOf(pull);
    return structuredClone({ head, failed: this.#failed.get(head) ?? [], comments: pull.comments });
  }

  async #sighting(pull) {
    const { state, draft, base, autoMerge, mergeCommit, checks, review } = pull;
    const [head, tip] = [this.headOf(pull), this.git.remote.get(base)];
    const clashes = state === 'open' && (await this.git.at('/repo').merge(tip, head)).conflicts.length > 0;
    const merging = clashes ? { mergeable: 'conflict', conflictsWith: tip } : { mergeable: 'yes' };
    const status = { state, draft, head, baseBranch: base, checks, review, autoMerge, mergeCommit, ...merging };
    return { status, version: JSON.stringify(this.#feedback(pull)) };
  }

  readonly #calls = {
    issues: ({ labels }) =>
      this.issues
        .filter((issue) => labels.every((label) => issue.labels.includes(label)))
        .map(({ number, url, title, author, labels }) => ({ number, url, title, author: author.login, labels })),
    issue: (written) => this.issues.find(({ number, url }) => [String(number), url].includes(written)),
    openPullRequest: ({ head, base, title, body, draft }) => {
      const url = `${SITE}/pull/${++this.#serial}`;
      this.pulls.push({ url, head, base, title, body, draft, state: 'open', autoMerge: false, comments: [] });
      return url;
    },
    findPullRequest: ({ head }) => this.pulls.findLast((pull) => pull.head === head)?.url,
    look: async (urls) =>
      new Map(await Promise.all(urls.map(async (url) => [url, await this.#sighting(this.#pull(url))]))),
    feedback: (url) => this.#feedback(this.#pull(url)),
    failureLog: (_url, log) => `the log of ${log}`,
    comment: (url, body) => void this.say(this.#pull(url), USER, body),
    enableAutoMerge: (url) => {
      this.#pull(url).autoMerge = this.hasRules;
      return this.hasRules ? 'on' : 'needless';
    },
    merge: (url) => this.merge(this.#pull(url)),
  };
}
