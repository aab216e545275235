import { randomUUID } from 'node:crypto';
import { basename, dirname, join } from 'node:path';
import type { Files } from '../../../src/engine/ports/executor';

/** Files in memory. Those methods that the port lacks are for tests and the other fakes, and return at once. */
export class FakeFiles implements Files {
  readonly #files = new Map<string, { content: string; modifiedAtMs: number }>();
  readonly #folders = new Set<string>();

  constructor(private readonly clock) {}

  text = (path) => this.#files.get(path)?.content;
  has = (path) => this.#files.has(path) || this.#folders.has(path);

  /** Every file below a folder, by its path from there. */
  under(folder): Record<string, string> {
    const paths = [...this.#files.keys()].filter((path) => path.startsWith(`${folder}/`)).sort();
    return Object.fromEntries(paths.map((path) => [path.slice(folder.length + 1), this.text(path)]));
  }

  put(folder, files) {
    this.#addFolder(folder);
    for (const [name, content] of Object.entries(files)) {
      const path = join(folder, name);
      this.#addFolder(dirname(path));
      this.#files.set(path, { content: String(content), modifiedAtMs: this.clock.now() });
    }
  }

  delete(top) {
    for (const paths of [this.#files, this.#folders])
      for (const path of paths.keys()) if (path === top || path.startsWith(`${top}/`)) paths.delete(path);
  }

  read = async (path) => Buffer.from(this.#files.get(this.#existing(path)).content);
  exists = async (path) => this.has(path);
  realPath = async (path) => this.#existing(path);
  makeFolder = async (path) => this.#addFolder(path);
  remove = async (path) => this.delete(path);

  async write(path, content) {
    this.#existing(dirname(path));
    this.put('/', { [path]: content });
  }

  async *readFrom(path, start) {
    yield (await this.read(path)).subarray(start);
  }

  async list(folder) {
    this.#existing(folder);
    const inside = [...this.#folders, ...this.#files.keys()].filter((path) => dirname(path) === folder);
    return inside.map((path) => ({ name: basename(path), kind: this.#files.has(path) ? 'file' : 'folder' }));
  }

  async stat(path) {
    return { size: (await this.read(path)).length, modifiedAtMs: this.#files.get(path).modifiedAtMs };
  }

  async makeTemporaryFolder(prefix) {
    const path = `/temporary/${prefix}${randomUUID()}`;
    this.#addFolder(path);
    return path;
  }

  #addFolder(path) {
    for (let folder = path; folder !== '/'; folder = dirname(folder)) this.#folders.add(folder);
  }

  #existing(path) {
    if (this.has(path)) return path;
    throw Object.assign(new Error(`ENOENT: no such file or directory, '${path}'`), { code: 'ENOENT' });
  }
}
