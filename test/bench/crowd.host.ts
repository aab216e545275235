import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout } from 'node:timers/promises';
import * as vscode from 'vscode';
import { keepersOf, privateMegabytes } from '../support/processes';
import { until } from '../support/until';

const SESSIONS = 50;
/** Each load is measured this many times. */
const ROUNDS = 3;
const KEYS = 200;
const BUSY_MS = 5000;
const IDLE_MS = 30_000;
/** Node's collector tidies up for a while after work has stopped. */
const SETTLE_MS = 25_000;
const { DROVER_HOME, FIGURES, REPLAY, REPLAYER } = process.env;
const folder = vscode.workspace.workspaceFolders[0].uri.fsPath;

/** Nanoseconds on a core, over all the threads of these processes. */
const cpuNs = (pids) =>
  pids
    .flatMap((pid) => readdirSync(`/proc/${pid}/task`).map((thread) => `/proc/${pid}/task/${thread}/schedstat`))
    .reduce((sum, file) => sum + Number(readFileSync(file, 'utf8').split(' ')[0]), 0);

/** Shares of a core, in per cent, used by the keepers and by this host. */
async function load(durationMs) {
  const groups = [keepersOf(DROVER_HOME), [process.pid]];
  const before = groups.map(cpuNs);
  await setTimeout(durationMs);
  const [keepers, host] = groups.map((pids, index) => (cpuNs(pids) - before[index]) / durationMs / 1e4);
  return { keepers, host };
}

async function delayAndLoad(durationMs) {
  // Each sample includes the timer's own millisecond.
  const delay = monitorEventLoopDelay({ resolution: 1 });
  delay.enable();
  const { keepers } = await load(durationMs);
  delay.disable();
  return { p99: delay.percentile(99) / 1e6, keepers };
}

async function rounds(measure, durationMs) {
  const samples = [];
  while (samples.length < ROUNDS) samples.push(await measure(durationMs));
  return samples;
}

async function echoTimes(api, task) {
  const { id: session } = await api.addSession({ task, script: 'echo' });
  let heard = () => undefined;
  const view = api.view(session, ({ type }) => void (type === 'output' && heard()));
  await api.addSession({ task, script: 'flood' });
  await setTimeout(2000);
  const times = [];
  for (let key = 0; key < KEYS; key++) {
    const typedAt = performance.now();
    await Promise.all([new Promise((resolve) => (heard = resolve)), api.type({ session, data: 'x' })]);
    times.push(performance.now() - typedAt);
    await setTimeout(50);
  }
  view.dispose();
  return times;
}

it('hosts a crowd', async function () {
  this.timeout(900_000);
  await setTimeout(SETTLE_MS);
  const withoutDrover = await rounds(load, IDLE_MS);
  const api = await vscode.extensions.getExtension('drover.drover').activate();
  await vscode.commands.executeCommand('workbench.view.extension.drover');
  await setTimeout(6000);
  const alone = await rounds(delayAndLoad, BUSY_MS);

  const profiles = { replay: { extends: 'claude', command: REPLAYER, env: { REPLAY } } };
  await api.configure({ settings: { profiles, maxLiveAgents: SESSIONS } });
  const tasks = [];
  while (tasks.length < SESSIONS) {
    const { id } = await api.newSession({ folder, options: { agent: 'replay' } });
    await until('a session', async () => (await api.get({ task: id })).session);
    tasks.push(id);
  }
  const allAre = (activity) =>
    until(`all to be ${activity}`, async () => {
      await setTimeout(500);
      return (await api.list()).every(({ session }) => session?.activity === activity);
    });
  await allAre('working');
  const busy = await rounds(delayAndLoad, BUSY_MS);
  await vscode.commands.executeCommand('drover.showLog', tasks[0]);
  await setTimeout(4000);
  const withPanel = await rounds(delayAndLoad, BUSY_MS);
  const echoes = await echoTimes(api, tasks[1]);

  await vscode.commands.executeCommand('workbench.action.closeAllEditors');
  writeFileSync(JSON.parse(readFileSync(REPLAY, 'utf8')).restFile, '');
  await until('all to rest', async () =>
    (await setTimeout(500, await api.list())).every(({ reason }) => reason === 'idle'),
  );
  await setTimeout(SETTLE_MS);
  const idle = await rounds(load, IDLE_MS);
  const megabytes = Math.max(...keepersOf(DROVER_HOME).map(privateMegabytes));

  for (const task of tasks) await api.cancel({ task });
  await until('all to end', () => keepersOf(DROVER_HOME).length === 0);
  writeFileSync(FIGURES, JSON.stringify({ withoutDrover, alone, busy, withPanel, echoes, idle, megabytes }));
});
