import { bypassRefusal } from '../../core/forge/issue';
import { nextFiring } from '../../core/scheduling/timing';
import { copyOf, type Task } from '../../core/task/task';
import type { AdviserParts } from '../advice/adviser';
import { pickAgent } from '../advice/pick-agent';
import type { Holds } from '../questions/holds';
import type { LiveAgents } from '../sessions/live-agents';
import type { Places } from '../sessions/places';
import type { Place } from '../ports/executor';
import { derivedId, TASK_ID_LENGTH } from '../state/ids';
import { Failure, type Run } from '../state/run';
import type { State } from '../state/state';
import type { Workspaces } from '../workspace/workspaces';

interface Parts extends Pick<State, 'clock' | 'tasks' | 'ledger' | 'taskFiles' | 'environments'> {
  readonly adviser: AdviserParts;
  readonly holds: Holds;
  readonly places: Places;
  readonly live: LiveAgents;
  readonly workspaces: Workspaces;
}

/** All that comes before the first step. */
export class Preparation {
  constructor(private readonly parts: Parts) {}

  async prepare(run: Run): Promise<void> {
    const { places, live, workspaces } = this.parts;
    await run.untilDispatching();
    await run.enter('preparing');
    // Its executor's settings may have changed since it was queued.
    const refusal = bypassRefusal(run.task.spec, run.task.placement ? [run.task.placement] : []);
    if (refusal) throw new Failure('error', refusal);
    if (!live.of(run.task)) (await places.of(run.id)).sessions.warm();
    await this.#queueNextFiring(run.task);
    const briefing = await workspaces.prepare(run.id, run.signal);
    // An executor that has no room says so now, before a step has begun.
    if (run.task.placement) await places.use(run.id, run.signal, () => Promise.resolve());
    if (run.task.agent.name === 'auto') await places.use(run.id, run.signal, (place) => this.#chooseAgent(run, place));
    await run.commit({
      prepared: true,
      beganAtMs: this.parts.clock.now(),
      briefing: briefing ?? run.progress.briefing,
    });
  }

  /** Each firing of a schedule queues the next when it starts, so however many were missed, they run once. */
  async #queueNextFiring(task: Task): Promise<void> {
    const { clock, tasks, ledger, taskFiles, environments } = this.parts;
    const { schedule } = task.spec;
    const id = derivedId([task.id, 'next firing'], TASK_ID_LENGTH);
    const atMs = schedule?.kind === 'cron' ? nextFiring(schedule, clock.now()) : undefined;
    if (atMs === undefined || tasks.find(id)) return;
    await taskFiles.writePrivate(id, await environments.read(task.id));
    const next = copyOf(task, id, { state: 'queued', notBefore: { atMs, reason: 'time' } });
    await ledger.add([{ ...next, series: task.series ?? task.id }]);
  }

  async #chooseAgent(run: Run, place: Place): Promise<void> {
    const { adviser, environments, holds } = this.parts;
    const { agents, settings } = adviser;
    const { spec } = run.task;
    const env = await environments.of(run.task);
    const usable = async (name: string) => {
      const agent = agents.get(name, settings(), place);
      await agent.locate(place.environment(env));
      return agent.refusals(spec, env).length > 0 || holds.on(await environments.accountOf(run.task, agent))
        ? []
        : [name];
    };
    const found = await Promise.all(agents.names(settings()).map((name) => usable(name).catch(() => [])));
    const choosing = { spec, env, secrets: await this.parts.environments.secrets(run.id), candidates: found.flat() };
    const { name, model, reason } = await pickAgent(adviser, choosing, run.signal);
    const agent = {
      name,
      model: spec.model ?? model,
      account: await environments.accountOf(run.task, agents.get(name, settings())),
    };
    await run.commit({}, { task: { agent }, notes: [{ kind: 'decision', text: `Chose ${name}: ${reason}` }] });
  }
}
