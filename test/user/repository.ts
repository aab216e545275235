// Reads a repository's own files, since starting git for each look would take longer than all that Drover does.
// These repositories are too small to be packed, and their trees have no folders.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inflateSync } from 'node:zlib';
import { git } from '../support/scratch';
import { type Files, keyOf, markersIn, wordsIn } from './files';

const ID_BYTES = 20;

interface Commit {
  id: string;
  subject: string;
  parents: string[];
  files: Files;
  key: string;
  words: string[];
  markers: string[];
}

export class Repository {
  readonly #commits = new Map<string, Commit>();
  readonly #blobs = new Map<string, string>();
  #index;

  constructor(readonly gitDir) {}

  text = (path) => readFileSync(join(this.gitDir, path), 'utf8').trim();
  tip = () => this.commit(this.text('refs/heads/trunk'));

  /** What all the refs point at. Reflogs do not count, since git deletes what only they hold. */
  refs() {
    const entries = readdirSync(join(this.gitDir, 'refs'), { recursive: true, withFileTypes: true });
    const files = entries.filter((entry) => entry.isFile() && !entry.name.endsWith('.lock'));
    const values = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8').trim());
    return values.filter((value) => !value.startsWith('ref:'));
  }

  /** These commits and all before them. */
  history(...tips): Commit[] {
    const ids = new Set(tips);
    for (const id of ids) for (const parent of this.commit(id).parents) ids.add(parent);
    return [...ids].map((id) => this.commit(id));
  }

  commit(id): Commit {
    if (!this.#commits.has(id)) {
      const [header, subject] = this.#object(id)
        .toString()
        .split(/\n\n(.*)/);
      const [tree, ...parents] = [...header.matchAll(/^(?:tree|parent) (\w+)$/gm)].map((match) => match[1]);
      const files = this.#tree(tree);
      const facts = { key: keyOf(files), words: wordsIn(files), markers: markersIn(files) };
      this.#commits.set(id, { id, subject, parents, files, ...facts });
    }
    return this.#commits.get(id);
  }

  /** The files in the index. */
  staged(): Files {
    const bytes = readFileSync(join(this.gitDir, 'index'));
    if (!this.#index?.bytes.equals(bytes)) {
      const entries = git(this.gitDir, 'ls-files', '--format=%(path) %(objectname)').split('\n');
      const files = entries.map((entry) => entry.split(' ')).map(([path, id]) => [path, this.#blob(id)]);
      this.#index = { bytes, files: Object.fromEntries(files) };
    }
    return this.#index.files;
  }

  /** What a git that was cut short leaves, and which would stop the user's next command. */
  leftovers = () =>
    ['index.lock', 'HEAD.lock', 'refs/heads/trunk.lock', 'MERGE_HEAD'].filter((path) =>
      existsSync(join(this.gitDir, path)),
    );

  #tree(id) {
    const files = {};
    for (let rest = this.#object(id); rest.length > 0;) {
      const idAt = rest.indexOf(0) + 1;
      const path = rest.toString('utf8', rest.indexOf(' ') + 1, idAt - 1);
      files[path] = this.#blob(rest.toString('hex', idAt, idAt + ID_BYTES));
      rest = rest.subarray(idAt + ID_BYTES);
    }
    return files;
  }

  #blob(id) {
    if (!this.#blobs.has(id)) this.#blobs.set(id, this.#object(id).toString());
    return this.#blobs.get(id);
  }

  #object(id) {
    const stored = inflateSync(readFileSync(join(this.gitDir, 'objects', id.slice(0, 2), id.slice(2))));
    return stored.subarray(stored.indexOf(0) + 1);
  }
}
