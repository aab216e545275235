import { join } from 'node:path';
import { DroverError, messageOf } from '../../base/errors';
import { head } from '../../base/text';
import type { Files } from '../ports/executor';

const MAX_PATHS = 300;
const MAX_DEPTH = 3;
const MAX_QUOTED = 3000;
const MAX_FILE_BYTES = 1_000_000;
const SKIPPED = /^(\..*|node_modules|dist|build|out|target|vendor|coverage|venv|__pycache__)$/;
/** Files that say what a project is and how it is tested. No other file's content is shown to the model. */
const DESCRIPTIVE =
  /^(readme(\.\w+)?|(agents|claude|gemini)\.md|package\.json|pyproject\.toml|cargo\.toml|go\.mod|makefile)$/i;

interface Entry {
  readonly path: string;
  readonly isFile: boolean;
}

/** What a model is shown of a repository: its upper folders, and the start of the files that describe it. */
export async function sketchRepository(files: Files, folder: string): Promise<string> {
  const entries: Entry[] = [];
  for (let level = [''], depth = 0; depth < MAX_DEPTH && entries.length < MAX_PATHS; depth += 1) {
    const found = (await Promise.all(level.map((inner) => list(files, folder, inner))))
      .flat()
      .slice(0, MAX_PATHS - entries.length);
    entries.push(...found);
    level = found.map(({ path }) => path).filter((path) => path.endsWith('/'));
  }
  const quoted: Record<string, string> = {};
  // Only plain files, since a link could lead out of the repository.
  for (const { path } of entries.filter(({ path, isFile }) => isFile && DESCRIPTIVE.test(path))) {
    if ((await files.stat(join(folder, path))).size < MAX_FILE_BYTES)
      quoted[path] = head((await files.read(join(folder, path))).toString(), MAX_QUOTED);
  }
  return JSON.stringify({ paths: entries.map(({ path }) => path).sort(), files: quoted });
}

async function list(files: Files, folder: string, inner: string): Promise<Entry[]> {
  try {
    return (await files.list(join(folder, inner)))
      .filter(({ name }) => !SKIPPED.test(name))
      .map(({ name, kind }) => ({ path: `${inner}${name}${kind === 'folder' ? '/' : ''}`, isFile: kind === 'file' }));
  } catch (error) {
    if (inner) return [];
    throw new DroverError(
      'folder_unreadable',
      `Cannot read ${folder}: ${messageOf(error)}. Open the repository and try again.`,
    );
  }
}
