import { lstat, readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DroverError, messageOf } from '../../base/errors';
import { head } from '../../base/text';

const MAX_PATHS = 300;
const MAX_DEPTH = 3;
const MAX_QUOTED = 3000;
const MAX_FILE_BYTES = 1_000_000;
const UNTELLING = /^(\..*|node_modules|dist|build|out|target|vendor|coverage|venv|__pycache__)$/;
/** Files that say what a project is and how it is tested. No other file's content is shown to the model. */
const TELLING =
  /^(readme(\.\w+)?|(agents|claude|gemini)\.md|package\.json|pyproject\.toml|cargo\.toml|go\.mod|makefile)$/i;

/** What a model is shown of a repository: its upper folders, and the start of the files that describe it. */
export async function sketchRepository(folder: string): Promise<string> {
  const paths: string[] = [];
  for (let level = [''], depth = 0; depth < MAX_DEPTH && paths.length < MAX_PATHS; depth += 1) {
    const found = (await Promise.all(level.map((inner) => list(folder, inner))))
      .flat()
      .slice(0, MAX_PATHS - paths.length);
    paths.push(...found);
    level = found.filter((path) => path.endsWith('/'));
  }
  const quoted: Record<string, string> = {};
  for (const name of paths.filter((path) => TELLING.test(path))) {
    // A link could lead out of the repository.
    const file = await lstat(join(folder, name));
    if (file.isFile() && file.size < MAX_FILE_BYTES)
      quoted[name] = head(await readFile(join(folder, name), 'utf8'), MAX_QUOTED);
  }
  return JSON.stringify({ paths: paths.sort(), files: quoted });
}

async function list(folder: string, inner: string): Promise<string[]> {
  try {
    const entries = await readdir(join(folder, inner), { withFileTypes: true });
    return entries
      .filter(({ name }) => !UNTELLING.test(name))
      .map((entry) => `${inner}${entry.name}${entry.isDirectory() ? '/' : ''}`);
  } catch (error) {
    if (inner) return [];
    throw new DroverError(
      'folder_unreadable',
      `Cannot read ${folder}: ${messageOf(error)}. Open the repository and try again.`,
    );
  }
}
