import type { Service } from '../../api/api';
import { advance } from '../../core/respawn/rules';
import { actionKey, beginRespawn, isRespawning, type RespawnState } from '../../core/respawn/state';
import { isLanding, refusal } from '../../core/task/lifecycle';
import { isActive, isInteractive, type Task } from '../../core/task/task';
import { readRespawn } from '../../core/task-file/respawn-field';
import type { Questions } from '../questions/questions';
import { changeFor, type Moments } from '../respawn/moment';
import type { Runs } from '../run/runs';
import type { LiveAgents } from '../sessions/live-agents';
import { merged, type Change } from '../state/change';
import type { State } from '../state/state';
import type { Views } from './views';

interface Parts extends Pick<State, 'ledger'> {
  readonly questions: Questions;
  readonly live: LiveAgents;
  readonly moments: Moments;
  readonly runs: Runs;
  readonly views: Views;
}

export function respawnHandlers(parts: Parts): Pick<Service['handlers'], 'respawn'> {
  const { ledger, runs, views } = parts;
  return {
    async respawn({ task: id, key, action, options }) {
      const changed = await ledger.once(id, key, async (task) => {
        if (!isActive(task) || isLanding(task.status))
          throw refusal('change respawn for', task, 'It has to be queued, running or waiting.');
        const change = { ...(action === 'start' ? switchOn(task, options, parts) : steer(task, action, parts)), key };
        const { status } = task;
        const wakes = status.state === 'waiting' && status.reason !== 'question' && action !== 'pause';
        const saved = wakes ? runs.resume(task, change) : ledger.commit(task.id, change);
        if (action === 'start' && change.task?.respawn?.turn !== 'goal') runs.reenter(task.id);
        await saved;
      });
      return views.task(changed);
    },
  };
}

/** The options that are in force, also before the step that they wrap has begun. */
function stateOf(task: Task, parts: Parts): RespawnState | undefined {
  return task.respawn ?? (task.spec.respawn && beginRespawn(task.spec.respawn, 'goal', parts.moments.of(task)));
}

function steer(task: Task, type: 'pause' | 'resume' | 'stop' | 'now', parts: Parts): Change {
  const refuse = (advice: string) => refusal(type === 'now' ? 'respawn' : `${type} respawn for`, task, advice);
  const state = stateOf(task, parts);
  if (!state || state.ending || state.phase === 'stopping') throw refuse('Respawn is not on. Start it first.');
  if (state.phase === 'tripped' && type !== 'stop') throw refuse('Its breaker is open. Answer its question.');
  if (type === 'now' && state.turn === 'goal' && task.progress?.turn?.key !== actionKey(state))
    throw refuse('Its agent has not been given its prompt yet.');

  const change = changeFor(task, advance(state, { type }, parts.moments.of(task)));
  const obsolete = state.phase === 'tripped' ? parts.questions.openFor(task.id).filter(({ session }) => !session) : [];
  return merged(change, parts.questions.withdrawal(obsolete));
}

function switchOn(task: Task, written: unknown, parts: Parts): Change {
  const { spec, progress, status, respawn: before } = task;
  const refuse = (advice: string) => refusal('start respawn for', task, advice);
  const { options, plans = spec.plans, questions } = readRespawn(written);
  const lastPrompt = spec.steps.findLastIndex(({ kind }) => kind === 'prompt');
  const stepsDone = progress?.results.length ?? 0;
  if (isRespawning(stateOf(task, parts)) && before?.phase !== 'stopping') throw refuse('It is on already.');
  if (lastPrompt < 0 && !isInteractive(task)) throw refuse('It has no agent to keep working.');
  if (options.until === 'check' && !spec.check) throw refuse('It has no check to wait for.');
  if (progress?.checking || (stepsDone > lastPrompt && stepsDone < spec.steps.length))
    throw refuse("Its agent's work is over. Send it a follow-up first.");
  if (isInteractive(task) && !parts.live.readingOf(task)?.turns) throw refuse('Give its agent a job first.');

  const ahead = stepsDone < lastPrompt || (stepsDone === lastPrompt && !progress?.turn);
  const interrupted = status.state === 'waiting' && status.reason === 'interrupted';
  const underWay = ahead || interrupted ? undefined : progress?.turn;
  const serial = (before?.serial ?? -1) + 1;
  const respawn = beginRespawn(options, ahead ? 'goal' : underWay && 'watch', parts.moments.of(task), serial);
  return {
    task: {
      respawn,
      spec: { ...spec, plans, questions: spec.questions ?? questions },
      // Under respawn's key, the turn carries on where it is.
      ...(progress &&
        !ahead && { progress: { ...progress, turn: underWay && { ...underWay, key: actionKey(respawn) } } }),
    },
    notes: [{ kind: 'decision', text: 'You switched respawn on.' }],
  };
}
