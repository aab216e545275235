import { nextFiring } from '../../core/scheduling/timing';
import { pickAgent } from '../advice/pick-agent';
import { derivedId } from '../state/ids';
import { copyOf, TASK_ID_LENGTH } from '../state/new-task';
import type { Run } from '../state/run';

/** All that comes before the first step. */
export async function prepare(run: Run): Promise<void> {
  const { sessions, workspaces } = run.parts;
  await run.untilDispatching();
  await run.enter('preparing');
  if (!run.parts.live.of(run.task)) sessions.warm();
  await queueNextFiring(run);
  const briefing = await workspaces.prepare(run.id, run.signal);
  if (run.task.agent.name === 'auto') await settleAgent(run);
  await run.commit({ prepared: true, briefing: briefing ?? run.progress.briefing });
}

/** Each firing queues the next when it starts, so however many were missed, they run once. */
async function queueNextFiring({ task, parts: { ledger, files, environments } }: Run): Promise<void> {
  const { spec } = task;
  const id = derivedId([task.id, 'next firing'], TASK_ID_LENGTH);
  const atMs = spec.schedule?.kind === 'cron' ? nextFiring(spec.schedule, Date.now()) : undefined;
  if (atMs === undefined || ledger.lookUp(id)) return;
  await files.writePrivate(id, await environments.stored(task.id));
  await ledger.add([
    { ...copyOf(task, id, { state: 'queued', notBefore: { atMs, reason: 'time' } }), series: task.series ?? task.id },
  ]);
}

async function settleAgent(run: Run): Promise<void> {
  const { agents, settings, logger, environments, holds } = run.parts;
  const { spec } = run.task;
  const env = await environments.of(run.task);
  const usable = async (name: string) => {
    const agent = agents.get(name, settings());
    await agent.locate(env);
    return agent.refusals(spec, env).length > 0 || holds.on(agent.account(env)) ? [] : [name];
  };
  const found = await Promise.all(agents.names(settings()).map((name) => usable(name).catch(() => [])));
  const { name, model, reason } = await pickAgent(
    { agents, settings, logger, spec, env, candidates: found.flat() },
    run.signal,
  );
  const agent = { name, model: spec.model ?? model, account: agents.get(name, settings()).account(env) };
  await run.commit({}, { task: { agent }, notes: [{ kind: 'decision', text: `Chose ${name}: ${reason}` }] });
}
