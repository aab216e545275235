// `npm test`: installs what the suites need, builds, and runs them. `--slow` runs the *.slow.test.ts files instead,
// `--systems` test/systems, and the two together both. `--full` runs the usual and the slow, with the long demonstrations
// whole. Other arguments keep the files, slow or not, whose path has one of them: `npm test -- engine keeper/hooks`.
import { execFile } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { parseArgs, promisify } from 'node:util';
import { testsOnDesktop } from './editor/profile.js';
import { ensureInstalled } from './install.js';
import { runFiles, runJobs } from './test/run.js';

const root = join(import.meta.dirname, '..');

/** Gets what the jobs need, all at once, and gives the variables that tell the tests of it. */
async function provide(jobs) {
  const needed = (need) => jobs.some(({ needs }) => needs.has(need));
  const inBrowser = needed('editor') && !testsOnDesktop();
  const { onPath } = await import('./programs/sources.js');
  if (needed('ps') && !onPath('ps')) throw new Error('These tests need ps: `sudo apt-get install procps` on Debian.');
  const variables = {};
  async function build() {
    await promisify(execFile)(process.execPath, ['scripts/build.js'], { cwd: root });
    if (needed('vsix')) variables.DROVER_TEST_VSIX = await (await import('./package/vsix.js')).packageExtension();
  }
  const outcomes = await Promise.allSettled([
    build(),
    ensureInstalled({ clis: needed('agents'), acpClis: needed('acpClis') }),
    inBrowser && import('./programs/code-server.js').then(({ findCodeServer }) => findCodeServer()),
    inBrowser && import('./programs/chromium.js').then(({ findChromium }) => findChromium()),
    needed('bubblewrap') && import('./programs/bubblewrap.js').then(({ linkBubblewrap }) => linkBubblewrap()),
    needed('lfs') && import('./programs/git-lfs.js').then(({ linkGitLfs }) => linkGitLfs()),
    needed('crypt') && import('./programs/git-crypt.js').then(({ linkGitCrypt }) => linkGitCrypt()),
    // Where that fails, its suites say so themselves.
    needed('gh') &&
      import('./programs/gh.js').then((gh) => Promise.allSettled([gh.findRecentGh(), gh.findDebiansGh()])),
  ]);
  const faults = outcomes.flatMap(({ reason }) => reason?.message ?? []);
  if (faults.length > 0) throw new Error(faults.join('\n\n'));
  return variables;
}

/** Failures and skips are told again at the end, which is the part of a long log that gets kept and read. */
function summarise(results) {
  for (const { name, seconds } of results.toSorted((one, other) => other.seconds - one.seconds))
    console.log(`${String(seconds).padStart(5)} s  ${name}`);
  for (const { name, causes } of results.filter(({ failed }) => failed)) console.log(`FAILED ${name}\n${causes}`);
  const skipped = results.flatMap((result) => result.skipped);
  for (const reason of skipped) console.log(`SKIPPED ${reason}`);
  const total = (field) => results.reduce((sum, result) => sum + result[field], 0);
  const counts = `${total('passed')} passed, ${total('failed')} failed`;
  console.log(
    `${counts}${skipped.length > 0 ? `, ${skipped.length} skipped` : ''} (${Math.round(process.uptime())} s)`,
  );
  return total('failed') === 0;
}

async function test() {
  const options = { full: { type: 'boolean' }, slow: { type: 'boolean' }, systems: { type: 'boolean' } };
  const { values, positionals: filters } = parseArgs({ options, allowPositionals: true });
  const { full, systems } = values;
  const slow = values.slow ?? (full || filters.length > 0 ? undefined : false);
  await ensureInstalled();
  // Only now is there anything in node_modules to import.
  const { COVERED, planJobs, testFiles } = await import('./test/jobs.js');
  const { compileTests } = await import('./test/compile.js');
  const files = [
    ...(systems ? testFiles(root, { systems, filters }) : []),
    ...(systems && !values.slow ? [] : testFiles(root, { slow, filters })),
  ];
  if (files.length === 0) {
    const others = systems ? '`npm test` runs those outside' : '`npm run test:systems` runs those in';
    throw new Error(`No test file has "${filters.join('" or "')}" in its path. ${others} test/systems.`);
  }

  const jobs = await planJobs(root, files, { full });
  const [variables, compiledCopy] = await Promise.all([provide(jobs), compileTests(root, files)]);
  const env = { ...process.env, ...variables, ...(full && { DROVER_TEST_FULL: '1' }) };
  const results = await runJobs(jobs, availableParallelism(), async ({ name, files, needs, waits }) => {
    // Only a whole run can show the coverage that the respawn controller must have.
    const covered = name === COVERED && filters.length === 0;
    const compiled = !covered && !needs.has('typescript');
    const maySkip = name.startsWith('test/systems') && env.DROVER_REQUIRE_SYSTEMS !== '1';
    const options = { env, maySkip, covered, compiled, waits };
    const result = await runFiles(compiled ? files.map(compiledCopy) : files, options);
    console.log(`${result.failed ? 'FAILED' : 'ok'} ${name} (${result.seconds} s)\n${result.output}`);
    return { name, ...result };
  });
  return summarise(results);
}

try {
  process.exitCode = (await test()) ? 0 : 1;
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
