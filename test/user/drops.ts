// What people have dropped from the base, here and on the remote: commits, and the words that only those held.
import assert from 'node:assert/strict';

const SIDES = ['local', 'remote'];

const contentOf = (commits) => new Set(commits.flatMap(({ id, words }) => [id, ...words]));
const without = (some, others) => [...some].filter((each) => !others.has(each));

export class Drops {
  readonly #sides;

  constructor(repositories) {
    const sideOf = (name) => ({ name, repository: repositories[name], dropped: new Set(), copied: new Set() });
    this.#sides = SIDES.map(sideOf);
    for (const side of this.#sides) read(side);
  }

  changedByHand() {
    for (const side of this.#sides) {
      const before = side.history;
      const { gone, added } = read(side);
      for (const each of gone) side.dropped.add(each);
      // Whoever pulls or pushes a dropped commit has taken it back.
      for (const each of added) side.dropped.delete(each);
      const shared = contentOf(side.history.filter((commit) => before.includes(commit)));
      for (const word of without(contentOf(before), shared)) if (side.content.has(word)) side.copied.add(word);
    }
  }

  verify() {
    const [local, remote] = this.#sides;
    // An amend or a rebase makes a new commit of the same words, and that one nobody has dropped.
    const copies = new Set(this.#sides.flatMap(({ copied, content }) => [...copied].filter((it) => content.has(it))));
    for (const side of this.#sides) {
      const { gone, added } = read(side);
      const back = without(added, copies).filter((each) => local.dropped.has(each) || remote.dropped.has(each));
      assert.deepEqual(back, [], `Dropped: ${back} came back on the ${side.name} base.`);
      // Only a landing that pushes rewrites anything: it rebases the user's commits on the remote.
      const lost = side === remote ? gone : without(gone, remote.dropped).filter((word) => /^(base|mate)/.test(word));
      assert.deepEqual(lost, [], `Lost: ${lost} went from the ${side.name} base.`);
    }
  }
}

function read(side) {
  const { repository, content: before = new Set() } = side;
  side.history = repository.history(repository.tip().id);
  side.content = contentOf(side.history);
  return { gone: without(before, side.content), added: without(side.content, before) };
}
