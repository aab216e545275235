// Work that must grow no faster than its size. Each is one command that hosts the engine itself, at two sizes.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { dismissUsers, shell, user } from '../cli/drover';
import { scratch, writeFiles } from '../support/scratch';
import { inTurns, median, timed } from './measure';

const run = promisify(execFile);
const numbers = (amount) => [...Array(amount).keys()];

/** Fields 14 to 17 are the ticks of the process and of the children that it has waited for. */
const REPORT = `process.on('exit', () => {
  const fs = require('node:fs');
  const ticks = fs.readFileSync('/proc/self/stat', 'utf8').split(') ')[1].split(' ').slice(11, 15);
  const seconds = ticks.reduce((sum, each) => sum + each / 100, 0);
  fs.writeFileSync(__dirname + '/used', JSON.stringify({ seconds, megabytes: process.resourceUsage().maxRSS / 1024 }));
});`;

async function used({ command, repo, env }, args, expected = 0) {
  const folder = scratch();
  writeFiles(folder, { 'report.cjs': REPORT });
  const options = { cwd: repo, env, maxBuffer: Infinity };
  const ended = await run(process.execPath, ['-r', join(folder, 'report.cjs'), command, ...args], options).catch(
    (error) => error,
  );
  if ((ended.code ?? 0) !== expected) throw new Error(`drover ${args.join(' ')}: ${ended.stderr}`);
  return { ...JSON.parse(readFileSync(join(folder, 'used'), 'utf8')), out: ended.stdout };
}

const WORK = {
  async '`list --limit 1`, 600 followers of a blocked task'(me, scale) {
    await me.run(shell('first', 'true', { draft: true }));
    const [{ id }] = await me.json('list');
    for (let file = 0; file < scale; file++)
      await me.run(numbers(600).map((n) => shell(`t${n}`, 'true', { after: id })));
    return used(me, ['list', '--limit', '1']);
  },
  async 'Landing 6,000 new files'(me, scale) {
    const [id] = await me.run(shell('many', `mkdir j; cd j; seq ${6000 * scale} | xargs touch`));
    return used(me, ['land', id]);
  },
  async 'The forecast of 1,770 conflicting pairs, by `list` alone'(me, scale) {
    const tasks = scale === 1 ? 60 : 189;
    const total = await used(me, ['run', me.file(numbers(tasks).map((n) => shell(`t${n}`, `echo ${n} >> README.md`)))]);
    for (;;) {
      const { seconds, megabytes, out } = await used(me, ['list', '--json', '--limit', '1000']);
      Object.assign(total, { seconds: total.seconds + seconds, megabytes: Math.max(total.megabytes, megabytes) });
      const views = JSON.parse(out);
      if (views.some(({ conflictsPending }) => conflictsPending)) continue;
      if (views.flatMap(({ conflicts }) => conflicts).length === tasks * (tasks - 1)) return total;
      throw new Error('A conflict was missed.');
    }
  },
  async 'Refusing a 200 MB patch'(me, scale) {
    const line = '$i-abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyz';
    const [id] = await me.run(
      shell('huge', `for i in $(seq ${20 * scale}); do yes ${line} | head -c 10000000 > $i.log; done`),
    );
    return { ...(await used(me, ['diff', id], 1)), isRefusal: true };
  },
  'Queueing 100 tasks that share a 1 MB check'(me, scale) {
    const tasks = numbers(100 * scale).map((n) => shell(`t${n}`, 'true'));
    return used(me, ['run', me.file({ defaults: { draft: true, check: `true ${'x'.repeat(1e6)}` }, tasks })], 1);
  },
};

async function tenTimes([name, work]) {
  const [small, large] = [await work(user(), 1), await work(user(), 10)];
  await dismissUsers();
  return [
    {
      ...{ work: `${name}, ten times over`, value: large.seconds, unit: 's' },
      baseline: { name: 'at that size', value: small.seconds },
      ...{ target: 'at most 12 times', met: large.seconds <= 12 * small.seconds },
    },
    {
      ...{ work: 'Its peak memory', value: large.megabytes, unit: 'MB' },
      baseline: { name: 'at that size', value: small.megabytes },
      ...(large.isRefusal && { target: 'under 150 MB', met: large.megabytes < 150 }),
    },
  ];
}

const [blocked, files, pairs, patch, defaults] = Object.entries(WORK).map((entry) => () => tenTimes(entry));
export const sizes = { blocked, files, pairs, patch, defaults };

export async function list() {
  const me = user();
  await me.run(numbers(10).map((n) => shell(`t${n}`, 'true')));
  await me.start(['serve']).prints(/\S/);
  const node = (...args) => timed(() => run(process.execPath, args, { cwd: me.repo, env: me.env }));
  const [ours, bare] = await inTurns(
    21,
    () => node(me.command, 'list'),
    () => node('-e', '0'),
  );
  await dismissUsers();
  const [value, baseline] = [median(ours), { name: '`node -e 0`', value: median(bare) }];
  return [
    {
      work: '`drover list` with a host running',
      value,
      baseline,
      target: 'at most 150 ms more',
      met: value <= baseline.value + 150,
    },
  ];
}
