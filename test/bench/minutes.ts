// What a user waits for longest: installs, and checks at landing. These need npm's registry or its cache.
import { execFile, execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { root } from '../cli/drover';
import { configured, running } from '../git/repositories';
import { trace } from '../support/engine';
import { bareEnvironment, git, repository, scratch, writeFiles } from '../support/scratch';
import { inTurns, median, nextEvent, timed, withDrover } from './measure';

const INSTALL = 'npm ci --ignore-scripts --prefer-offline --no-audit --no-fund';
const MANIFESTS = ['package.json', 'package-lock.json'];
const LONG_MS = 30 * 60_000;

const npmSettings = () =>
  Object.fromEntries(
    ['cache', 'registry'].map((name) => [
      `npm_config_${name}`,
      execFileSync('npm', ['config', 'get', name]).toString().trim(),
    ]),
  );
const shell = (script, cwd, env) => promisify(execFile)('bash', ['-ec', script], { cwd, env: bareEnvironment(env) });
const projectOf = (folder) => ({
  ...Object.fromEntries(MANIFESTS.map((name) => [name, readFileSync(join(folder, name), 'utf8')])),
  '.gitignore': 'node_modules\n',
  ...configured({ setup: [{ run: INSTALL, inputs: MANIFESTS }] }),
});
const row = (work, value, baseline, share, unit = 'ms') => ({
  ...{ work, value, unit, baseline },
  target: `at most ${share} of it`,
  met: value <= share * baseline.value,
});

/** With Drover's own packages. */
export function workspace() {
  const env = npmSettings();
  return withDrover({ files: projectOf(root), env }, async (drover) => {
    async function inDrover() {
      const ready = nextEvent(drover.api, ({ type }) => type === 'step.started');
      const queuedAt = performance.now();
      const id = await drover.add(running('touch work; du -sm node_modules'));
      const took = (await ready) - queuedAt;
      return { took, megabytes: parseInt((await drover.reach(id, 'review', LONG_MS)).summary) };
    }
    const { megabytes } = await inDrover();
    const byHand = () =>
      timed(() =>
        shell(`git worktree add -q --detach $TO; cd $TO; ${INSTALL}`, drover.repo, { ...env, TO: scratch() }),
      );
    const [ours, theirs] = await inTurns(3, async () => (await inDrover()).took, byHand);
    const baseline = { name: '`git worktree add` and `npm ci`', value: median(theirs) };
    return [row(`A later task's workspace ready, ${megabytes} MB of packages`, median(ours), baseline, 0.2)];
  });
}

export async function landing() {
  const runsFor = (faulty, together) =>
    withDrover({ settings: { concurrency: 4 } }, async (drover) => {
      const ran = trace();
      const check = `${ran.add('run')}; ! { test -e 0 && test -e ${faulty}; }`;
      const ids = await drover.submit([...Array(10).keys()].map((n) => running(`touch ${n}`, { check })));
      for (const id of ids) await drover.reach(id, 'review');
      writeFileSync(ran.file, '');
      for (const tasks of together ? [ids] : ids.map((id) => [id])) await drover.api.land({ tasks });
      return ran.lines().length;
    });
  const rows = [];
  // The fourth of ten takes the most halvings, and has tasks after it.
  for (const [work, faulty, most] of [
    ['Landing ten good tasks', 'none', 1],
    ['Landing ten, one at fault', 4, 8],
  ]) {
    const value = await runsFor(faulty, true);
    const baseline = { name: 'one at a time', value: await runsFor(faulty, false) };
    rows.push({ work, value, unit: 'checks', baseline, target: `at most ${most}`, met: value <= most });
  }
  return rows;
}

const [TASKS, AT_ONCE, CHECK] = [20, 4, 'node -e "require(\'mocha\')" && sleep 10'];

/** Each task is checked by itself, and again with the base merged in unless the base has not moved. */
const NIGHT_BY_HAND = `
  work() { git worktree add -qb t$1 $TO/$1 trunk && cd $TO/$1 && ${INSTALL} && touch $1 && git add -A && git commit -qm $1 && ${CHECK}; }
  land() {
    git -C $TO/$1 merge-base --is-ancestor trunk HEAD || (cd $TO/$1 && git merge -q --no-edit trunk && ${CHECK})
    git merge -q --ff-only t$1 && git worktree remove --force $TO/$1
  }
  export -f work
  seq ${TASKS} | xargs -P ${AT_ONCE} -I{} bash -c 'work {} >&2 && echo {}' | while read -r n; do land $n < /dev/null; done`;

export async function night() {
  const [env, folder] = [npmSettings(), scratch()];
  const { devDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const dependencies = Object.fromEntries(['mocha', 'eslint', 'prettier'].map((name) => [name, devDependencies[name]]));
  writeFiles(folder, { 'package.json': JSON.stringify({ dependencies }) });
  await shell('npm install --ignore-scripts --prefer-offline --no-audit', folder, env);
  const assertAllLanded = (repo) => {
    if (git(repo, 'ls-files', '[0-9]*').split('\n').length !== TASKS) throw new Error('Not every task landed.');
  };

  const ours = await withDrover({ files: projectOf(folder), env, settings: { concurrency: AT_ONCE } }, (drover) =>
    timed(async () => {
      const tasks = [...Array(TASKS).keys()].map((n) => running(`touch ${n}`, { check: CHECK, land: 'auto' }));
      let landed = 0;
      const all = nextEvent(drover.api, ({ type }) => type === 'task.landed' && ++landed === TASKS);
      await drover.submit(tasks);
      await all;
      assertAllLanded(drover.repo);
    }),
  );
  const repo = repository(projectOf(folder));
  const theirs = await timed(() => shell(NIGHT_BY_HAND, repo, { ...env, TO: scratch() }));
  assertAllLanded(repo);
  const baseline = { name: 'a shell script with worktrees', value: theirs / 1000 };
  return [
    row(`${TASKS} tasks from queued to landed, ${AT_ONCE} at a time, a 10 s check`, ours / 1000, baseline, 0.5, 's'),
  ];
}
