// Decides from what each test file imports which files share a process, which go first, and what must be installed.
import { readdirSync, readFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { build } from 'esbuild';

/** A file needs a thing if it, or a file under test/ that it imports, has this text. */
const SIGNS = {
  editor: /\b(startWorkbench|runInExtensionHost)\(/,
  vsix: /await startWorkbench\(/,
  agents: /\bcliEnvironment\(/,
  acpClis: /\bwithAcpClis\b/,
  command: /\bdrover\.cjs\b/,
  // An import whose path is worked out as the test runs cannot be compiled beforehand.
  typescript: /\bimport\([^']/,
  lfs: /'lfs'/,
  crypt: /'crypt'/,
  ps: /'ps'/,
  gh: /\bfindRecentGh\(/,
  bubblewrap: /\bwithBubblewrap\b/,
};

/** The tests whose coverage .c8rc.json checks. Counting slows a process, so they have their own. */
export const COVERED = 'test/unit/respawn';

const takesLong = (need) => ['editor', 'agents', 'command'].includes(need);

/** So many quick files in one process make a long job. */
const MANY_FILES = 5;

/** The test files in test/systems or outside it, that match any of the filters. `slow` keeps only those, or only the others. */
export const testFiles = (root, { systems = false, slow = undefined, filters = [] } = {}) =>
  readdirSync(join(root, 'test'), { withFileTypes: true })
    .filter((entry) => entry.isDirectory() && !entry.name.endsWith('clis') && (entry.name === 'systems') === systems)
    .flatMap(({ name }) => readdirSync(join(root, 'test', name), { recursive: true }).map((path) => join(name, path)))
    .map((path) => `test/${path.replaceAll(sep, '/')}`)
    .filter((path) => path.endsWith('.test.ts'))
    .filter((path) => slow === undefined || slow === path.endsWith('.slow.test.ts'))
    .filter((path) => filters.length === 0 || filters.some((filter) => path.includes(filter)))
    .sort();

/** Gives a function that lists a file with all that it imports, however indirectly. The product's files are left out. */
async function readImports(root, files) {
  const { metafile } = await build({
    stdin: { contents: files.map((file) => `import ${JSON.stringify(`./${file}`)};`).join('\n'), resolveDir: root },
    absWorkingDir: root,
    external: ['./src/*'],
    packages: 'external',
    platform: 'node',
    format: 'esm',
    bundle: true,
    metafile: true,
    write: false,
    logLevel: 'silent',
  });
  return (file) => {
    const found = new Set([file]);
    for (const each of found) {
      for (const { path, external } of metafile.inputs[each].imports) if (!external) found.add(path);
    }
    return [...found];
  };
}

/**
 * The jobs that run these files, a process each, with the `needs` of each. Starting with the long ones keeps the last
 * minutes from being spent on one file: editors, then other long jobs, then the rest, each with most code first.
 * In a `full` run, the demonstrations that it lengthens come next to the editors.
 */
export async function planJobs(root, files, { full = false } = {}) {
  const withImports = await readImports(root, files);
  const jobs = new Map();
  for (const file of files) {
    const sources = withImports(file).filter((path) => path.startsWith('test/'));
    const texts = sources.map((path) => readFileSync(join(root, path), 'utf8'));
    const needs = Object.keys(SIGNS).filter((need) => texts.some((text) => SIGNS[need].test(text)));
    const folder = file.startsWith(`${COVERED}/`) ? COVERED : file.split('/', 2).join('/');
    // Loading takes longer than the other files do, so those of a folder share a process.
    const name = needs.some(takesLong) && !folder.startsWith('test/unit') ? file : folder;
    const job = jobs.get(name) ?? { name, files: [], needs: new Set(), size: 0 };
    job.files.push(file);
    for (const need of needs) job.needs.add(need);
    const ownCode = texts.filter((_, index) => !sources[index].startsWith('test/support/')).join('');
    job.size += ownCode.length;
    job.isLengthened ||= full && ownCode.includes('DROVER_TEST_FULL');
    job.waits = name === file;
    jobs.set(name, job);
  }
  const isLong = (job) => [...job.needs].some(takesLong) || job.files.length >= MANY_FILES;
  const rank = (job) => (job.needs.has('editor') ? 0 : job.isLengthened ? 1 : isLong(job) ? 2 : 3);
  return [...jobs.values()].sort((one, other) => rank(one) - rank(other) || other.size - one.size);
}
