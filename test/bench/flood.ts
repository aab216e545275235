import { execFile } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import { spawn } from 'node-pty';
import { bareEnvironment, scratch } from '../support/scratch';
import { testSessions } from '../support/sessions';
import { inTurns, median, timed } from './measure';
import { outputEvents, outputFile, print } from './recorded-output';

/** Both are up and waiting for a key when the clock starts. */
const START_MS = 500;

export async function flood() {
  const file = outputFile(60);
  const { size } = statSync(file);
  const env = bareEnvironment({ TERM: 'xterm-256color' });
  const cwd = scratch();
  const { sessions, dispose } = await testSessions();
  const onEnter = `stty -echo; read go; ${print(file)}`;
  let everyByte = true;

  async function keeper(round) {
    const id = `flood-${round}`;
    const scope = new AbortController();
    let resolve;
    const exited = new Promise((each) => (resolve = each));
    await sessions.start({ id, command: '/bin/sh', args: ['-c', onEnter], cwd, env, maxLogBytes: 1e9 });
    const follower = { entry: ({ type }) => type === 'exit' && resolve(), screen() {} };
    const terminal = await sessions.attach(id, 0, follower, scope.signal);
    await setTimeout(START_MS);
    const took = await timed(() => Promise.all([terminal.write('go', '\r'), exited]));
    scope.abort();
    const { files } = await sessions.output(id, 1);
    const logged = files.flatMap((cast) => outputEvents(readFileSync(cast, 'utf8')).map(([, text]) => text));
    everyByte &&= logged.join('') === readFileSync(file, 'utf8');
    return took;
  }

  async function tmux() {
    const folder = scratch('tmux');
    const log = join(folder, 'log');
    const run = (...args) =>
      promisify(execFile)('tmux', ['-u', '-f', '/dev/null', '-S', join(folder, 's'), ...args], { env });
    await run('new-session', '-d', '-x', '120', '-y', '40', `${onEnter}; sleep 600`);
    await run('pipe-pane', `cat > ${log}`);
    await setTimeout(START_MS);
    const took = await timed(async () => {
      await run('send-keys', 'Enter');
      while (statSync(log).size < size) await setTimeout(5);
    });
    await run('kill-server');
    return took;
  }

  const barePty = () =>
    timed(
      () =>
        new Promise((resolve) => spawn('/bin/sh', ['-c', print(file)], { cwd, env, encoding: null }).onExit(resolve)),
    );

  const [ours, withTmux, bare] = (await inTurns(5, keeper, tmux, barePty)).map((times) => size / 1000 / median(times));
  await dispose();
  const common = { value: ours, unit: 'MB/s' };
  return [
    {
      ...common,
      work: '60 MB of agent output, emulated and logged',
      baseline: { name: 'tmux with `pipe-pane`', value: withTmux },
      target: '1.5× or better, every byte logged',
      met: ours >= 1.5 * withTmux && everyByte,
    },
    { ...common, work: 'The same', baseline: { name: 'bare node-pty', value: bare } },
  ];
}
