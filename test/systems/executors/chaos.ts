import assert from 'node:assert/strict';
import { readdirSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { randomSource } from '../../crash/chaos/random';
import { turn } from '../../support/model';
import { git } from '../../support/scratch';
import { commands, eventually, PATIENCE_MS } from './fixture';
import { kill, linksOf } from './namespaces';

const FAULTS = Number(process.env.DROVER_CHAOS_KILLS ?? 20);
const SEED = process.env.DROVER_CHAOS_SEED ?? '1';
const STEPS = [1, 2, 3];
/** One in so many is an agent's, which takes far more of the machine. */
const AGENT_EVERY = 5;

export function chaos(far) {
  it(`loses nothing that was checkpointed, repeats nothing untold and leaves nothing, through ${FAULTS} faults`, async function () {
    this.timeout(4 * PATIENCE_MS + FAULTS * 10_000);
    const { host, cluster } = far;
    const [random, trace, done] = [randomSource(SEED, 'executors'), far.trace(), {}];
    const lineOf = (step) => `echo ${step} >> log.txt; ${trace.add(`$DROVER_TASK:${step}`)}; sleep 0.5`;
    const script = (request) => turn({ shell: lineOf(/.*Add line (\d)/s.exec(request.prompt)[1]) }, 'Added.')(request);
    const drover = await far.start({
      script,
      files: { '.drover/config.yaml': 'setup: touch built\n', '.gitignore': 'built\n' },
    });

    const ids = [];
    async function keepBusy() {
      const active = await drover.api.list({ states: ['queued', 'running', 'waiting'], rescan: false });
      for (const executor of ['box', 'pods'].filter(
        (name) => active.filter((task) => task.executor === name).length < 2,
      )) {
        const fields = { executor, check: 'test -f built' };
        const isAgents = executor === 'pods' && ids.length % AGENT_EVERY === 1;
        const prompts = { steps: STEPS.map((step) => ({ prompt: `Add line ${step}` })), ...fields };
        ids.push(await drover.add(isAgents ? prompts : commands(STEPS.map(lineOf), fields)));
      }
    }

    /** Now and then it lasts long enough for the heartbeat to notice. */
    const forAWhile = (begin, end) => async () => {
      await begin();
      await setTimeout(random.below(12) === 0 ? 14_000 : 200 + random.below(1500));
      await end();
    };
    const killOne = (pattern) => () => {
      const link = random.pick(linksOf().filter(({ command }) => pattern.test(command)));
      return link ? kill(link.pid) : false;
    };
    const faults = {
      'killed ssh': killOne(/ssh /),
      'killed kubectl': killOne(/kubectl /),
      'cut link': forAWhile(host.cut, host.mend),
      'frozen API server': forAWhile(cluster.freeze, cluster.thaw),
      'restarted engine': () => drover.restart(),
      async 'deleted pod'() {
        const pod = random.pick((await cluster.pods()).filter(({ metadata }) => !metadata.deletionTimestamp));
        return pod
          ? cluster.kubectl(
              'delete',
              'pod',
              pod.metadata.name,
              '--wait=false',
              '--grace-period=1',
              '--ignore-not-found',
            )
          : false;
      },
    };
    const names = Object.keys(faults);
    for (let count = 0; count < FAULTS;) {
      await keepBusy();
      await setTimeout(random.below(2000));
      // Each kind comes once before any comes again.
      const name = names.find((each) => !done[each]) ?? random.pick(names);
      if ((await faults[name]()) === false) continue;
      done[name] = (done[name] ?? 0) + 1;
      count += 1;
    }

    for (const id of ids) {
      const task = await drover.reach(id, 'review');
      const [notes, story] = [await drover.notes(id), await drover.describe(id)];
      assert.deepEqual(
        [git(drover.repo, 'show', `${task.branch}:log.txt`), task.check, task.caveats],
        [STEPS.join('\n'), 'passed', undefined],
        story,
      );
      for (const { number } of await drover.api.checkpoints({ task: id })) {
        const saved = git(drover.repo, 'ls-tree', '--name-only', `refs/drover/${id}/checkpoints/${number}`).includes(
          'log.txt',
        );
        assert.ok(
          !saved ||
            STEPS.join('\n').startsWith(git(drover.repo, 'show', `refs/drover/${id}/checkpoints/${number}:log.txt`)),
          story,
        );
      }
      const repeats = trace.lines().filter((line) => line.startsWith(id)).length - STEPS.length;
      const told = notes.match(/again from the last checkpoint/g)?.length ?? 0;
      assert.ok(repeats <= (task.executor === 'box' ? 0 : told), `${repeats} repeats, and ${told} told of\n${story}`);
    }

    await eventually('no pod', async () => (await cluster.pods()).length === 0);
    for (const id of ids)
      await eventually(`${id} to be discarded`, () => drover.api.discard({ task: id }).catch(() => undefined));
    await drover.stop();
    const folders = () =>
      host
        .roots()
        .map((root) => join(root, 'worktrees'))
        .filter(existsSync)
        .flatMap((path) => readdirSync(path));
    const left = () => [...host.processes(), ...cluster.processes(), ...linksOf(), ...folders()];
    await eventually(
      () => JSON.stringify(left()),
      () => left().length === 0,
    );
    await drover.start();
    console.log(`      ${ids.length} tasks went through ${JSON.stringify(done)}`);
  });
}
